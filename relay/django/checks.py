"""Django system checks of the OUTBOX setting. They need no database and no provider's secrets."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from django.core import checks
from django.db import connections

from outbox.config.handlers import HANDLER_SETTINGS
from outbox.config.parsing import check_names, import_object
from outbox.config.settings import DEFAULT_FILE, URL_VARIABLE, Settings
from outbox.db.adapters.django import is_in_memory, url_of
from outbox.db.urls import database_file, own_url
from outbox.errors import SettingsError
from relay.django import conf, test_databases

# The settings of a destination that name something to import.
_IMPORTED = ("call", "listing", "health", "lookup.call", *HANDLER_SETTINGS)
# These do so only for some types. In a user's own type, `endpoint` may well be a URL.
_IMPORTED_BY_TYPE = {
    "http": ("endpoint", "auth", "judge"),
    "standard-webhooks": ("endpoint", "auth", "judge"),
    "celery": ("app",),
    "kafka": ("sasl.token",),
    "python": ("not_applied", "rejected"),
}


def check_settings(**_: Any) -> list[Any]:
    from relay.destinations import check_spelling
    from relay.engine.settings import RelaySettings

    try:
        settings = conf.load()
        check_names(RelaySettings, settings.relay, "relay")
        check_spelling(settings)
    except SettingsError as error:
        return [checks.Error(str(error), obj="OUTBOX", id="outbox.E001")]
    return [*_check_imports(settings), *_check_database(), *_check_ignored(settings)]


def check_deployment(**_: Any) -> list[Any]:
    """Warn, in `check --deploy`, if SQLite's transaction mode would clash with the relay."""
    try:
        connection = connections[conf.alias()]
        file = database_file(own_url(url_of(connection)))
    except SettingsError:
        return []
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or "DEFERRED"
    if file is None or mode.upper() != "DEFERRED":
        return []
    problem = (
        'On SQLite, an atomic block that reads and then writes fails with "database is locked" '
        "if the relay writes in between."
    )
    hint = 'Add "OPTIONS": {"transaction_mode": "IMMEDIATE"} to the database in DATABASES.'
    return [checks.Warning(problem, hint, id="outbox.W002")]


def _check_imports(settings: Settings) -> Iterator[Any]:
    named: list[tuple[str, object]] = [("imports", module) for module in settings.imports]
    for destination, table in settings.destinations.items():
        for path in (*_IMPORTED, *_IMPORTED_BY_TYPE.get(str(table.get("type")), ())):
            named += [(f"destinations.{destination}.{path}", v) for v in _values_at(table, path)]
    settings.extend_import_path()
    for where, name in named:
        try:
            if isinstance(name, str) and "${" not in name:
                import_object(name)
        except ValueError as error:
            yield checks.Error(f"{where}: {error}.", obj="OUTBOX", id="outbox.E002")


def _values_at(table: object, path: str) -> Sequence[object]:
    """Return the setting at a dotted path such as "sasl.token", or its items if it is a list."""
    value = table
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, list | tuple) else [value]


def _check_database() -> Iterator[Any]:
    if is_in_memory(connections[conf.alias()]) and not test_databases.is_testing():
        problem = "The database is in memory, so effects would be lost and no relay could see them."
        hint = "Outside tests, give it a file's NAME in DATABASES."
        yield checks.Warning(problem, hint, id="outbox.W003")


def _check_ignored(settings: Settings) -> Iterator[Any]:
    """Warn of an outbox.toml or a database URL variable, which a Django project does not read."""
    if (file := (settings.folder or Path()) / DEFAULT_FILE).exists():
        hint = "Move its settings to OUTBOX in settings.py, and delete it."
        yield checks.Warning(f"{file} is not read.", hint, id="outbox.W001")
    if os.environ.get(URL_VARIABLE):
        hint = "The database comes from DATABASES. Unset the variable."
        yield checks.Warning(f"{URL_VARIABLE} is not read.", hint, id="outbox.W001")
