"""A caller's attempt at an effect, from its claim until its outcome is recorded."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count

from idempotency.calls.flows import setting
from idempotency.calls.leases import RECONNECT, renewer_of
from outbox.common.clock import clock
from outbox.common.stopping import inside_call
from outbox.errors import DatabaseUnavailable, OutboxError, TransactionOpen
from outbox.ledger import Ledger
from outbox.model import rules
from outbox.model.claims import Claim
from outbox.model.effects import Effect
from outbox.model.states import FOREVER, NEW, Ending, Outcome
from outbox.store.delivery.rows import to_json
from outbox.store.idempotency import calls
from outbox.store.idempotency.calls import CallSnapshot

_STILL_RUNNING = Outcome(Ending.OVERDUE, "the call is still running, although its claim was lost")

_running: ContextVar[tuple[Effect, list[BaseException]] | None] = ContextVar(
    "outbox_running_effect", default=None
)


def current_effect() -> Effect:
    """Return the effect whose call is running. Give the provider its `id` as idempotency key."""
    if (effect := running_effect()) is None:
        raise OutboxError(
            "No wrapped call is running here. Use current_effect() inside a function that `once` "
            "or a job's step runs; a thread that it starts needs contextvars.copy_context()."
        )
    return effect


def running_effect() -> Effect | None:
    """Return the effect of the wrapped call that is running here, or None if there is none."""
    current = _running.get()
    return current[0] if current else None


def running(effect: Effect, errors: list[BaseException]) -> AbstractContextManager[None]:
    """Return a context manager in which `current_effect()` returns `effect`.

    Inside it, `note_error` appends to `errors`.
    """
    return setting(_running, (effect, errors))


def note_error(error: BaseException) -> None:
    """Add `error` to the errors seen during the `once` call that is running, if there is one.

    The running call uses the list to recognise two things: an error from another wrapped call
    nested in it, and an exception that a web framework caught and turned into a reply.
    """
    if current := _running.get():
        current[1].append(error)


class CallerAttempt:
    """An attempt at the effect of a `once` call, whose lease is renewed until `finish`.

    If the object is garbage-collected unfinished, the lease runs out and the effect is in doubt.
    """

    def __init__(self, ledger: Ledger, claim: Claim, effect: Effect) -> None:
        self.claim, self.effect, self._ledger = claim, effect, ledger
        self.renew_at = claim.asked_at + claim.lease / 3
        self.inner_errors: list[BaseException] = []
        self._has_ended = False
        self._renewer = renewer_of(ledger)
        self._renewer.add(self)

    def may_start(self) -> bool:
        """Return whether the function may be called now, which needs a lease that has not lapsed.

        If the effect is in doubt, the provider's contract must also still make a resend safe.
        """
        claim = self.claim
        start_by = rules.start_by(self.effect.status, claim.contract, None)
        return clock() < min(claim.good_until, claim.on_own_clock(start_by))

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Return the context manager in which to run this attempt's function.

        Inside it, `current_effect()` returns the attempt's effect. Unless the call is repeatable,
        no job is suspended inside it either, since stopping halfway would leave the call in doubt.
        """
        is_repeatable = self.claim.contract.dedupes_for == FOREVER
        with running(self.effect, self.inner_errors), inside_call(is_repeatable):
            yield

    def finish(self, outcome: Outcome, rejection: str | None = None) -> CallSnapshot | None:
        """Write the attempt's outcome. If the database is down, retry for the length of a lease.

        The outcome's result must come from `results.to_stored`. `rejection` is the JSON of the
        exception that rejected the call, kept to raise it again for later callers.

        Returns the effect as it is after the write, or None if a first attempt succeeded. If the
        application holds SQLite's write lock, this leaves the write to the lease renewer's thread,
        and returns None. If the retries run out, it leaves the write to that thread too, and raises
        DatabaseUnavailable.
        """
        self._has_ended = True
        write = partial(self._write, outcome, rejection)
        deadline, failures = clock() + self.claim.lease, count(1)
        while not self._ledger.transactions.holds_write_lock():
            try:
                return write()
            except TransactionOpen:  # a raw sqlite3 connection's lock is found only by waiting
                break
            except DatabaseUnavailable:
                if clock() > deadline:
                    self._renewer.defer(write)
                    raise
            time.sleep(RECONNECT.delay_after(next(failures)))
        self._renewer.defer(write)  # the call has left its SQLite transaction open
        return None

    def report_still_running(self) -> None:
        """Record that the function is still running although its claim is lost.

        That keeps other callers from starting another attempt at the effect for now.
        """
        self.claim.good_until, self.claim.unsure = 0.0, True
        if not self._has_ended:
            self._ledger.run(calls.report(self.effect, self.claim, _STILL_RUNNING))

    def _write(self, outcome: Outcome, rejection: str | None) -> CallSnapshot | None:
        try:
            seen = None
            if not self._write_first_success(outcome):
                seen = self._ledger.run(calls.report(self.effect, self.claim, outcome, rejection))
        except DatabaseUnavailable:
            self.claim.unsure = True
            raise
        self._renewer.remove(self)
        return seen

    def _write_first_success(self, outcome: Outcome) -> bool:
        claim, ledger = self.claim, self._ledger
        if outcome.ending is not Ending.APPLIED or self.effect.status != NEW or claim.unsure:
            return False
        result = None if outcome.result is None else to_json(outcome.result)
        claim.unsure = not ledger.run(calls.succeed(ledger.layout, claim, self.effect.seq, result))
        return not claim.unsure
