"""Reads the application's own PostgreSQL tables and their id sequences, for `TableReader`."""

import re
from typing import Any, NamedTuple

from sqlalchemy import Connection, column, func, literal_column, select, table

from outbox.db.database import Database
from outbox.db.dialects import Capability
from outbox.db.sql import Program, Sql
from outbox.errors import SettingsError

_IDENTIFIER = r'(?:[\w$]+|"(?:[^"\0]|"")+")'
_TABLE_NAME = re.compile(rf"(?:{_IDENTIFIER}\.)?{_IDENTIFIER}")

_TABLE = Sql("{source_tables.table}", Capability.CONCURRENT_WRITERS)
_SEQUENCE = Sql("{source_tables.sequence}", Capability.CONCURRENT_WRITERS)
_WRITERS = Sql("{source_tables.writers}", Capability.CONCURRENT_WRITERS)


class SourceTable(NamedTuple):
    oid: int
    schema: str
    name: str
    identity: str  # changes if the table is recreated or its id sequence is replaced


class IdSequence(NamedTuple):
    """The PostgreSQL sequence from which a table's id column takes its values."""

    oid: int
    hands_out_in_order: bool
    lowest: int
    on_replica: bool
    last_value: int | None  # None if it is unused, or this role may not see it


def open_source(source: Any) -> Database:
    """Return the database that has the application's table. Raises unless it is PostgreSQL."""
    database = Database(source, "public")
    if not database.layout.supports(Capability.CONCURRENT_WRITERS):
        raise SettingsError(
            f"{database} is not PostgreSQL. SQLite commits rows in the order of their ids, so "
            "read `id > position` there, from an AUTOINCREMENT column."
        )
    return database


def find_table(name: str) -> Program[SourceTable]:
    found = (yield _TABLE(name=name)) if _TABLE_NAME.fullmatch(name) else ()
    for oid, schema, own_name, marks in found:
        return SourceTable(oid, schema, own_name, f"postgresql/{schema}.{own_name}@{marks}")
    raise SettingsError(
        f"There is no table {name!r:.200}. Write its name as in SQL, such as "
        "'public.orders' or '\"Orders\"'."
    )


def find_sequence(of: SourceTable, id_column: str) -> Program[IdSequence | None]:
    found = yield _SEQUENCE(oid=str(of.oid), column=id_column)
    return IdSequence(*found[0]) if found else None


def writers(sequence: IdSequence) -> Program[dict[str, bool]]:
    """Return the open transactions that have taken an id from the sequence.

    Each transaction's virtual id maps to whether it is prepared for a two-phase commit.
    """
    return dict((yield _WRITERS(oid=str(sequence.oid))))


def highest_id(connection: Connection, of: SourceTable, id_column: str, default: int) -> int:
    id: Any = column(id_column)
    query = select(func.max(id)).select_from(table(of.name, id, schema=of.schema))
    highest: int | None = connection.scalar(query)
    return default if highest is None else highest


def page(
    connection: Connection, of: SourceTable, id_column: str, after: int, limit: int
) -> list[dict[str, Any]]:
    """Read up to `limit` rows of the table whose id is above `after`, in order of id."""
    id: Any = column(id_column)
    rows: Any = select(literal_column("*")).select_from(table(of.name, id, schema=of.schema))
    query = rows.where(id > literal_column(f"{after:d}")).order_by(id).limit(limit)
    return [dict(row) for row in connection.execute(query).mappings()]
