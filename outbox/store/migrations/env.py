"""Alembic's entry point. `outbox.store.schema.upgrade` owns the connection and its transaction."""

from alembic import context

from outbox.db.dialects import Capability
from outbox.db.sql import Layout


class _LayoutForFirstMigration(Layout):
    """A `Layout` with the attribute `postgresql`, which the frozen migration 0001 still reads."""

    @property
    def postgresql(self) -> bool:
        return self.dialect.name == "postgresql"


attributes = context.config.attributes
layout = attributes["layout"]
attributes["layout"] = _LayoutForFirstMigration(layout.dialect, layout.schema)
has_schemas = layout.supports(Capability.SCHEMAS)
context.configure(
    connection=attributes.get("connection"),
    dialect_name=layout.dialect.name,
    dialect_opts={"paramstyle": "named"},  # else printed SQL has each % doubled
    version_table="version" if has_schemas else layout.table("version"),
    version_table_schema=layout.schema if has_schemas else None,
)
context.run_migrations()
