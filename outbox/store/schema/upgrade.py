"""Creates and upgrades the tables, and checks that their version and namespace fit this code."""

import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from outbox.common.redaction import brief
from outbox.db.adapters import alembic
from outbox.db.database import Database, run_on
from outbox.db.dialects import Capability
from outbox.db.dialects.postgresql.encodings import require_utf8
from outbox.db.failures import sqlstate
from outbox.db.sql import BEGIN, COMMIT, Layout, Program, Sql, Step
from outbox.errors import NamespaceMismatch, SchemaError
from outbox.store.schema.ahead import build_ahead

VERSION = "0004"

log = logging.getLogger("outbox.migrate")

_OLDER = [f"{number:04}" for number in range(1, int(VERSION))]
_LOCK_ATTEMPTS = 15
_PAUSE = 2.0  # seconds between attempts, for the writers that were waiting behind us
_LOCK_FAILURES = ("55P03", "40P01")  # a lock's timeout, and a deadlock
_MIGRATIONS = Path(__file__).parents[1] / "migrations"
_HAS_VERSION = Sql("{upgrade.has_version_table}")
_VERSION = Sql("SELECT version_num FROM {version}")
_NAMESPACE = Sql("SELECT namespace FROM {installation}")
_SET_UP = Sql("{upgrade.set_up}")
_LOCK = Sql("{upgrade.lock}", Capability.CONCURRENT_WRITERS)
_LIMIT_WAITS = Sql("{upgrade.limit_waits}", Capability.CONCURRENT_WRITERS)
_LOCK_BUSY_TABLES = Sql("{upgrade.lock_busy_tables}", Capability.CONCURRENT_WRITERS)
_HAS_SCHEMA = Sql("{upgrade.has_schema}", Capability.SCHEMAS)
_CREATE_SCHEMA = Sql('CREATE SCHEMA "{schema}"', Capability.SCHEMAS)
_DROP_SCHEMA = Sql('DROP SCHEMA IF EXISTS "{schema}" CASCADE', Capability.SCHEMAS)
_RESET_PRUNE_MARK = Sql("UPDATE {prune_mark} SET seq = 0, created_at = 0")


def random_namespace(prefix: str = "outbox") -> str:
    return f"{prefix}-{token_hex(4)}"


def check(database: Database, namespace: str | None) -> str:
    """Return the stored namespace. Raises unless the tables' version and namespace are right."""
    version = None if database.is_missing_file else database.run(_read_version())
    if version is None:
        raise SchemaError(
            f"{database} has no outbox tables. Run `outbox migrate`, or call box.migrate()."
        )
    _refuse_newer(database, version)
    if version != VERSION:
        raise SchemaError(
            f"{database} has schema version {version}, and this code needs {VERSION}. "
            f"Run `outbox migrate`. `outbox migrate --sql --from {version}` prints its statements."
        )
    return database.run(_check_namespace(database, namespace))


def migrate(database: Database, namespace: str | None, suggest: Callable[[], str | None]) -> bool:
    """Bring the tables to `VERSION`. Returns whether there was anything to do.

    New tables get `namespace` if it is given, else what `suggest` returns, else a random name.
    """
    if database.run(_read_version()) == VERSION:
        check(database, namespace)
        return False
    database.run(_only(_SET_UP()))
    for _ in range(_LOCK_ATTEMPTS):
        with database.connect() as connection:
            try:
                _prepare_upgrade(connection, database, namespace)
                return _migrate_on(connection, database, namespace, suggest)
            except DBAPIError as error:
                if sqlstate(error.orig or error) not in _LOCK_FAILURES:
                    raise
                run_on(connection, database.layout, _only(Sql("ROLLBACK")()))
        log.info("Another transaction is using the tables. Nothing has changed; trying again.")
        time.sleep(_PAUSE)
    raise SchemaError(
        f"{database} was not upgraded, because a transaction has kept its outbox tables locked. "
        "End it (pg_stat_activity shows it, and it may be a backup), and migrate again."
    )


def _prepare_upgrade(connection: Connection, database: Database, namespace: str | None) -> None:
    """Add an upgrade's columns and indexes to large PostgreSQL tables, before its transaction.

    Inside the transaction, writers would have to wait while the indexes are built.
    """
    layout = database.layout
    version = run_on(connection, layout, _read_version())
    if version in _OLDER and layout.supports(Capability.CONCURRENT_WRITERS):
        stored = run_on(connection, layout, _check_namespace(database, namespace))
        build_ahead(connection, layout, migration_sql(layout, stored, version))


