"""Waiting for a condition instead of for a fixed time."""

import asyncio
import time


def _polls(condition, timeout):
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        yield condition()
    code = condition.__code__
    raise AssertionError(f"Still false after {timeout}s: {code.co_filename}:{code.co_firstlineno}")


def wait_until(condition, timeout=30):
    for value in _polls(condition, timeout):
        if value:
            return value
        time.sleep(0.02)
    return None


async def eventually(condition, timeout=30):
    for value in _polls(condition, timeout):
        if value:
            return value
        await asyncio.sleep(0.02)
    return None
