"""An Alembic plugin that keeps the application's `--autogenerate` from dropping our tables."""

import logging
from typing import TYPE_CHECKING

from sqlalchemy import inspect

from outbox.store.schema.upgrade import table_names

if TYPE_CHECKING:
    from alembic.autogenerate.api import AutogenContext
    from alembic.operations.ops import UpgradeOps
    from alembic.runtime.plugins import Plugin
    from alembic.util import PriorityDispatchResult

_log = logging.getLogger("alembic.autogenerate.onceward")
# A schema or a prefix that has all of these tables is an outbox, whatever it is called.
_MARKER_TABLES = ("installation", "effects", "standings", "version")


def setup(plugin: "Plugin") -> None:
    """Register the plugin. Alembic calls this through the package's entry point."""
    from alembic.util import DispatchPriority

    plugin.add_autogenerate_comparator(_omit_ours, "autogenerate", priority=DispatchPriority.LAST)


def _omit_ours(context: "AutogenContext", changes: "UpgradeOps") -> "PriorityDispatchResult":
    """Remove the operations on our tables from the migration that Alembic is generating."""
    from alembic.util import PriorityDispatchResult

    targets = [(getattr(op, "schema", None), getattr(op, "table_name", "")) for op in changes.ops]
    ours = {schema: _our_tables(context, schema) for schema in dict(targets)}
    changes.ops[:] = [
        op
        for op, (schema, table) in zip(changes.ops, targets, strict=True)
        if table not in ours[schema]
    ]
    if len(changes.ops) < len(targets):  # Alembic has logged them as removed
        _log.info("Onceward's tables and indexes are not removed: the revision leaves them alone.")
    return PriorityDispatchResult.CONTINUE


def _our_tables(context: "AutogenContext", schema: str | None) -> set[str]:
    """Return the names that our tables have in this schema, if an outbox is installed there.

    Matching by prefix would be wrong, since the application may have its own `outbox_messages`.
    """
    assert context.connection is not None
    found = set(inspect(context.connection).get_table_names(schema))
    prefixes = {name.removesuffix("installation") for name in found}
    return {
        prefix + name
        for prefix in prefixes
        if all(prefix + marker in found for marker in _MARKER_TABLES)
        for name in table_names()
    }
