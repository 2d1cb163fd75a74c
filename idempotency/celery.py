"""`OnceTask`: a Celery task that runs once, however often the broker delivers it.

The task's id is the key of a wrapped call. A retry keeps that id, so `self.retry()` ends the
attempt as "not applied", and the retry's delivery makes the next attempt at the same effect.
"""

import re
from datetime import UTC, datetime
from typing import Any, NoReturn
from uuid import NAMESPACE_OID, uuid5

from celery import Task
from celery.exceptions import Ignore, Reject, Retry

from idempotency.calls.attempts import current_effect
from idempotency.calls.decorator import once
from idempotency.calls.policy import OnceOptions
from outbox import Outbox
from outbox.errors import (
    DatabaseUnavailable,
    EncryptionError,
    NoResult,
    NotApplied,
    ResultUnavailable,
    SettingsError,
)
from outbox.store.delivery.sealing import warn_of

__all__ = ["OnceTask"]

_IGNORED = {"celery": "ignored"}  # the saved result of a task that raised Ignore
_AWAITED_RETRY = re.compile(r"AwaitingDelivery: retry (\d+) ")
_SHORTEST_POSTPONEMENT = 2.0
# Mismatches are allowed, since a retry may have other arguments. The wait for another worker's
# attempt is short, since a waiting worker does no other work.
_DEFAULTS: OnceOptions = {"on_mismatch": "keep", "wait": "1s"}


class AwaitingDelivery(NotApplied):
    """Ends a task's attempt as "not applied", when Celery will deliver the task again.

    This exception's text, which has the number of the expected retry, is saved as the effect's
    error. The next attempt reads that number, to tell the retry from a duplicate of an earlier
    delivery.
    """

    def __init__(self, retry: int, signal: Exception, delay: float | None = None) -> None:
        super().__init__(f"retry {retry} is left to Celery. {signal}", retry_after=delay)
        self.signal = signal


class OnceTask(Task):  # type: ignore[misc]
    """A base class for Celery tasks that must run once for each task id.

    Use it as `@app.task(base=OnceTask, box=box)`. Add `once={...}` for the options of `once`.
    """

    box: Outbox | None = None
    once: OnceOptions = {}  # noqa: RUF012 (Celery sets a task's options on its class)
    # A second delivery is now harmless, so a message is kept until its task has ended.
    acks_late = True
    reject_on_worker_lost = True

    def __init__(self) -> None:
        if not isinstance(self.box, Outbox):
            raise SettingsError(
                f"The task {self.name} needs an Outbox to record its runs in. "
                "Write `@app.task(base=OnceTask, box=box)`."
            )

        def attempt(args: tuple[Any, ...], kwargs: dict[str, Any]):  # type: ignore[no-untyped-def]
            return self._attempt(args, kwargs)  # unannotated, so the result's own type is saved

        options: OnceOptions = {**_DEFAULTS, **self.once}
        self._run_once = once(self.box, self.name, key=lambda: self._key(), **options)(attempt)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        request = self.request
        if request.called_directly or request.get("has_run"):  # a plain call, and no delivery
            return super().__call__(*args, **kwargs)
        _give_ids_to_callbacks(request)
        try:
            result = self._run_once(args, kwargs)
        except AwaitingDelivery as ended:
            raise ended.signal from None
        except (NoResult, NotApplied, DatabaseUnavailable, EncryptionError) as error:
            if request.get("has_run") or request.is_eager:
                raise
            self._not_run(error)
        if isinstance(result, dict) and result == _IGNORED:
            raise Ignore
        return result

    def retry(self, *args: Any, **kwargs: Any) -> Any:
        # With throw=False, `retry` returns. Remember the retry, so the task is not saved as done.
        self.request.sent_retry = super().retry(*args, **kwargs)
        return self.request.sent_retry

    def _key(self) -> str | tuple[str, int]:
        request = self.request  # `self.replace()` passes the id on, perhaps to this same task
        nesting = request.replaced_task_nesting
        return (request.id, nesting) if nesting else str(request.id)

    def _attempt(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        request = self.request
        awaited = _AWAITED_RETRY.match(current_effect().error or "")
        if awaited and request.retries < int(awaited[1]):
            raise AwaitingDelivery(int(awaited[1]), Ignore("An earlier message came again."))
        request.has_run = True
        try:
            result = self.run(*args, **kwargs)
            if sent := request.get("sent_retry"):
                raise sent
        except Retry as retry:
            raise AwaitingDelivery(request.retries + 1, retry, _delay_of(retry)) from None
        except Reject as reject:
            raise AwaitingDelivery(request.retries, reject) from None
        except Ignore:
            return _IGNORED
        return result

    def _not_run(self, error: Exception) -> NoReturn:
        """End a delivery in which the task did not run and no result was replayed.

        The delivery is dropped if the task has succeeded before, fails if waiting would not help,
        and is otherwise published again with a delay.
        """
        if isinstance(error, ResultUnavailable):
            raise Ignore from None
        if isinstance(error, NoResult) and error.retry_after is None:
            raise error
        if isinstance(error, EncryptionError):  # only a person can mend this, so it must be seen
            warn_of(error)
        # Not `self.retry()`, which would spend one of the task's own retries.
        delay = max(getattr(error, "retry_after", None) or 0, _SHORTEST_POSTPONEMENT)
        try:
            self.signature_from_request(countdown=delay).apply_async()
        except Exception as failure:
            raise Reject(failure, requeue=True) from None
        raise Ignore from None


def _delay_of(retry: Any) -> float | None:
    """Return the seconds until a retry is due, so that `outbox status` won't expect it sooner."""
    when = None if retry.is_eager else retry.when
    if isinstance(when, datetime):
        when = (when - datetime.now(UTC)).total_seconds() if when.tzinfo else None
    return max(when, 0) if isinstance(when, int | float) else None


def _give_ids_to_callbacks(request: Any) -> None:
    """Give the task's callbacks and errbacks ids that are derived from the task's own id.

    Celery sends them again after each delivery of the task. With the same id every time, a callback
    that is a `OnceTask` runs only once.
    """
    for kind in ("callbacks", "errbacks"):
        for number, callback in enumerate(request.get(kind) or ()):
            id = uuid5(NAMESPACE_OID, f"{request.id} {kind} {number}")
            callback.setdefault("options", {}).setdefault("task_id", str(id))
