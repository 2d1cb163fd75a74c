"""Reads a resumed job's finished steps in batches, so that replaying a step needs no query."""

from contextlib import suppress
from functools import partial

from idempotency.calls.flows import Blocking, Flow
from idempotency.calls.requests import CallRequest, JobStep
from outbox.errors import DatabaseUnavailable
from outbox.model.effects import Effect
from outbox.store.idempotency import steps
from outbox.store.idempotency.calls import CallSnapshot

_MOST_STEPS, _MOST_BYTES = 1000, 8 * 2**20  # in one read


class RecordedSteps:
    """A cache, for one run of a job, of the steps that the job's earlier runs have recorded."""

    def __init__(self) -> None:
        self.last: int | None = None  # the highest recorded number, 0 for none, or None if unread
        self._begun = 0  # the highest number that this run has begun
        self._succeeded: dict[int, CallSnapshot] = {}
        self._read_to, self._limit = 0, _MOST_STEPS

    def is_new(self, step: JobStep) -> bool:
        """Return whether no earlier run, and no earlier call in this run, got as far as `step`."""
        return self.last is not None and step.number > max(self.last, self._begun)

    def note_begun(self, step: JobStep) -> None:
        self._begun = max(self._begun, step.number)

    def replay_of(self, request: CallRequest, step: JobStep) -> Flow[Effect | None]:
        """Return the step's effect if it has succeeded with the same name, tenant and arguments.

        None does not prove that the step is new. The caller must then claim the step as usual.
        """
        if step.number > self._read_to:
            # Set before the read, or steps that start together would each do the same read.
            self._read_to = step.number + self._limit - 1
            with suppress(DatabaseUnavailable):  # the claim reports it, and may reconnect
                yield Blocking(partial(self._read_ahead, request, step))
        seen = self._succeeded.pop(step.number, None)
        if seen is None or seen.fingerprint != request.content.fingerprint:
            return None
        effect = seen.effect
        is_same = (effect.destination, effect.tenant) == (request.destination, request.tenant)
        return effect if is_same else None

    def _read_ahead(self, request: CallRequest, step: JobStep) -> None:
        position = step.position(request.ledger)
        ahead = request.ledger.run(steps.read_ahead(position, self._limit, _MOST_BYTES))
        self._succeeded, self.last = ahead.succeeded, ahead.last
        if ahead.is_full:  # the results are large, so ask for fewer steps next time
            self._read_to, self._limit = max(ahead.succeeded), 2 * len(ahead.succeeded)
        else:
            self._limit = min(2 * self._limit, _MOST_STEPS)
