"""A backend for `django.tasks`, which enqueues in the open transaction. The relay runs the tasks.

This module is not named `tasks`, because Celery imports the module of that name from every app.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID, uuid4

from django.db import connections
from django.utils import timezone

from outbox.model.intents import Intent
from outbox.model.keys import Key, Label
from outbox.store.admin.story import read_story
from outbox.store.delivery import confirming
from outbox.store.delivery.reading import load_effects
from relay.django import conf, task_results
from relay.django.autocommit import enqueue_or_commit
from relay.django.boxes import box
from relay.django.task_api import BaseTaskBackend, base, exceptions, signals
from relay.django.task_settings import PREFIX


@dataclass(frozen=True, slots=True, kw_only=True)
class Task(base.Task):  # type: ignore[misc]
    key: Key | None = None
    subject: Label | None = None

    def using(
        self, *, key: Key | None = None, subject: Label | None = None, **changes: Any
    ) -> Self:
        """Like Django's `using`, and also takes the `key` and `subject` of `box.enqueue`."""
        task: Self = base.Task.using(self, **changes)
        given: dict[str, Any] = {"key": key, "subject": subject}
        return replace(task, **{name: value for name, value in given.items() if value is not None})


class TaskBackend(BaseTaskBackend):  # type: ignore[misc]
    task_class = Task
    supports_defer = supports_async_task = supports_get_result = True

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self.validate_task(task)
        result = task_results.new_result(task, "", args, kwargs, enqueued_at=timezone.now())
        key, at = getattr(task, "key", None), task.run_after
        intent = Intent(
            task_results.payload_of(result),
            uuid4().hex if key is None else key,
            at=timezone.make_aware(at) if at and timezone.is_naive(at) else at,
            subject=getattr(task, "subject", None),
        )
        [receipt] = enqueue_or_commit(PREFIX + task.queue_name, [intent])
        task_results.update(result, id=str(receipt.id))
        signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> Any:
        try:
            id = str(UUID(str(result_id)))
        except ValueError:
            raise exceptions.TaskResultDoesNotExist(result_id) from None
        story = box.ledger.run(read_story(id))
        effect = story.effect if story else _uncommitted(id)
        if effect is None or effect.pruned or not effect.destination.startswith(PREFIX):
            raise exceptions.TaskResultDoesNotExist(result_id)
        if story is None:
            return task_results.result_of_effect(effect)
        return task_results.result_of_story(story)


def _uncommitted(id: str) -> Any:
    """Return the effect with this id if the open transaction has enqueued it."""
    connection, run = connections[conf.alias()], box.ledger.transactions.run
    if not connection.in_atomic_block or not (found := run(connection, confirming.find(id))):
        return None
    return run(connection, load_effects(found[0].destination, [found[0].seq]))[0]
