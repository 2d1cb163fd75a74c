"""Saves a request's reply in the same transaction as the request's own writes.

Nothing is recorded before such a request runs. Its effect is claimed and marked as succeeded just
before the commit, in that transaction. So a crash rolls back the effect along with the writes, and
the retry runs as a first request. If another request has taken the key by then, the claim fails and
the transaction is rolled back. That is what prevents duplicates. The key is also locked when the
request starts, but only so that a concurrent repeat does not do work that would be rolled back.

Work that a rollback would not undo needs a committed claim first, as under the middleware. So the
request is claimed early when it is about to make a wrapped call, or to commit a part of its work.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from idempotency.calls import claiming, flows
from idempotency.calls.attempts import CallerAttempt, running
from idempotency.calls.requests import before_wrapped_call
from idempotency.http.outcomes import AdmittedRequest
from idempotency.http.protocol import REFUSALS, KeyedRequest, KeyProtocol, refusal, replay
from idempotency.http.replies import Reply, StoredReply, held, in_progress
from idempotency.serialization import results
from outbox import Effect, OutboxError
from outbox.common.clock import clock
from outbox.cursors import current_origin
from outbox.db.dialects import Capability
from outbox.db.sql import Program, T, micros
from outbox.model.claims import Claim
from outbox.model.outcomes import GIVEN_BACK
from outbox.model.states import NEW, Ending, Outcome, State
from outbox.store.delivery.rows import this_process, to_json
from outbox.store.idempotency import calls, requests
from outbox.store.idempotency.calls import ClaimRefused, NewCall


class RequestRefused(OutboxError):
    """Stops a request that must not run. The catcher rolls back its writes and sends `reply`.

    `reply` is an error, or the saved reply of the first request with the same key.
    """

    def __init__(self, reply: Reply) -> None:
        super().__init__("This request may not use its Idempotency-Key, so it is rolled back.")
        self.reply = reply


class AtomicRequest:
    """A request with an Idempotency-Key whose reply is saved in the application's transaction.

    `tx` is that transaction, and must not be async. Every method may raise RequestRefused.
    """

    def __init__(self, protocol: KeyProtocol, request: KeyedRequest, tx: Any) -> None:
        """Check the request's key, and raise RequestRefused unless the request may run.

        The caller must later either call `save` and commit `tx`, or roll `tx` back.
        """
        self._protocol, self._request, self._tx = protocol, request, tx
        self.recording = protocol.new_recording()
        # Set once a claim has been committed. The outcome is then recorded through this object,
        # and `save` below must not be called.
        self.claimed: AdmittedRequest | None = None
        self._is_saved, self._claiming = False, threading.Lock()
        with _refusing():
            self._call = protocol.call_of(request)
            self._id = self._call.effect_id()
            self._check()
        named = self._id, self._call.destination, self._call.key, self._call.content.payload
        self._effect = Effect(0, *named, True, None, None, micros(time.time()), None)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        with running(self._effect, []), flows.setting(before_wrapped_call, self.claim_now):
            yield

    def save(self) -> None:
        """Write the request's effect in `tx` as succeeded, with the reply in `self.recording`.

        Nothing is written if the reply's status is one of `not_applied`. The caller commits `tx`.
        """
        self._is_saved = True
        if self.recording.status in self._protocol.not_applied:
            return
        stored = results.to_stored(self.recording.stored(), StoredReply, self._effect)
        ledger, _, destination, key, content, *_ = self._call
        if ledger.layout.supports(Capability.WRITABLE_CTES):
            new = NewCall(self._id, destination, key, content.fingerprint, content.payload, None)
            new = new._replace(subject=self._call.subject)
            origin = current_origin(ledger)
            if self._run(requests.add_succeeded(new, self._new_claim(), origin, to_json(stored))):
                return
        claim, effect = self._claim()
        first_success = calls.succeed(ledger.layout, claim, effect.seq, to_json(stored))
        if effect.status != NEW or not self._run(first_success):
            self._run(calls.report(effect, claim, Outcome(Ending.APPLIED, result=stored)))

    def claim_now(self) -> None:
        """Claim the request's key now, on a separate connection, and commit the claim.

        This is called before work that rolling back `tx` would not undo, such as a wrapped call.
        """
        with self._claiming, flows.setting(before_wrapped_call, None):
            if not (self.claimed or self._is_saved):
                admitted = flows.run(self._protocol.admit(self._request))
                if isinstance(admitted, Reply):
                    raise RequestRefused(admitted)
                admitted.recording, self.claimed = self.recording, admitted

    def claim_with_commit(self) -> AdmittedRequest:
        """Claim the request's key inside `tx`, which is about to commit before the reply is ready.

        The outcome must then be recorded through the returned object.
        """
        attempt = CallerAttempt(self._call.ledger, *self._claim())
        return AdmittedRequest(
            attempt, self.recording, self._protocol.not_applied, self._protocol.sweep
        )

    def _check(self) -> None:
        is_alone = self._run(requests.try_lock(self._id))
        is_known, is_paused, is_held = self._run(requests.survey(self._call.destination, self._id))
        seen = self._run(calls.find_call(self._id)) if is_known else None
        if seen and not claiming.is_claimable(self._call, seen):
            if claiming.is_repeat_of_success(self._call, seen):
                raise RequestRefused(replay(seen.effect, self._request.path))
            claim, effect = self._claim()  # raises the reason, unless the key has just been freed
            self._run(calls.report(effect, claim, GIVEN_BACK))
            is_alone = False
        if not is_alone:
            raise RequestRefused(in_progress())
        if is_paused:
            raise claiming.paused(self._call)
        if is_held:  # the restore may have erased a first run, whose effects were already sent
            raise RequestRefused(held())

    def _claim(self) -> tuple[Claim, Effect]:
        seen = None
        with _refusing():
            while seen is None:
                claim = self._new_claim()
                try:
                    seen = claiming.try_to_claim(self._call, claim, self._run)
                except ClaimRefused:
                    raise claiming.paused(self._call) from None
            if claim.members:
                return claim, seen.effect
            if seen.effect.state is State.SUCCEEDED:
                raise RequestRefused(replay(seen.effect, self._request.path))
            raise claiming.why_not(seen, self._call)

    def _new_claim(self) -> Claim:
        """Return a claim that skips the check for restores and leaves no mark.

        A mark would vanish whenever the application rolls back, and that would look like a restore.
        """
        call, policy = self._call, self._call.policy
        return Claim(call.destination, this_process(), policy.contract, policy.lease, clock())

    def _run(self, program: Program[T]) -> T:
        return self._call.ledger.transactions.run(self._tx, requests.joined(program))


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        raise RequestRefused(refusal(error)) from None
