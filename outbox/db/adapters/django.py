"""Django's connections, known without importing Django."""

import sys
from typing import Any, Protocol

from outbox.errors import NoTransaction


class DjangoConnection(Protocol):
    in_atomic_block: bool


def django_connection(tx: Any) -> Any:
    """This thread's own connection if `tx` is Django's, or `django.db.connection`. Else None."""
    base = sys.modules.get("django.db.backends.base.base")
    if base is not None and isinstance(tx, base.BaseDatabaseWrapper):
        return tx
    db = sys.modules.get("django.db")
    return db.connections[db.DEFAULT_DB_ALIAS] if db is not None and tx is db.connection else None


def driver_connections() -> list[Any]:
    """Those that Django has open for this thread."""
    db = sys.modules.get("django.db")
    if db is None or not sys.modules["django.conf"].settings.configured:
        return []
    return [each.connection for each in db.connections.all(initialized_only=True)]


def require_atomic(connection: Any) -> None:
    connection.validate_thread_sharing()
    if not connection.in_atomic_block:
        raise NoTransaction(
            "This Django connection is not in an atomic block, so the write could outlive a "
            "failure of the work that it belongs to. Put both inside "
            f"`with transaction.atomic(using={connection.alias!r}):`."
        )
    connection.validate_no_broken_transaction()


def awaits_commit(connection: Any, hook: object) -> bool:
    """Django drops an `on_commit` hook when its transaction ends or its savepoint rolls back."""
    return any(waiting is hook for _, waiting, _ in reversed(connection.run_on_commit))
