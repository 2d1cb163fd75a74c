"""Reads what a destination's listing function returned, whether it is sync or async."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from outbox.audit.listings import Listed


def is_async_listing(records: object) -> bool:
    """Return whether reading `records`, the result of a listing function, needs an event loop."""
    return inspect.isawaitable(records) or isinstance(records, AsyncIterable)


async def iterate_listing(records: Any) -> AsyncIterator[Listed]:
    """Yield each item of `records`: an iterable, an async iterable, or an awaitable of either."""
    if inspect.isawaitable(records):
        records = await records
    if isinstance(records, AsyncIterable):
        async for listed in records:
            yield listed
    else:
        for listed in records:
            yield listed
