"""Reads the database's own settings and state for health checks. No superuser is needed."""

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
# Only standbys matter here. Unlike a logical subscriber's, their connections have no database.
_REPLICAS = Sql("""
    SELECT coalesce(nullif(r.application_name, ''), 'pid ' || r.pid), r.sync_state
    FROM pg_stat_replication r JOIN pg_stat_activity a ON a.pid = r.pid WHERE a.datid IS NULL
    UNION ALL SELECT 'slot ' || slot_name, 'away' FROM pg_replication_slots
    WHERE slot_type = 'physical' AND NOT active
""")
_VACUUM_BLOCKERS = Sql("""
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
    seconds: float | None  # its age, or None if our role may not see that
    transactions: int  # how many transactions have begun since it did


def objects() -> Program[dict[str, bool]]:
    """Map the name of each usable table and index to whether its content survives a crash."""
    return {name: bool(logged) for name, logged in (yield _OBJECTS())}


def settings() -> Program[dict[str, str]]:
    """Read the PostgreSQL settings that affect durability and vacuum."""
    return dict((yield _SETTINGS()))


def replicas() -> Program[list[tuple[str, str | None]]]:
    """Read each standby's name and `sync_state`, which is None without pg_read_all_stats."""
    return [(name, state) for name, state in (yield _REPLICAS())]


def vacuum_blockers() -> Program[list[VacuumBlocker]]:
    return [VacuumBlocker(*row) for row in (yield _VACUUM_BLOCKERS())]


def is_standby() -> Program[bool]:
    [(in_recovery,)] = yield _IS_STANDBY()
    return bool(in_recovery)


def journal_mode() -> Program[str]:
    [(mode,)] = yield _JOURNAL()
    return str(mode)


def pinned_log_bytes() -> Program[int]:
    """Checkpoint SQLite's log without waiting, and return the bytes that readers keep in it."""
    [(_, written, moved)] = yield _CHECKPOINT()
    [(page_size,)] = yield _PAGE_SIZE()
    return int((written - moved) * page_size)
