"""Alembic's entry point. `outbox.store.schema.upgrade` owns the connection and its transaction."""

from alembic import context

attributes = context.config.attributes
layout = attributes["layout"]
context.configure(
    connection=attributes.get("connection"),
    dialect_name="postgresql" if layout.postgresql else "sqlite",
    dialect_opts={"paramstyle": "named"},  # else printed SQL has each % doubled
    version_table="version" if layout.postgresql else layout.table("version"),
    version_table_schema=layout.schema if layout.postgresql else None,
)
context.run_migrations()