def _migrate_on(
    connection: Connection,
    database: Database,
    namespace: str | None,
    suggest: Callable[[], str | None],
) -> bool:
    """Migrate in one transaction, so that a process which is killed leaves the tables unchanged.

    Returns whether the version changed.
    """
    layout = database.layout
    version = run_on(connection, layout, _begin_migration(layout))
    if version is not None:
        _refuse_newer(database, version)
    is_upgrade = version not in (None, VERSION)
    if is_upgrade and layout.supports(Capability.CONCURRENT_WRITERS):
        run_on(connection, layout, _only(_LIMIT_WAITS()))
        run_on(connection, layout, _only(_LOCK_BUSY_TABLES()))
    _upgrade(layout, namespace or suggest(), VERSION, connection=connection, is_upgrade=is_upgrade)
    run_on(connection, layout, _check_namespace(database, namespace))
    run_on(connection, layout, _only(COMMIT()))
    return version != VERSION


def migration_sql(layout: Layout, namespace: str | None, from_version: str | None = None) -> str:
    """Return a script that creates or upgrades the tables. This needs no connection."""
    if from_version not in (None, *_OLDER):
        raise SchemaError(
            f"There is no upgrade from {brief(from_version)} to {VERSION}, only from "
            f"{', '.join(_OLDER)}. The table {layout.table('version')} has the database's version."
        )
    script = _upgrade(layout, namespace, f"{from_version}:{VERSION}" if from_version else VERSION)
    opening = "BEGIN;" if from_version else Sql("{upgrade.script_start}").expand(layout)
    if from_version and layout.supports(Capability.CONCURRENT_WRITERS):
        opening += f"\n\n{_LOCK_BUSY_TABLES.expand(layout)};"
    return f"{opening}\n\n{script}COMMIT;"


def table_names() -> list[str]:
    """Return the names of all our tables, without schema or prefix, from the migrations' SQL."""
    scripts = "".join(file.read_text() for file in _MIGRATIONS.rglob("*.sql"))
    return [*re.findall(r"CREATE TABLE \{(\w+)\}", scripts), "backlog", "version"]


def empty_tables() -> Program[None]:
    """Delete all data but the version and the namespace, for tests.

    `queue` is skipped, because it exists only to raise an error in older releases.
    """
    yield BEGIN()
    for name in sorted({*table_names()} - {"version", "installation", "prune_mark", "queue"}):
        yield Sql(f"DELETE FROM {{{name}}}")()
    yield _RESET_PRUNE_MARK()


def drop_schema(database: Database) -> None:
    """Remove a throw-away PostgreSQL schema and all that is in it."""
    database.run(_only(_DROP_SCHEMA()))


def _upgrade(layout: Layout, namespace: str | None, revisions: str, **more: object) -> str:
    """Run Alembic's upgrade to `revisions`. With no `connection` in `more`, return its SQL."""
    attributes = {"layout": layout, "namespace": namespace or random_namespace(), **more}
    return alembic.upgrade(_MIGRATIONS, revisions, attributes)


def _only(step: Step) -> Program[None]:
    """Return a program that runs this one statement."""
    yield step


def _begin_migration(layout: Layout) -> Program[str | None]:
    """Begin a transaction that keeps other migrations out, and return the tables' version.

    The PostgreSQL schema is created if it is missing. The version is None if there are no tables.
    """
    yield BEGIN()
    if layout.supports(Capability.CONCURRENT_WRITERS):
        yield _LOCK()
    if layout.supports(Capability.SCHEMAS):
        # IF NOT EXISTS would need the right to create schemas even where this one exists.
        if not (yield _HAS_SCHEMA()):
            yield _CREATE_SCHEMA()
        if not (yield _HAS_VERSION()):
            yield from require_utf8()
    return (yield from _read_version())


def _read_version() -> Program[str | None]:
    rows = (yield _VERSION()) if (yield _HAS_VERSION()) else ()
    return rows[0][0] if rows else None


def _refuse_newer(database: Database, version: str) -> None:
    if not (version.isdecimal() and int(version) <= int(VERSION)):
        raise SchemaError(
            f"{database} has schema version {version}, which is newer than {VERSION}, the latest "
            "that this code knows. Upgrade onceward."
        )


def _check_namespace(database: Database, required: str | None) -> Program[str]:
    """Return the stored namespace. Raises NamespaceMismatch if `required` is another one."""
    [(stored,)] = yield _NAMESPACE()
    if required is not None and required != stored:
        raise NamespaceMismatch(
            f"The settings have the namespace {required!r}, but {database} was created with "
            f"{stored!r}. Every idempotency key derives from it, so it can't change. "
            f'Set namespace = "{stored}", or check that this is the right database. '
            "A copy gets its own namespace from `outbox detach`."
        )
    return str(stored)
