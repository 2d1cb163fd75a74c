"""The functions that every contender's worker calls."""

import asyncio
import os
import time
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.receivers import Tally, arrival_times
from outbox import NotApplied

_SLOW_SECONDS = 0.2
_folder = Path(os.environ["BENCH_FOLDER"])
_calls, _arrived = Tally(_folder).own_counter(), arrival_times(_folder)


async def noop(_effect: object) -> None:
    _calls[0] += 1


async def slow(_effect: object) -> None:
    _calls[0] += 1
    await asyncio.sleep(_SLOW_SECONDS)


def blocking_slow(_effect: object) -> None:
    _calls[0] += 1
    time.sleep(_SLOW_SECONDS)


def note_arrival(body: bytes) -> None:
    now = time.monotonic()
    _arrived[msgspec.json.decode(body)["i"]] = now
    _calls[0] += 1


async def note_effect(effect: Any) -> None:
    note_arrival(effect.body)


async def note_job(job: Any) -> None:
    note_arrival(job.payload)


def blocking_noop(_effect: object) -> None:
    _calls[0] += 1


async def by_tenant(effect: Any) -> None:
    """Behave as the first word of the tenant's name says."""
    match effect.tenant.partition(":")[0]:
        case "healthy":
            note_arrival(effect.body)
        case "refusing":
            raise NotApplied(retry_after=effect.payload.get("retry_after"))
        case "hanging":
            await asyncio.Event().wait()
        case "slow":
            await asyncio.sleep(2)
