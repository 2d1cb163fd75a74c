"""A process's memory of what it committed, which shows when the database has gone back in time.

Every relay and every caller of `once` is a witness. It looks at the database about once a second
(a relay) or whenever a claim is refused (a caller), and settles what it finds:

| It finds                         | So                                                          |
|----------------------------------|-------------------------------------------------------------|
| a copy, or a loaded dump         | nothing is sent until an operator says what the database is |
| one of its marks missing         | it declares a restore                                       |
| a new timeline, and all its marks| it vouches, and `failovers.judge` decides                   |

While a standby is attached, each look also leaves a mark. That is how the standby learns which
processes are live, and how an idle process can tell whether a promotion lost anything.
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

from outbox.db.sql import Program, committed, has_stepped, micros, steady_time
from outbox.model.claims import Claim, ClaimGate, new_token
from outbox.recovery import failovers
from outbox.store.delivery import marks, sites
from outbox.store.delivery.marks import DatabaseSnapshot
from outbox.store.delivery.rows import this_process, to_json
from outbox.store.delivery.sites import Move
from outbox.store.recovery import restores
from outbox.store.recovery.restores import Restore

_LOST_COMMITS = "the database no longer has commits that {} made or saw"


class Halt(StrEnum):
    """Why nothing at all may be sent. The values are for users."""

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
    """What a look at the database came to."""

    epoch: int
    namespace: str
    now: float
    halt: Halt | None
    restores: list[Restore]


class _Mark(NamedTuple):
    at: float
    epoch: int | None


class _Passage:
    """One use of a gate. Set `left` once the commit of a mark is acknowledged."""

    def __init__(self, gate: ClaimGate, expected: dict[int, _Mark]) -> None:
        self.gate, self.expected = gate, expected
        self.left: tuple[int, float] | None = None  # the mark's token and time


class Witness:
    """Safe to share between threads and tasks."""

    def __init__(self, sqlite_file: Path | None, has_standby: bool) -> None:
        self.name = f"{this_process()}:{token_hex(4)}"
        self.has_looked = False
        self.is_beating = has_standby  # as far as its latest mark or look goes
        self.times_forgotten = 0
        self._is_live = False  # as its latest mark has it
        self._file = sqlite_file
        self._lock = threading.Lock()
        self._epoch = restores.FIRST_EPOCH
        self._last_restore: _Mark | None = None  # its record serves as a mark too
        self._reported_site = ""
        # Concurrent claims commit in no known order, so there can be several latest marks.
        self._latest: dict[int, _Mark] = {}
        # A mark is removed only when no statement that expects it can still be running.
        self._spent: deque[tuple[int, int]] = deque()  # a ticket, and the mark's token
        self._tickets = count()
        self._under_way: set[int] = set()

    @property
    def is_awaited(self) -> bool:
        """Whether a failover would wait for this process to vouch."""
        return self.is_beating and self._is_live

    @contextmanager
    def claiming(self, claim: Claim, epoch: int) -> Iterator[None]:
        """The claim must be committed inside this block, if it is made at all."""
        with self._passage(epoch) as passage:
            claim.gate = passage.gate
            yield
            if claim.members:
                passage.left, self._is_live = (claim.token, claim.claimed_at), True

    def look(self, *, keeps_watch: bool = False) -> Program[DatabaseView]:
        """`keeps_watch` is for the loop that will look again, and would vouch for a failover."""
        while True:
            last_restore = self._last_restore
            with self._passage(None) as passage:
                seen = yield from marks.survey(passage.gate)
            if (yield from has_stepped(micros(seen.now))):
                yield from steady_time()  # holds are worked out from the view's time
                continue
            move = sites.classify(seen.accepted_site, seen.site)
            missing = {token: m for token, m in passage.expected.items() if token not in seen.found}
            history = [] if seen.epoch == restores.FIRST_EPOCH else (yield from restores.history())
            if move is Move.COPIED:
                break
            lost = [*missing.values()]
            if last_restore and all(restore.at != last_restore.at for restore in history):
                lost.append(last_restore)  # as when the same backup is put back a second time
            if any(self._shows_new_loss(mark, seen, history) for mark in lost):
                reason = _LOST_COMMITS.format(self.name)
                yield from committed(restores.declare(self.name, reason, seen.site, seen.epoch))
                self._forget(missing)
                self._last_restore = None
                continue
            self._forget(missing)
            self._epoch = seen.epoch
            self._last_restore = _Mark(history[-1].at, seen.epoch) if history else None
            if move is Move.NONE:
                yield from self._keep_up(seen, keeps_watch)
                break
            if not (yield from self._settle_failover(seen)):
                break
        self.has_looked = True
        return DatabaseView(seen.epoch, seen.namespace, seen.now, Halt.after(move), history)

    def sign_off(self) -> Program[None]:
        """Say that this process is not live any more, so that no failover waits for it."""
        if self.is_awaited:
            yield from self._beat(is_live=False)

    def _shows_new_loss(
        self, missing: _Mark, seen: DatabaseSnapshot, history: list[Restore]
    ) -> bool:
        is_known = seen.epoch != missing.epoch and any(
            restore.at > missing.at and not restore.lossless for restore in history
        )
        return seen.should_have(missing.at) and not is_known

    def _keep_up(self, seen: DatabaseSnapshot, keeps_watch: bool) -> Program[None]:
        if not seen.accepted_site:
            yield from restores.accept_site(seen.site)
        if seen.is_pruning_due:
            yield from marks.prune(seen.now)
        must_beat = keeps_watch and (seen.has_standby or self.is_beating)
        if must_beat and (yield from self._beat(is_live=seen.has_standby)):
            self.is_beating = seen.has_standby

    def _beat(self, *, is_live: bool) -> Program[bool]:
        """False if the gate is shut."""
        with self._passage(self._epoch) as passage:
            token = new_token()
            at = yield from marks.beat(passage.gate, token, marks.LIVE_FOR if is_live else 0.0)
            if at is not None:
                passage.left, self._is_live = (token, at), is_live
        return at is not None

    def _settle_failover(self, seen: DatabaseSnapshot) -> Program[bool]:
        """False if it is too early. Without heartbeats, an idle process can't know of a loss."""
        if self._reported_site != seen.site:
            yield from marks.report_move(self.name, new_token(), seen.site, self.is_beating)
            self._reported_site = seen.site
        recent = yield from marks.since(seen.now - failovers.RELEVANT_FOR)
        if (verdict := failovers.judge(recent, seen.site, seen.now)) is None:
            return False
        record = restores.accept_move if verdict.is_lossless else restores.declare
        yield from committed(record(self.name, verdict.reason, seen.site, seen.epoch))
        return True

    def _forget(self, missing: dict[int, _Mark]) -> None:
        with self._lock:
            for token in missing:
                self._latest.pop(token, None)
                self.times_forgotten += 1

    @contextmanager
    def _passage(self, epoch: int | None) -> Iterator[_Passage]:
        with self._lock:
            ticket, expected, spent = next(self._tickets), dict(self._latest), []
            oldest = min(self._under_way, default=ticket)
            while self._spent and self._spent[0][0] < oldest:
                spent.append(self._spent.popleft()[1])
            self._under_way.add(ticket)
        file_site = sites.file_site(self._file)
        gate = ClaimGate(epoch, self.name, to_json([*expected]), to_json(spent), file_site)
        passage = _Passage(gate, expected)
        try:
            yield passage
        finally:
            with self._lock:
                self._under_way.remove(ticket)
                if passage.left is None:
                    self._spent.extendleft((-1, token) for token in spent)
                else:
                    # The new mark was committed after all that it expected, so it stands for them.
                    for token in expected:
                        if self._latest.pop(token, None):
                            self._spent.append((next(self._tickets), token))
                    self._latest[passage.left[0]] = _Mark(passage.left[1], epoch)
