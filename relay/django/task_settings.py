"""Turns each queue in Django's TASKS setting into a destination, without importing tasks."""

from typing import Any

from django.conf import settings

from outbox.errors import SettingsError

BACKEND = "relay.django.task_backend.TaskBackend"
PREFIX = "tasks."


def destinations() -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for alias, given in getattr(settings, "TASKS", {}).items():
        if given.get("BACKEND") != BACKEND:
            continue
        queues = given.get("QUEUES", ["default"])
        if not queues or isinstance(queues, str):
            raise SettingsError(
                f'TASKS[{alias!r}]["QUEUES"] must list the queues, so that the relay knows which '
                'to serve. Write it as ["default", "reports"].'
            )
        for queue in queues:
            if PREFIX + queue in tables:
                raise SettingsError(
                    f"TASKS has the queue {queue!r} twice, so it is unclear whose OPTIONS apply. "
                    f"Give {alias!r} QUEUES of its own."
                )
            kind = "relay.django.task_runner:TaskQueue"
            tables[PREFIX + queue] = {"type": kind, **given.get("OPTIONS", {})}
    return tables
