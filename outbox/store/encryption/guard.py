"""Triggers that make the database refuse plain content, once a ledger is encrypted.

They stop the SQL function, and processes that were started before encryption was switched on. A
ledger without encryption has none. Outcomes are never refused, since that would lose them.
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
        # It is made this early so that a restore can't lose it, which would change some ids.
        yield from digests.add_secret()


def install_if_empty(layout: Layout) -> Program[None]:
    """Guard a new ledger. One with effects may have running processes that lack the keys still."""
    if not (yield _HAS_EFFECTS()):
        yield from install(layout)


def _unguarded(layout: Layout) -> Program[list[str]]:
    present = yield from health.objects()
    name = layout.dialect.module("statements.encryption").trigger_name
    return [table for table in _IS_PLAIN if name(layout.schema, table) not in present]
