"""What a sender must do after a restore before it sends again, and what may keep it from sending.

A restore is open until `outbox restored --done`, and meanwhile new effects are at risk too. The
application has lost its own rows as well, so it may enqueue again an effect that was sent, but
whose record the restore erased. Such an effect is a replay. A destination is held, and sends
nothing, if neither a lookup nor the provider's deduplication would catch a replay.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from outbox.common.redaction import first_few
from outbox.db.sql import Program
from outbox.model.claims import ClaimGate
from outbox.model.states import FOREVER, Doubt
from outbox.recovery.witness import DatabaseView, Halt
from outbox.store.admin import health
from outbox.store.delivery import marks, sites
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Restore, Sender

_LONG_AGO = 1.0


class RestoreState(NamedTuple):
    """What a sender knows of restores: the epoch, and whether a restore still limits sending.

    A restore is open until an operator runs `outbox restored --done`.
    """

    epoch: int  # an id that changes with each restore. Claims fail if the database has another
    restore: Restore | None = None  # an open restore, so new effects may be replays
    held_from: float | None = None  # from this time on, the contract can't catch a replay

    def is_held(self, now: float) -> bool:
        return self.held_from is not None and now >= self.held_from


class SendingBlocks(NamedTuple):
    """The reasons why effects are not being sent after a restore, a failover or a copy.

    `halt` stops every destination. `held` names the destinations that wait for `outbox restored
    --done`.
    """

    halt: Halt | None
    held: list[str]

    def describe(self, destination: str | None = None) -> str:
        """Return a message that says why `destination` may not send, or "" if it may.

        With no destination, the message covers all of them.
        """
        names = [name for name in self.held if destination in (None, name)]
        return str(self.halt or (describe_hold(names) if names else ""))


def sending_blocks(sqlite_file: Path | None) -> Program[SendingBlocks]:
    """Read whether this database is halted, and which destinations a restore holds."""
    # A standby can't tell its site, and sends nothing anyway.
    halt = None if (yield from health.is_standby()) else (yield from find_halt(sqlite_file))
    return SendingBlocks(halt, (yield from restores.held()))


def survey(sqlite_file: Path | None) -> Program[marks.DatabaseSnapshot]:
    """Read the database's site, epoch, namespace and time. This writes nothing."""
    return marks.survey(ClaimGate(file_site=sites.file_site(sqlite_file)))


def find_halt(sqlite_file: Path | None) -> Program[Halt | None]:
    """Return why nothing may be sent from this database, or None if sending is allowed."""
    seen = yield from survey(sqlite_file)
    return Halt.after(sites.classify(seen.accepted_site, seen.site))


def restore_state(sender: Sender, epoch: int, history: Sequence[Restore]) -> RestoreState:
    """Work out whether, and from when, open restores put the sender's destination on hold.

    The application may enqueue again an effect that was sent, but whose record a restore erased.
    The hold starts once neither a lookup nor the provider's deduplication would catch that.
    """
    contract, still_open = sender.contract, [restore for restore in history if restore.is_open]
    if not still_open or contract.dedupes_for == FOREVER:
        return RestoreState(epoch)
    restore = still_open[-1]._replace(erased_since=min(r.erased_since for r in still_open))
    if sender.has_lookup:
        return RestoreState(epoch, restore)
    if not contract.dedupes_for:
        return RestoreState(epoch, restore, _LONG_AGO)
    # The provider drops a replay only while it remembers the earliest effect that may be erased.
    margin = sender.lease + contract.timeout + (contract.settle or 0.0)
    window_closes = restore.erased_since + contract.dedupes_for - margin
    return RestoreState(epoch, restore, max(window_closes, _LONG_AGO))


def catch_up(sender: Sender, view: DatabaseView) -> Iterator[Program[None]]:
    """Yield the programs that a sender must run after a restore, before it claims again.

    The programs put in doubt, batch by batch, the destination's effects whose attempts the restore
    may have erased. Then they record from when the destination is held. Run each program before
    asking for the next. There are several because a relay limits how long one program may take.
    """
    last_seqs: defaultdict[Restore, int] = defaultdict(int)
    is_behind = any(not restore.lossless for restore in view.restores)

    def next_batch() -> Program[None]:
        nonlocal is_behind
        unseen = yield from restores.unseen(sender.destination)
        if is_behind := bool(unseen):
            first = unseen[0]
            last_seqs[first] = yield from restores.doubt_some(sender, first, last_seqs[first])

    while is_behind:
        yield next_batch()
    if any(restore.is_open for restore in view.restores):
        held_from = restore_state(sender, view.epoch, view.restores).held_from
        yield restores.set_hold(sender.destination, held_from)


def restored_since(doubts: Collection[Doubt]) -> Program[bool]:
    """Return whether a restore or a failover was recorded after any attempt in `doubts` began.

    If so, the database may have kept that attempt's claim but lost what the attempt committed next,
    such as the revision or the target that it was sent with.
    """
    history = yield from restores.history()
    return any(doubt.began <= restore.at for doubt in doubts for restore in history)


def describe_hold(names: Sequence[str]) -> str:
    """Tell an operator why the named destinations are held, and how to end the hold."""
    return (
        f"Held after a restore: {first_few(names, 10)}. New work there may repeat what the restore "
        "erased, and no contract would catch that. Let the jobs catch up, and settle what the "
        "provider already has with `outbox audit NAME --file EXPORT --apply --adopt`. Then "
        "`outbox restored --done --reason TEXT` ends the hold."
    )
