"""Translates between a task's effect and Django's `TaskResult`."""

from dataclasses import replace
from datetime import datetime
from traceback import format_exception
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from outbox.common.redaction import describe_error
from outbox.model.effects import Effect
from outbox.model.states import State
from outbox.store.admin.story import Story
from relay.django.task_api import base
from relay.django.task_settings import PREFIX

Status = base.TaskResultStatus
_STATUSES = {
    State.PENDING: Status.READY,
    State.RUNNING: Status.RUNNING,
    State.SUCCEEDED: Status.SUCCESSFUL,
}
_ENDINGS = {"applied", "not_applied", "rejected", "unknown", "overdue", "lost"}
_APPLIED = {"applied", "late_applied"}
# Django wants an exception class for each failed attempt. These stand in if the task raised none.
_ERROR_CLASSES = {"not_applied": "NotApplied", "cancelled": "EffectCancelled"}
_RAISED = " | raised "
_TRACEBACK_CHARS = 1400  # a traceback's end is kept, to fit an effect's 2,000-character error


def payload_of(result: Any) -> dict[str, Any]:
    task = result.task
    payload = {"task": task.module_path, "args": result.args, "kwargs": result.kwargs}
    return payload | {"backend": task.backend}


def import_task(effect: Effect, payload: dict[str, Any]) -> Any:
    """Import the task that an effect's payload names. Refuse anything that `@task` did not make."""
    task = import_string(payload["task"])
    if not isinstance(task, base.Task):
        raise ImportError(f"{payload['task']} is not decorated with @task")
    routing = {"backend": payload["backend"], "queue_name": effect.destination.removeprefix(PREFIX)}
    is_same = all(getattr(task, name) == value for name, value in routing.items())
    return task if is_same else replace(task, **routing)


def new_result(task: Any, id: str, args: Any, kwargs: Any, **known: Any) -> Any:
    blank = dict.fromkeys(("enqueued_at", "started_at", "finished_at", "last_attempted_at"))
    fields = {**blank, "status": Status.READY, "errors": [], "worker_ids": [], **known}
    return base.TaskResult(
        task=task, id=id, args=args, kwargs=kwargs, backend=task.backend, **fields
    )


def update(result: Any, **fields: Any) -> None:
    """Set fields of `result`, a frozen `TaskResult`. Django's own backends do the same."""
    for name, value in fields.items():
        object.__setattr__(result, name, value)


def local(moment: datetime) -> datetime:
    """Return a time as Django expects it: naive unless USE_TZ is set."""
    return moment if settings.USE_TZ else timezone.make_naive(moment)


def error_of(error: BaseException) -> Any:
    path = f"{type(error).__module__}.{type(error).__qualname__}"
    return base.TaskError(exception_class_path=path, traceback="".join(format_exception(error)))


def detail_of(error: BaseException) -> str:
    """Return a task's error as text for the effect's history: message, class and traceback.

    `_stored_error` parses this text to rebuild the task's result.
    """
    known = error_of(error)
    traceback = known.traceback[-_TRACEBACK_CHARS:]
    summary = describe_error(error)[:300].replace("|", "/")  # so that it can't contain `_RAISED`
    return f"{summary}{_RAISED}{known.exception_class_path} {traceback}"


def _stored_error(detail: str, kind: str) -> Any:
    otherwise = f"outbox.errors.{_ERROR_CLASSES.get(kind, 'OutcomeUnknown')}"
    _, was_raised, rest = detail.partition(_RAISED)
    path, _, traceback = rest.partition(" ") if was_raised else (otherwise, "", detail)
    return base.TaskError(exception_class_path=path, traceback=traceback.replace("\\n", "\n"))


def result_of_effect(effect: Effect, **known: Any) -> Any:
    """Build a task's `TaskResult` from its effect. `known` sets fields such as `status`."""
    payload = effect.payload
    task, enqueued_at = import_task(effect, payload), local(effect.created_at)
    arguments = payload["args"], payload["kwargs"]
    return new_result(task, effect.id_text, *arguments, enqueued_at=enqueued_at, **known)


def result_of_story(story: Story) -> Any:
    """Build a task's `TaskResult`, with its status, errors and times, from its effect's history."""
    effect = story.effect
    endings = [each for each in story.history if each.kind.removeprefix("late_") in _ENDINGS]
    ended = list({each.attempt: each for each in endings}.values())  # each attempt's last event
    runs = [(event.began_at or event.at, event.actor) for event in ended]
    if story.claim and (story.claim.lapsed or len(runs) < effect.attempts):
        runs.append((story.claim.began_at, story.claim.holder))
    # A task that outlives its timeout is unknown, but its relay will still report on it.
    is_overdue = any(doubt.living and doubt.ended > story.now for doubt in effect.status.doubts)
    status = Status.RUNNING if is_overdue else _STATUSES.get(effect.state, Status.FAILED)
    failed = [each for each in ended[: -1 if is_overdue else None] if each.kind not in _APPLIED]
    errors = [_stored_error(each.detail, each.kind) for each in failed]
    if status == Status.FAILED and not errors:
        errors = [_stored_error(f"The task is {effect.state}.", effect.state)]
    result = result_of_effect(effect, status=status, errors=errors)
    update(result, worker_ids=[worker for _, worker in runs], _return_value=effect.result)
    if runs:
        update(result, started_at=local(runs[0][0]), last_attempted_at=local(runs[-1][0]))
    if result.is_finished and story.history:
        update(result, finished_at=local(story.history[-1].at))
    return result
