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
# Only where all of these are found is there an outbox, whatever its schema is called.
_TELLTALES = ("installation", "effects", "standings", "version")


def setup(plugin: "Plugin") -> None:
    from alembic.util import DispatchPriority

    plugin.add_autogenerate_comparator(_spare, "autogenerate", priority=DispatchPriority.LAST)


def _spare(context: "AutogenContext", changes: "UpgradeOps") -> "PriorityDispatchResult":
    from alembic.util import PriorityDispatchResult

    places = [(getattr(op, "schema", None), getattr(op, "table_name", "")) for op in changes.ops]
    ours = {schema: _our_tables(context, schema) for schema in dict(places)}
    changes.ops[:] = [
        op
        for op, (schema, table) in zip(changes.ops, places, strict=True)
        if table not in ours[schema]
    ]
    if len(changes.ops) < len(places):  # Alembic has logged them as removed
        _log.info("Onceward's tables and indexes are not removed: the revision leaves them alone.")
    return PriorityDispatchResult.CONTINUE


def _our_tables(context: "AutogenContext", schema: str | None) -> set[str]:
    """By their exact names: the application may well have an `outbox_messages` of its own."""
    assert context.connection is not None
    found = set(inspect(context.connection).get_table_names(schema))
    prefixes = [name.removesuffix(_TELLTALES[0]) for name in found if name.endswith(_TELLTALES[0])]
    return {
        prefix + name
        for prefix in prefixes
        if all(prefix + telltale in found for telltale in _TELLTALES)
        for name in table_names()
    }
