"""What the database says about its own fitness. None of it needs a superuser."""

from typing import NamedTuple

from outbox.db.sql import Program, Sql

_OBJECTS = Sql(
    postgresql="""SELECT c.relname, c.relpersistence = 'p' FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_index i ON i.indexrelid = c.oid
        WHERE n.nspname = '{schema}' AND coalesce(i.indisvalid, true)""",
    sqlite="SELECT name, true FROM sqlite_master",
)
_SETTINGS = Sql("""SELECT name, setting FROM pg_settings WHERE name IN (
    'fsync', 'full_page_writes', 'synchronous_commit', 'synchronous_standby_names', 'autovacuum',
    'transaction_read_only'
)""")
# A subscriber's connection belongs to a database, and a standby's to none.
_REPLICAS = Sql("""
    SELECT coalesce(nullif(r.application_name, ''), 'pid ' || r.pid), r.sync_state
    FROM pg_stat_replication r JOIN pg_stat_activity a ON a.pid = r.pid WHERE a.datid IS NULL
    UNION ALL SELECT 'slot ' || slot_name, 'away' FROM pg_replication_slots
    WHERE slot_type = 'physical' AND NOT active
""")
_PINS = Sql("""
    SELECT 'process ' || pid || coalesce(' of ' || usename, ''),
        date_part('epoch', now() - xact_start), greatest(age(backend_xmin), age(backend_xid))
    FROM pg_stat_activity WHERE pid <> pg_backend_pid()
        AND (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL)
        AND coalesce(datname = current_database(), true)
        AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL SELECT 'prepared transaction ' || gid, date_part('epoch', now() - prepared),
        age(transaction) FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL SELECT 'replication slot ' || slot_name, NULL, age(xmin)
    FROM pg_replication_slots WHERE xmin IS NOT NULL
""")
_IS_STANDBY = Sql(postgresql="SELECT pg_is_in_recovery()", sqlite="SELECT false")
_JOURNAL = Sql("PRAGMA journal_mode")
_CHECKPOINT = Sql("PRAGMA wal_checkpoint(PASSIVE)")
_PAGE_SIZE = Sql("PRAGMA page_size")


class VacuumBlocker(NamedTuple):
    """Something that keeps vacuum from removing dead rows."""

    holder: str
    seconds: float | None  # hidden for other roles' sessions
    transactions: int  # begun since


def objects() -> Program[dict[str, bool]]:
    """The usable tables and indexes, and whether each survives a crash."""
    return {name: bool(logged) for name, logged in (yield _OBJECTS())}


def settings() -> Program[dict[str, str]]:
    return dict((yield _SETTINGS()))


def replicas() -> Program[list[tuple[str, str | None]]]:
    """Names with their `sync_state`, which is hidden from a role without pg_read_all_stats."""
    return [(name, state) for name, state in (yield _REPLICAS())]


def pins() -> Program[list[VacuumBlocker]]:
    return [VacuumBlocker(*row) for row in (yield _PINS())]


def is_standby() -> Program[bool]:
    [(in_recovery,)] = yield _IS_STANDBY()
    return bool(in_recovery)


def journal_mode() -> Program[str]:
    [(mode,)] = yield _JOURNAL()
    return str(mode)


def pinned_log_bytes() -> Program[int]:
    """How much of SQLite's log a checkpoint, which waits for nobody, has to leave."""
    [(_, written, moved)] = yield _CHECKPOINT()
    [(page_size,)] = yield _PAGE_SIZE()
    return int((written - moved) * page_size)
