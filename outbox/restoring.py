"""What follows when the database goes back in time, for relays, callers and operators alike."""

from collections.abc import Callable, Generator
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from outbox.states import FOREVER
from outbox.store import restores
from outbox.store.async_database import AsyncDatabase
from outbox.store.restores import Contract, Restore
from outbox.store.sql import Program, T

# Yields store programs, each to be run as a transaction of its own, and is sent their results.
Series: TypeAlias = Generator[Program[Any], Any, T]


class Standpoint(NamedTuple):
    """What a performer that has caught up claims under."""

    epoch: int
    replays_of: Restore | None  # while set, new effects are looked up before their first send


def notice(actor: str) -> Series[tuple[int, list[Restore]]]:
    """Start a new epoch if the database has moved. Returns the epoch and its open restores."""
    epoch = yield restores.epoch()
    if epoch.has_moved:
        yield restores.declare(actor, restores.NOTICED, only_if_moved=True)
        epoch = yield restores.epoch()
    return epoch.token, [restore for restore in (yield restores.history()) if restore.is_open]


def catch_up(contract: Contract) -> Series[None]:
    for restore in (yield restores.unseen(contract.destination)):
        after = 0
        while after is not None:
            after = yield restores.doubt_some(contract, restore, after)


def standpoint(contract: Contract, epoch: int, still_open: list[Restore]) -> Standpoint:
    if not (still_open and contract.has_lookup) or contract.terms.dedupes_for == FOREVER:
        return Standpoint(epoch, None)
    earliest = min(restore.erased_since for restore in still_open)
    return Standpoint(epoch, still_open[-1]._replace(erased_since=earliest))


def accept_lossless(actor: str, reason: str) -> Series[int]:
    """Returns how many effects the doubt was lifted from."""
    restore = yield restores.declare_lossless(actor, reason)
    lifted = 0
    # Again until nothing is found: a relay may have been in the middle of a batch.
    while restore is not None:
        before = lifted
        for destination, rows in groupby((yield restores.in_doubt()), lambda row: row[0]):
            seqs = [seq for _, seq in rows]
            for start in range(0, len(seqs), restores.BATCH):
                some = seqs[start : start + restores.BATCH]
                lifted += yield restores.lift(destination, some, restore.n, actor, reason)
        if lifted == before:
            break
    return lifted


def follow(series: Series[T], run: Callable[[Program[Any]], Any]) -> T:
    try:
        program = next(series)
        while True:
            program = series.send(run(program))
    except StopIteration as done:
        result: T = done.value
        return result


async def follow_async(series: Series[T], database: AsyncDatabase) -> T:
    try:
        program = next(series)
        while True:
            program = series.send(await database.run(program))
    except StopIteration as done:
        result: T = done.value
        return result
