"""The functions that every contender's worker calls."""

import asyncio
import json
import os
import time
from pathlib import Path
from typing import Any

from benchmarks.receivers import Tally

_calls = Tally.own_counter()


async def noop(_effect: object) -> None:
    _calls[0] += 1


async def slow(_effect: object) -> None:
    _calls[0] += 1
    await asyncio.sleep(0.2)


async def note_time(effect: Any) -> None:
    now, event = time.monotonic(), effect.payload
    number = (event if isinstance(event, dict) else json.loads(event))["i"]
    with Path(os.environ["BENCH_FOLDER"], "times").open("a") as file:
        file.write(f"{number} {now}\n")
    _calls[0] += 1


def blocking_noop(_effect: object) -> None:
    _calls[0] += 1
