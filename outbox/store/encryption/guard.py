"""Triggers that make the database refuse plain content, once a ledger is encrypted.

They stop enqueues through the SQL function, which can't encrypt, and writes by processes that
started before encryption was switched on. A ledger without encryption has no such triggers. An
attempt's outcome is never refused, since it would then be lost.
"""

from outbox.db.keyring import TEXT_MARK
from outbox.db.sql import BEGIN, Layout, Program, Sql
from outbox.store.admin import health
from outbox.store.delivery.sealing import PLAIN_FINGERPRINT_BYTES
from outbox.store.encryption import digests

_MESSAGE = (
    "This ledger is encrypted, so it takes no plain text. Give this process `encryption_keys` and "
    "restart it. The SQL function can not encrypt, so enqueue from Python"
)
_IS_PLAIN = {
    "effects": f"length(NEW.fingerprint) = {PLAIN_FINGERPRINT_BYTES}",
    "evidence": f"substr(NEW.result, 1, 1) <> '{TEXT_MARK}'",
    "signals": f"substr(NEW.value, 1, 1) <> '{TEXT_MARK}'",
}
_HAS_EFFECTS = Sql("SELECT 1 FROM {effects} LIMIT 1")


def is_installed(layout: Layout) -> Program[bool]:
    return not (yield from _unguarded(layout))


def install(layout: Layout) -> Program[None]:
    """Add the triggers. On PostgreSQL this waits up to 2 s for transactions that write effects."""
    if tables := (yield from _unguarded(layout)):
        yield BEGIN()
        statements = layout.dialect.module("statements.encryption")
        for text in statements.before_triggers(_MESSAGE):
            yield Sql(text)()
        for table in tables:
            yield Sql(statements.trigger(table, _IS_PLAIN[table], _MESSAGE))()
        # The digests' key is made now, not at first use, so that backups have it. A restore that
        # lost it would change the ids that are derived with it.
        yield from digests.add_secret()


def install_if_empty(layout: Layout) -> Program[None]:
    """Add the triggers if the ledger has no effects yet.

    A ledger with effects may have running processes that still lack the keys, and the triggers
    would make their enqueues fail.
    """
    if not (yield _HAS_EFFECTS()):
        yield from install(layout)


def _unguarded(layout: Layout) -> Program[list[str]]:
    """Return the tables that still lack the trigger which refuses plain content."""
    present = yield from health.objects()
    name = layout.dialect.module("statements.encryption").trigger_name
    return [table for table in _IS_PLAIN if name(layout.schema, table) not in present]
