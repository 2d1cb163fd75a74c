"""Builds Onceward's settings from the project's OUTBOX and DATABASES."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from outbox.config.parsing import refuse_unknown
from outbox.config.settings import WRITTEN_NAMES, Settings
from outbox.db.adapters.django import is_in_memory, url_of
from outbox.errors import SettingsError
from relay.django import task_settings, test_databases


def alias() -> str:
    """Return the name in DATABASES of the database that holds the ledger."""
    name = _outbox_setting().get("using", DEFAULT_DB_ALIAS)
    if not isinstance(name, str) or name not in settings.DATABASES:
        raise SettingsError(
            f'OUTBOX["using"] is {name!r}, which is not in DATABASES. '
            f"Name one of {', '.join(settings.DATABASES)}."
        )
    return name


def load() -> Settings:
    """Return the settings for the database that Django uses now, which may be a test database."""
    if not apps.loading:  # in a process that `outbox relay --processes` has started
        django.setup()
    table = dict(_outbox_setting())
    if "database" in table:
        raise SettingsError(
            'OUTBOX may not have "database", which comes from DATABASES. Remove it. '
            'To choose another than the default, name its alias in OUTBOX["using"].'
        )
    refuse_unknown(table, WRITTEN_NAMES - {"database"} | {"using"}, "OUTBOX")
    table.pop("using", None)
    if queues := task_settings.destinations():  # OUTBOX can override a queue's settings
        written = table.get("destinations", {})
        table["destinations"] = written | {n: t | written.get(n, {}) for n, t in queues.items()}
    connection = connections[alias()]
    url = url_of(connection).replace("${", "$${")
    folder = getattr(settings, "BASE_DIR", None)
    if is_in_memory(connection) or test_databases.is_testing():
        table["open_database"] = partial(test_databases.open_database, connection.alias)
    return Settings(url, **table, folder=Path(folder) if folder else None)


def _outbox_setting() -> Mapping[str, Any]:
    table = getattr(settings, "OUTBOX", {})
    if not isinstance(table, Mapping):
        raise SettingsError('OUTBOX is not a dict. Write it as {"destinations": {...}}.')
    return table
