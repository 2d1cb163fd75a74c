"""The no-op that every contender's worker calls."""

from benchmarks.receivers import Tally

_calls = Tally().cell


async def noop(_effect: object) -> None:
    _calls[0] += 1


def blocking_noop(_effect: object) -> None:
    _calls[0] += 1
