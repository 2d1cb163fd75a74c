"""Decides how each step of a job is done: replayed from a cache, claimed, or run with no claim."""

from contextlib import suppress
from functools import partial
from typing import Any

from idempotency.calls.flows import Flow
from idempotency.calls.performing import perform, refuse_django_misuse
from idempotency.calls.requests import CallRequest
from idempotency.jobs.files.keeper import JobFiles
from idempotency.jobs.repeatable import perform_repeatable
from idempotency.jobs.replays import RecordedSteps
from idempotency.jobs.unclaimed import may_go_unclaimed, pace_of, perform_unclaimed
from outbox.common.clock import clock
from outbox.errors import ResultUnavailable
from outbox.ledger import Ledger


class StepRunner:
    """Performs the steps of one run of a job, and holds the run's files and cached results.

    `store` is the URL of the job's fsspec store, if it has one.
    """

    def __init__(self, ledger: Ledger, store: str | None) -> None:
        self.files, self.recorded = JobFiles(ledger, store), RecordedSteps()

    def perform(self, request: CallRequest, kind: Any, function: partial[Any]) -> Flow[Any]:
        """Return the step's saved result as the type `kind`, or else run `function` and save it."""
        return self.files.around(self._perform(request, kind, function))

    def _perform(self, request: CallRequest, kind: Any, function: partial[Any]) -> Flow[Any]:
        step = request.step
        assert step is not None
        if not self.recorded.is_new(step):
            yield from refuse_django_misuse(request)
            if effect := (yield from self.recorded.replay_of(request, step)):
                with suppress(ResultUnavailable):  # the code below records that, or runs it again
                    return (yield from self.files.load(effect, kind))
        if is_new := self.recorded.is_new(step):
            self.recorded.note_begun(step)
            request = request._replace(step=step._replace(is_likely_free=True))
        if not step.repeatable:
            return (yield from perform(request, kind, function, self.files))
        if self.files.workspace is None and is_new:
            return (yield from self._perform_new_repeatable(request, kind, function))
        return (yield from perform_repeatable(request, kind, function, self.files))

    def _perform_new_repeatable(
        self, request: CallRequest, kind: Any, function: partial[Any]
    ) -> Flow[Any]:
        """Run a new repeatable step, with no claim if steps of its name have proved quick."""
        pace, began = pace_of(request), clock()
        rest: partial[Any] | None = function
        try:
            if not pace.needs_claim(began) and may_go_unclaimed(request):
                result, rest = yield from perform_unclaimed(request, kind, function)
                if rest is not None:
                    pace.reset()
            if rest is not None:
                result = yield from perform_repeatable(request, kind, rest, self.files)
        except BaseException:
            pace.reset()
            raise
        pace.note_success(began, was_claimed=rest is not None)
        return result
