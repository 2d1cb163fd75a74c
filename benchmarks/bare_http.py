"""Onceward's HTTP client with no outbox: python -m benchmarks.bare_http URL COUNT"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable

import uvloop

from benchmarks.harness import IN_FLIGHT, payload
from relay.destinations.curl import Client


def poster(url: str) -> Callable[[bytes], Awaitable[None]]:
    client = Client("POST", [], timeout=10, max_body=2**16)

    async def post(body: bytes) -> None:
        reply = await client.request(url, [b"Content-Type: application/json"], body)
        if reply.status != 200:
            raise RuntimeError(reply)

    return post


async def _post_all(url: str, count: int) -> None:
    post, bodies = poster(url), iter([json.dumps(payload(n)).encode() for n in range(count)])

    async def keep_posting() -> None:
        for body in bodies:
            await post(body)

    await asyncio.gather(*(keep_posting() for _ in range(IN_FLIGHT)))
    await asyncio.Event().wait()  # the harness ends the process


if __name__ == "__main__":
    uvloop.run(_post_all(sys.argv[1], int(sys.argv[2])))
