"""What SQLite adds to the SQL files of a migration. See `outbox.store.migrations.scripts`."""

from outbox.db.sql import Layout

# SQLite's SQL for the column types and table options that migration files name.
WORDS = {
    "serial": "integer PRIMARY KEY",
    "uuid": "text",
    "bytes": "blob",
    "name": "text",
    "churning": "WITHOUT ROWID",
}


def adapted(statement: str) -> str:
    return statement


def grants(layout: Layout, tables: list[str]) -> list[str]:
    return []  # SQLite has no roles
