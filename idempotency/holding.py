"""A claim while its call runs: renewed in the background, and ended by one outcome."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import count
from weakref import WeakKeyDictionary, WeakSet, ref

from idempotency.flows import setting
from idempotency.values import log
from outbox import rules
from outbox.clock import clock
from outbox.contracts import Retry
from outbox.effects import Effect
from outbox.errors import DatabaseUnavailable, OutboxError
from outbox.ledger import Ledger
from outbox.parsing import Duration
from outbox.results import stored_result
from outbox.secrets import describe_error, safe_detail
from outbox.states import NEW, Ending, Outcome
from outbox.store import calls, claims
from outbox.store.calls import Seen
from outbox.store.claims import Claim
from outbox.store.writers import holds_write_lock

_RECONNECT = Retry(first_delay=Duration(0.02), max_delay=Duration(1))
_LINGER = 2.0  # how long the keeper's thread outlives its work
_STILL_RUNNING = Outcome(Ending.OVERDUE, "the call is still running, although its claim was lost")

_running: ContextVar[tuple[Effect, list[BaseException]] | None] = ContextVar(
    "outbox_running_effect", default=None
)


def current_effect() -> Effect:
    """The effect whose call is running. Give its `id` to the provider as the idempotency key."""
    if (running := _running.get()) is None:
        raise OutboxError(
            "No wrapped call is running here. Use current_effect() inside a function that `once` "
            "or a job's step runs; a thread that it starts needs contextvars.copy_context()."
        )
    return running[0]


def note_error(error: BaseException) -> None:
    """Tell the running call, if there is one, of an error from a part of its work."""
    if running := _running.get():
        running[1].append(error)


class Held:
    """One that is dropped unfinished is no longer renewed, and so becomes unknown."""

    def __init__(self, ledger: Ledger, claim: Claim, effect: Effect) -> None:
        self.claim, self.effect, self._ledger = claim, effect, ledger
        self.renew_at = claim.asked_at + claim.lease / 3
        self.inner_errors: list[BaseException] = []
        self._has_ended = False
        self._keeper = keeper_of(ledger)
        self._keeper.hold(self)

    def may_start(self) -> bool:
        claim = self.claim
        start_by = rules.start_by(self.effect.standing, claim.terms, None)
        return clock() < min(claim.good_until, start_by + claim.asked_at - claim.claimed_at)

    def as_current(self) -> AbstractContextManager[None]:
        return setting(_running, (self.effect, self.inner_errors))

    def finish(self, outcome: Outcome, rejection: str | None = None) -> Seen | None:
        """Record the outcome. Returns the effect, unless this is plainly its first success.

        After DatabaseUnavailable the write goes on in the background.
        """
        self._has_ended = True
        write = partial(self._write, outcome, rejection)
        if holds_write_lock(self._ledger.database):  # the call left its transaction open
            self._keeper.put_off(write)
            return None
        deadline = clock() + self.claim.lease
        failures = count(1)
        while True:
            try:
                return write()
            except DatabaseUnavailable:
                if clock() > deadline:
                    self._keeper.put_off(write)
                    raise
            time.sleep(_RECONNECT.delay_after(next(failures)))

    def say_it_lives(self) -> None:
        """Keeps a resend from starting beside a call that has outlived its claim."""
        self.claim.good_until, self.claim.unsure = 0.0, True
        if not self._has_ended:
            self._ledger.run(calls.report(self.effect, self.claim, _STILL_RUNNING))

    def _write(self, outcome: Outcome, rejection: str | None) -> Seen | None:
        try:
            seen = None
            if not self._write_first_success(outcome):
                seen = self._ledger.run(calls.report(self.effect, self.claim, outcome, rejection))
        except DatabaseUnavailable:
            self.claim.unsure = True
            raise
        self._keeper.let_go(self)
        return seen

    def _write_first_success(self, outcome: Outcome) -> bool:
        claim, ledger = self.claim, self._ledger
        if outcome.ending is not Ending.APPLIED or self.effect.standing != NEW or claim.unsure:
            return False
        result = stored_result(outcome.result)[0]
        claim.unsure = not ledger.run(calls.succeed(ledger.layout, claim, self.effect.seq, result))
        return not claim.unsure


class Keeper:
    """One thread per ledger. It renews leases even while an event loop is blocked."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ref(ledger)
        self._held: WeakSet[Held] = WeakSet()
        self._put_off: deque[Callable[[], object]] = deque()
        self._changed = threading.Condition()
        self._wakes_at: float | None = None  # None while there is no thread

    def hold(self, held: Held) -> None:
        with self._changed:
            self._held.add(held)
            self._wake_by(held.renew_at)

    def let_go(self, held: Held) -> None:
        with self._changed:
            self._held.discard(held)

    def put_off(self, write: Callable[[], object]) -> None:
        with self._changed:
            self._put_off.append(write)
            self._wake_by(clock())

    def catch_up(self) -> bool:
        """Make the writes that were put off. False if the database does not take one."""
        for write in list(self._put_off):
            try:
                _unless_faulty(write)  # harmless if another thread is making it too
            except DatabaseUnavailable:
                with self._changed:  # one that is always refused must not block the rest
                    self._put_off.rotate(-1)
                return False
            with self._changed, suppress(ValueError):
                self._put_off.remove(write)
        return True

    def _wake_by(self, moment: float) -> None:
        if self._wakes_at is None:
            threading.Thread(target=self._serve, name="outbox-leases", daemon=True).start()
        elif moment >= self._wakes_at:
            return
        self._wakes_at = moment
        self._changed.notify()

    def _serve(self) -> None:
        failures = 0
        while self._wait_for_work():
            with suppress(DatabaseUnavailable):
                self._renew()
                if self.catch_up():
                    failures = 0
                    continue
            failures += 1
            time.sleep(_RECONNECT.delay_after(failures))

    def _wait_for_work(self) -> bool:
        leave_at = clock() + _LINGER
        with self._changed:
            while not self._put_off:
                now, due = clock(), min((held.renew_at for held in self._held), default=None)
                if now >= (leave_at if due is None else due):
                    self._wakes_at = None if due is None else now
                    return due is not None
                self._wakes_at = leave_at if due is None else due
                self._changed.wait(self._wakes_at - now)
            return True

    def _renew(self) -> None:
        now, ledger = clock(), self._ledger()
        with self._changed:
            # Those that are nearly due go along, so that many calls share a statement.
            due = [held for held in self._held if held.renew_at - held.claim.lease / 6 <= now]
        for lease in {held.claim.lease for held in due}:
            assert ledger is not None  # each of `due` refers to it
            alike = [held for held in due if held.claim.lease == lease]
            tokens = [held.claim.token for held in alike if held.claim.good_until]
            standing = ledger.run(claims.renew(tokens, lease))
            for held in alike:
                if held.claim.token in standing:
                    held.claim.extend(now)
                else:
                    _unless_faulty(held.say_it_lives)
                held.renew_at = now + lease / 3


def _unless_faulty(write: Callable[[], object]) -> None:
    """A write that can never work must not hold up the others."""
    try:
        write()
    except DatabaseUnavailable:
        raise
    except Exception as error:
        log.error("An outcome could not be recorded: %s", safe_detail(describe_error(error)))


_keepers: WeakKeyDictionary[Ledger, Keeper] = WeakKeyDictionary()


def keeper_of(ledger: Ledger) -> Keeper:
    return _keepers.get(ledger) or _keepers.setdefault(ledger, Keeper(ledger))


@atexit.register
def _catch_up_at_exit() -> None:
    for keeper in list(_keepers.values()):
        keeper.catch_up()


if hasattr(os, "register_at_fork"):
    # A child has no keeper's thread, and its parent's claims are not its to renew.
    os.register_at_fork(after_in_child=_keepers.clear)
