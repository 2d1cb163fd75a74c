"""Builds an upgrade's indexes on large PostgreSQL tables before the upgrade's transaction begins.

Building an index reads the whole table, and inside that transaction every writer would wait for it.
So statements that add a column or an index to a large table run here first. They are recognised by
their IF NOT EXISTS, which the dialect's `migrations.adapted` adds for tables that grow with
history. That clause also makes them do nothing when the transaction runs them again.

Such a statement must therefore work on every older version of the tables, and older releases must
be able to ignore the new column or index.
"""

import logging
import re
import time

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from outbox.db.database import run_on
from outbox.db.dialects import Capability
from outbox.db.failures import sqlstate
from outbox.db.sql import BEGIN, COMMIT, Layout, Program, Sql

log = logging.getLogger("outbox.migrate")

# A smaller table is read in a moment, and a build ahead could wait far longer for a transaction.
_LARGE = 32 * 2**20  # bytes
_POLL = 0.5  # seconds
_CUT_SHORT = ("57014", "55P03", "40P01")  # a statement's timeout, a lock's timeout, and a deadlock
_COLUMN = re.compile(r"(ALTER TABLE (\S+) ADD COLUMN IF NOT EXISTS (\w+)[^;]*)")
_INDEX = re.compile(r"CREATE INDEX IF NOT EXISTS (\w+) ON (\S+) ([^;]*)")
_SIZE = Sql("{upgrade.table_size}", Capability.CONCURRENT_WRITERS)
_INDEX_IS_VALID = Sql("{upgrade.index_is_valid}", Capability.CONCURRENT_WRITERS)
_HAS_COLUMN = Sql("{upgrade.has_column}", Capability.CONCURRENT_WRITERS)
_IS_BUILDING = Sql("{upgrade.is_building_index}", Capability.CONCURRENT_WRITERS)
_LIMIT_WAITS = Sql("{upgrade.limit_waits}", Capability.CONCURRENT_WRITERS)


def build_ahead(connection: Connection, layout: Layout, script: str) -> None:
    """Add the columns and indexes in an upgrade's SQL `script` to large tables, before it runs."""
    for statement, table, column in _COLUMN.findall(script):
        if run_on(connection, layout, _is_large(table)):
            run_on(connection, layout, _add_column(statement, table, column))
    for index, table, definition in _INDEX.findall(script):
        try:
            if run_on(connection, layout, _is_large(table)):
                run_on(connection, layout, _build_index(index, table, definition))
        except DBAPIError as error:
            if sqlstate(error.orig or error) not in _CUT_SHORT:
                raise
            log.warning("The build of %s was cut short, so writers will wait for it.", index)


def _is_large(table: str) -> Program[bool]:
    [(size,)] = yield _SIZE(table=table)
    return bool(size >= _LARGE)


def _add_column(statement: str, table: str, column: str) -> Program[None]:
    """Add a column in a transaction of its own, so that the table is locked only for a moment."""
    if not (yield _HAS_COLUMN(table=table, column=column)):
        yield BEGIN()
        yield _LIMIT_WAITS()
        yield Sql(statement)()
        yield COMMIT()


def _build_index(index: str, table: str, definition: str) -> Program[None]:
    """Build an index without blocking writers. Keep a valid one, and replace an invalid one."""
    # Poll until any other index build on the table has ended, such as a second replica's or a
    # killed process's. Waiting for that build's lock would deadlock, because a concurrent build
    # itself waits for every older statement.
    while (yield _IS_BUILDING(table=table)):
        time.sleep(_POLL)
    found = yield _INDEX_IS_VALID(index=index)
    if found and found[0][0]:
        return
    log.info("Building the index %s. This waits for open transactions, but no writer waits.", index)
    if found:
        yield Sql(f'DROP INDEX CONCURRENTLY IF EXISTS "{{schema}}".{index}')()
    yield Sql(f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {index} ON {table} {definition}")()
