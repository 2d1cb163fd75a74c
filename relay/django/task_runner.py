"""The destination that runs the tasks of one `django.tasks` queue."""

from pathlib import Path
from typing import Any

from django.utils import timezone
from msgspec import field
from msgspec.structs import replace

from idempotency.calls.attempts import running
from idempotency.calls.performing import GUARDED
from outbox.common.redaction import describe_error
from outbox.common.stopping import JobSuspended
from outbox.config.parsing import Duration, Importable
from outbox.errors import NotApplied
from outbox.model.effects import Effect
from outbox.model.states import Ending, Outcome
from outbox.store.delivery.rows import this_process
from relay.destinations.python import PythonDestination, PythonSettings
from relay.django.task_api import base, signals
from relay.django.task_backend import TaskBackend
from relay.django.task_results import Status, detail_of, error_of, result_of_effect, update


class _InnerCallFailed(Exception):
    """A wrapped call inside a task raised an error that means "not applied" or "rejected".

    The task may have done other work before that call, so the task's own outcome is unknown.
    """

    def __init__(self, error: BaseException) -> None:
        self.error = error


def run_task(effect: Effect) -> Any:
    """Run the task that an effect names, send Django's task signals, and return its value."""
    now = timezone.now()
    try:
        times = {"started_at": now, "last_attempted_at": now}
        workers = [this_process()] * effect.attempts  # Django counts attempts by these
        result = result_of_effect(effect, status=Status.RUNNING, worker_ids=workers, **times)
    except Exception as error:  # during a deploy, a relay can be older than the code that enqueues
        raise NotApplied(f"The task can't be loaded. {describe_error(error)}") from None
    task = result.task
    context = [base.TaskContext(task_result=result)] if task.takes_context else []
    # A receiver that raises must not change what is recorded about the task.
    signals.task_started.send_robust(TaskBackend, task_result=result)
    inner_errors: list[BaseException] = []
    try:
        with running(effect, inner_errors):
            value = task.call(*context, *result.args, **result.kwargs)
    except JobSuspended:  # the task has not finished, and will be run again
        raise
    except BaseException as error:
        update(result, status=Status.FAILED, finished_at=timezone.now(), errors=[error_of(error)])
        signals.task_finished.send_robust(TaskBackend, task_result=result)
        if error in inner_errors and not hasattr(task.func, GUARDED):
            raise _InnerCallFailed(error) from None
        raise
    update(result, status=Status.SUCCESSFUL, finished_at=timezone.now(), _return_value=value)
    signals.task_finished.send_robust(TaskBackend, task_result=result)
    return value


class TaskQueueSettings(PythonSettings, frozen=True, kw_only=True):
    call: Importable = field(default_factory=lambda: Importable.parse(run_task))
    timeout: Duration = Duration(300)


class TaskQueue(PythonDestination):
    Settings = TaskQueueSettings
    has_one_provider = False

    def __init__(self, settings: TaskQueueSettings, folder: Path) -> None:
        if settings.batch or settings.call.value is not run_task:
            raise ValueError("a queue of tasks takes no `batch` and no `call`. Remove it")
        super().__init__(settings, folder)

    def _outcome_of(self, error: BaseException) -> Outcome:
        if isinstance(error, _InnerCallFailed):
            return Outcome(Ending.UNKNOWN, detail_of(error.error))
        # With `raised` set, operators would be advised to declare this exception safe to retry,
        # and that setting would apply to every task in the queue.
        return replace(super()._outcome_of(error), detail=detail_of(error), raised="")
