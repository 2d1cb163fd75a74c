"""Reading the application's own PostgreSQL tables, as sources."""

import re
from typing import Any, NamedTuple

from sqlalchemy import Connection, column, func, literal_column, select, table

from outbox.db.database import Database
from outbox.db.sql import Program, Sql
from outbox.errors import SettingsError

_IDENTIFIER = r'(?:[\w$]+|"(?:[^"\0]|"")+")'
_TABLE_NAME = re.compile(rf"(?:{_IDENTIFIER}\.)?{_IDENTIFIER}")

# TRUNCATE ... RESTART IDENTITY gives a sequence a new file. VACUUM FULL does not.
_TABLE = Sql("""
    SELECT t.oid, n.nspname, t.relname, concat_ws('.',
        (SELECT system_identifier FROM pg_control_system()),
        (SELECT oid FROM pg_database WHERE datname = current_database()), t.oid,
        (SELECT string_agg(CAST(s.relfilenode AS text), '.' ORDER BY s.oid)
            FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
            WHERE d.classid = CAST('pg_class' AS regclass) AND d.refobjid = t.oid))
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
    WHERE t.oid = to_regclass(:name) AND t.relkind IN ('r', 'p')
""")
_SEQUENCE = Sql("""
    SELECT s.seqrelid, s.seqcache = 1 AND s.seqincrement > 0 AND NOT s.seqcycle,
        s.seqmin, pg_is_in_recovery(),
        CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT,USAGE')
            THEN pg_sequence_last_value(s.seqrelid) END
    FROM pg_attribute a JOIN pg_sequence s ON s.seqrelid
        = to_regclass(pg_get_serial_sequence(CAST(CAST(a.attrelid AS regclass) AS text), a.attname))
    WHERE a.attrelid = CAST(:oid AS oid) AND a.attname = :column AND NOT a.attisdropped
""")
# nextval() holds this lock until its transaction is over, and visible if it committed.
_WRITERS = Sql("""
    SELECT virtualtransaction, pid IS NULL FROM pg_locks
    WHERE relation = CAST(:oid AS oid) AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")


class SourceTable(NamedTuple):
    oid: int
    schema: str
    name: str
    identity: str


class IdSequence(NamedTuple):
    oid: int
    hands_out_in_order: bool
    lowest: int
    on_replica: bool
    last_value: int | None  # None if it is unused, or this role may not see it


def open_source(source: Any) -> Database:
    database = Database(source, "public")
    if not database.layout.postgresql:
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
    """The open transactions that have drawn an id, and for each whether it is prepared."""
    return dict((yield _WRITERS(oid=str(sequence.oid))))


def highest_id(connection: Connection, of: SourceTable, id_column: str, default: int) -> int:
    id: Any = column(id_column)
    query = select(func.max(id)).select_from(table(of.name, id, schema=of.schema))
    highest: int | None = connection.scalar(query)
    return default if highest is None else highest


def page(
    connection: Connection, of: SourceTable, id_column: str, after: int, limit: int
) -> list[dict[str, Any]]:
    id: Any = column(id_column)
    rows: Any = select(literal_column("*")).select_from(table(of.name, id, schema=of.schema))
    query = rows.where(id > literal_column(f"{after:d}")).order_by(id).limit(limit)
    return [dict(row) for row in connection.execute(query).mappings()]
