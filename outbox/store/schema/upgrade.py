"""Creating, upgrading and checking the tables."""

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from outbox.common.redaction import brief
from outbox.db.database import Database, run_on
from outbox.db.encodings import require_utf8
from outbox.db.sql import BEGIN, COMMIT, Layout, Program, Sql, Step
from outbox.errors import NamespaceMismatch, SchemaError

if TYPE_CHECKING:
    from alembic.config import Config

VERSION = "0002"

_MIGRATIONS = Path(__file__).parents[1] / "migrations"
_HAS_VERSION = Sql(
    postgresql="""SELECT 1 FROM pg_catalog.pg_tables
        WHERE schemaname = '{schema}' AND tablename = 'version'""",
    sqlite="SELECT 1 FROM sqlite_master WHERE name = '{version}'",
)
_VERSION = Sql("SELECT version_num FROM {version}")
_NAMESPACE = Sql("SELECT namespace FROM {installation}")
_ONE_AT_A_TIME = Sql("SELECT pg_advisory_xact_lock(hashtextextended('{schema} migration', 0))")
_HAS_SCHEMA = Sql("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = '{schema}'")
_CREATE_SCHEMA = Sql('CREATE SCHEMA "{schema}"')
_DROP_SCHEMA = Sql('DROP SCHEMA IF EXISTS "{schema}" CASCADE')
_WAL = Sql("PRAGMA journal_mode = WAL")
_RESET_PRUNE_MARK = Sql("UPDATE {prune_mark} SET seq = 0, created_at = 0")
_alembic_in_use = threading.Lock()


def random_namespace(prefix: str = "outbox") -> str:
    return f"{prefix}-{token_hex(4)}"


def check(database: Database, namespace: str | None) -> str:
    """Return the stored namespace, if this code can use the tables as they are."""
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

    With no `namespace` required, new tables get the suggested one, or else a random one.
    """
    layout = database.layout
    if database.run(_read_version()) == VERSION:
        check(database, namespace)
        return False
    from alembic import command

    if not layout.postgresql:
        database.run(_only(_WAL()))  # so that readers and the writer don't block each other
    with database.connect() as connection:
        version = run_on(connection, layout, _begin_migration(layout))
        if version is not None:
            _refuse_newer(database, version)
        config = _alembic_config(layout, namespace or suggest())
        config.attributes["connection"] = connection
        with _own_alembic_context():
            command.upgrade(config, VERSION)
        run_on(connection, layout, _check_namespace(database, namespace))
        run_on(connection, layout, _only(COMMIT()))
    return version != VERSION


def migration_sql(layout: Layout, namespace: str | None, from_version: str | None = None) -> str:
    """The statements that create the tables or upgrade them, for someone else to run.

    Needs no connection.
    """
    from alembic import command

    older = [f"{number:04}" for number in range(1, int(VERSION))]
    if from_version not in (None, *older):
        raise SchemaError(
            f"There is no upgrade from {brief(from_version)} to {VERSION}, only from "
            f"{', '.join(older)}. The table {layout.table('version')} has the database's version."
        )
    config = _alembic_config(layout, namespace)
    config.output_buffer = output = io.StringIO()
    with _own_alembic_context():
        revisions = f"{from_version}:{VERSION}" if from_version else VERSION
        command.upgrade(config, revisions, sql=True)
    if from_version:
        opening = "BEGIN;"
    elif layout.postgresql:
        opening = f'BEGIN;\n\nCREATE SCHEMA IF NOT EXISTS "{layout.schema}";'
    else:
        opening = "PRAGMA journal_mode = WAL;\n\nBEGIN;"
    return f"{opening}\n\n{output.getvalue()}COMMIT;"


def table_names() -> list[str]:
    scripts = "".join(file.read_text() for file in _MIGRATIONS.rglob("*.sql"))
    return [*re.findall(r"CREATE TABLE \{(\w+)\}", scripts), "version"]


def empty_tables() -> Program[None]:
    yield BEGIN()
    for name in sorted({*table_names()} - {"version", "installation", "prune_mark"}):
        yield Sql(f"DELETE FROM {{{name}}}")()
    yield _RESET_PRUNE_MARK()


def drop_schema(database: Database) -> None:
    """Remove a throw-away PostgreSQL schema and all that is in it."""
    database.run(_only(_DROP_SCHEMA()))


@contextmanager
def _own_alembic_context() -> Iterator[None]:
    """Alembic keeps its state in modules, and our caller may be a migration of the application."""
    from alembic import context, op

    with _alembic_in_use:
        theirs = {module: dict(vars(module)) for module in (context, op)}
        try:
            yield
        finally:
            for module, state in theirs.items():
                vars(module).update(state)


def _alembic_config(layout: Layout, namespace: str | None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"layout": layout, "namespace": namespace or random_namespace()})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config


def _only(step: Step) -> Program[None]:
    yield step


def _begin_migration(layout: Layout) -> Program[str | None]:
    yield BEGIN()
    if layout.postgresql:
        yield _ONE_AT_A_TIME()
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


def _check_namespace(database: Database, wanted: str | None) -> Program[str]:
    [(stored,)] = yield _NAMESPACE()
    if wanted is not None and wanted != stored:
        raise NamespaceMismatch(
            f"The settings have the namespace {wanted!r}, but {database} was created with "
            f"{stored!r}. Every idempotency key derives from it, so it can't change. "
            f'Set namespace = "{stored}", or check that this is the right database. '
            "A copy gets its own namespace from `outbox detach`."
        )
    return str(stored)
