"""Notices that the database has gone back in time, by remembering what this process committed.

Every relay and every caller of `once` is a witness. Each of its claims also commits a small row,
a mark, which the witness remembers. It looks at the database about once a second (a relay) or
whenever a claim is refused (a caller), and acts on what it finds:

| It finds                         | So                                                          |
|----------------------------------|-------------------------------------------------------------|
| a copy, or a loaded dump         | nothing is sent until an operator says what the database is |
| one of its marks missing         | it declares a restore                                       |
| a new timeline, and all its marks| it vouches, and `failovers.judge` decides                   |

While a standby is attached, each look also leaves a mark. If the standby is promoted, its copy of
those marks shows which processes were live, and even an idle process can tell whether commits were
lost.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from outbox.db.programs import committed
from outbox.db.sql import Program, has_stepped, micros, steady_time
from outbox.model.claims import Claim, ClaimGate, new_token
from outbox.recovery import failovers
from outbox.store.delivery import marks, sites
from outbox.store.delivery.marks import DatabaseSnapshot
from outbox.store.delivery.rows import this_process, to_json
from outbox.store.delivery.sites import Move
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Restore


class Halt(StrEnum):
    """Why nothing at all may be sent from this database. The values are messages for operators."""

    COPY = (
        "This database is a copy, or was loaded from a dump, so nothing is sent. If it replaces "
        "the original, run `outbox restored --reason TEXT`, with --lossless after a planned move. "
        "If the original lives on, run `outbox detach --namespace NAME --reason TEXT`."
    )
    FAILOVER = (
        "The database has failed over or was recovered. Nothing is sent for a few seconds, while "
        "relays and callers check whether it lost anything. If none runs and the switch was "
        "planned, run `outbox restored --lossless --reason TEXT` before starting one."
    )

    @classmethod
    def after(cls, move: Move) -> "Halt | None":
        return {Move.COPIED: cls.COPY, Move.PROMOTED: cls.FAILOVER}.get(move)


class DatabaseView(NamedTuple):
    """What a witness has found out about the database, including every recorded restore."""

    epoch: int
    namespace: str
    now: float
    halt: Halt | None
    restores: list[Restore]


class _Mark(NamedTuple):
    at: float
    epoch: int | None


class _GateUse:
    """The marks that one SQL statement must find in the database, and the one it adds, if any."""

    def __init__(self, gate: ClaimGate, expected: dict[int, _Mark]) -> None:
        self.gate, self.expected = gate, expected
        self.left: tuple[int, float] | None = None  # the new mark's token and time, once committed


class Witness:
    """Remembers the marks that this process has committed, to notice if the database loses them.

    It is safe to share between threads and tasks.
    """

    def __init__(self, sqlite_file: Path | None, has_standby: bool) -> None:
        self.name = f"{this_process()}:{token_hex(4)}"
        self.has_looked = False
        self.is_beating = has_standby  # whether it leaves a mark at each look, for a standby
        self.times_forgotten = 0
        self._is_live = False  # whether its latest mark says that it is live
        self._file = sqlite_file
        self._lock = threading.Lock()
        self._epoch = restores.FIRST_EPOCH
        self._last_restore: _Mark | None = None  # the restore's record serves as a mark too
        self._reported_site = ""
        # Concurrent claims commit in no known order, so there can be several latest marks.
        self._latest: dict[int, _Mark] = {}
        # A mark is removed only when no statement that expects it can still be running.
        self._spent: deque[tuple[int, int]] = deque()  # a ticket, and the mark's token
        self._tickets = count()
        self._under_way: set[int] = set()

    @property
    def is_awaited(self) -> bool:
        """Whether other senders would wait, after a failover, for this process to report."""
        return self.is_beating and self._is_live

    @contextmanager
    def claiming(self, claim: Claim, epoch: int) -> Iterator[None]:
        """Make `claim`, which the block commits, check for a restore and leave a mark.

        The claim takes no effects if this process's earlier marks are gone, or the database is no
        longer in `epoch`.
        """
        with self._using_gate(epoch) as use:
            claim.gate = use.gate
            yield
            if claim.members:
                use.left, self._is_live = (claim.token, claim.claimed_at), True

    def look(self, *, keeps_watch: bool = False) -> Program[DatabaseView]:
        """Check whether the database was restored, copied or failed over, and return the findings.

        A restore that nobody has recorded yet is recorded. Set `keeps_watch` if this will be called
        regularly. While a standby is attached, each call then commits a mark, so that after a
        failover the process can vouch that none of its commits was lost.
        """
        while True:
            last_restore = self._last_restore
            with self._using_gate(None) as use:
                seen = yield from marks.survey(use.gate)
            if (yield from has_stepped(micros(seen.now))):
                yield from steady_time()  # holds are worked out from the view's time
                continue
            move = sites.classify(seen.accepted_site, seen.site)
            missing = {token: m for token, m in use.expected.items() if token not in seen.found}
            history = [] if seen.epoch == restores.FIRST_EPOCH else (yield from restores.history())
            if move is Move.COPIED:
                break
            lost = [*missing.values()]
            if last_restore and all(restore.at != last_restore.at for restore in history):
                lost.append(last_restore)  # as when the same backup is put back a second time
            if any(self._shows_new_loss(mark, seen, history) for mark in lost):
                reason = f"the database no longer has commits that {self.name} made or saw"
                yield from committed(restores.declare(self.name, reason, seen.site, seen.epoch))
                self._forget(missing)
                self._last_restore = None
                continue
            self._forget(missing)
            self._epoch = seen.epoch
            self._last_restore = _Mark(history[-1].at, seen.epoch) if history else None
            if move is Move.NONE:
                yield from self._do_upkeep(seen, keeps_watch)
                break
            if not (yield from self._settle_failover(seen)):
                break
        self.has_looked = True
        return DatabaseView(seen.epoch, seen.namespace, seen.now, Halt.after(move), history)

    def sign_off(self) -> Program[None]:
        """Record that this process has ended, so that after a failover nobody waits for it."""
        if self.is_awaited:
            yield from self._beat(is_live=False)

    def _shows_new_loss(
        self, missing: _Mark, seen: DatabaseSnapshot, history: list[Restore]
    ) -> bool:
        """Return whether the lost mark `missing` shows a restore that nobody has recorded."""
        is_known = seen.epoch != missing.epoch and any(
            restore.at > missing.at and not restore.lossless for restore in history
        )
        return seen.should_have(missing.at) and not is_known

    def _do_upkeep(self, seen: DatabaseSnapshot, keeps_watch: bool) -> Program[None]:
        if not seen.accepted_site:
            yield from restores.accept_site(seen.site)
        if seen.is_pruning_due:
            yield from marks.prune(seen.now)
        must_beat = keeps_watch and (seen.has_standby or self.is_beating)
        if must_beat and (yield from self._beat(is_live=seen.has_standby)):
            self.is_beating = seen.has_standby

    def _beat(self, *, is_live: bool) -> Program[bool]:
        """Commit a mark that belongs to no claim. Return False if a restore or failover stops that.

        A relay passes `is_live` when the database has a standby. After a failover, senders then
        wait for this relay to say whether its marks survived.
        """
        with self._using_gate(self._epoch) as use:
            token = new_token()
            at = yield from marks.beat(use.gate, token, marks.LIVE_FOR if is_live else 0.0)
            if at is not None:
                use.left, self._is_live = (token, at), is_live
        return at is not None

    def _settle_failover(self, seen: DatabaseSnapshot) -> Program[bool]:
        """After a failover, record whether we can vouch that none of our commits was lost.

        Then, if all processes' reports allow a verdict, record the failover as lossless or as a
        restore. Returns False if it is too early for a verdict.
        """
        if self._reported_site != seen.site:
            # Without heartbeats, an idle process can't know of a loss, so it does not vouch.
            yield from marks.report_move(self.name, new_token(), seen.site, self.is_beating)
            self._reported_site = seen.site
        recent = yield from marks.since(seen.now - failovers.RELEVANT_FOR)
        if (decision := failovers.judge(recent, seen.site, seen.now)) is None:
            return False
        record = restores.accept_move if decision.is_lossless else restores.declare
        yield from committed(record(self.name, decision.reason, seen.site, seen.epoch))
        return True

    def _forget(self, missing: dict[int, _Mark]) -> None:
        with self._lock:
            for token in missing:
                self._latest.pop(token, None)
                self.times_forgotten += 1

    @contextmanager
    def _using_gate(self, epoch: int | None) -> Iterator[_GateUse]:
        """Yield the `ClaimGate` by which one statement checks that our latest marks still exist.

        If the statement commits a new mark, set `left` on the yielded object. That mark then
        replaces those that were checked.
        """
        with self._lock:
            ticket, expected, spent = next(self._tickets), dict(self._latest), []
            oldest = min(self._under_way, default=ticket)
            while self._spent and self._spent[0][0] < oldest:
                spent.append(self._spent.popleft()[1])
            self._under_way.add(ticket)
        file_site = sites.file_site(self._file)
        gate = ClaimGate(epoch, self.name, to_json([*expected]), to_json(spent), file_site)
        use = _GateUse(gate, expected)
        try:
            yield use
        finally:
            with self._lock:
                self._under_way.remove(ticket)
                if use.left is None:
                    self._spent.extendleft((-1, token) for token in spent)
                else:
                    # The new mark was committed after all that it expected, so it stands for them.
                    for token in expected:
                        if self._latest.pop(token, None):
                            self._spent.append((next(self._tickets), token))
                    self._latest[use.left[0]] = _Mark(use.left[1], epoch)
