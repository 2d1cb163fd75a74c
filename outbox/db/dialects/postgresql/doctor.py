"""The checks of `outbox doctor` that are particular to PostgreSQL. None needs a superuser."""

from collections.abc import Iterator

from outbox.common.durations import describe_duration
from outbox.db.sql import Program, Rows, Sql

_MANY_TRANSACTIONS = 100_000  # counts as old when our role may not see a transaction's age
_SETTINGS = "SELECT name, setting FROM pg_settings"
# Only standbys matter here. Unlike a logical subscriber's, their connections have no database.
_REPLICAS = """SELECT coalesce(nullif(r.application_name, ''), 'pid ' || r.pid), r.sync_state
    FROM pg_stat_replication r JOIN pg_stat_activity a ON a.pid = r.pid WHERE a.datid IS NULL
    UNION ALL SELECT 'slot ' || slot_name, 'away' FROM pg_replication_slots
    WHERE slot_type = 'physical' AND NOT active"""
_VACUUM_BLOCKERS = """SELECT 'process ' || pid || coalesce(' of ' || usename, ''),
        date_part('epoch', now() - xact_start), greatest(age(backend_xmin), age(backend_xid))
    FROM pg_stat_activity WHERE pid <> pg_backend_pid()
        AND (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL)
        AND coalesce(datname = current_database(), true)
        AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL SELECT 'prepared transaction ' || gid, date_part('epoch', now() - prepared),
        age(transaction) FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL SELECT 'replication slot ' || slot_name, NULL, age(xmin)
    FROM pg_replication_slots WHERE xmin IS NOT NULL"""
_UNSAFE_SETTINGS = {
    ("transaction_read_only", "on", "problem"): (
        "The connection is read-only, as on a standby. Use the primary."
    ),
    ("fsync", "off", "problem"): (
        "fsync is off: a power cut can erase claims, and effects are sent again. Turn it on."
    ),
    ("full_page_writes", "off", "warning"): (
        "full_page_writes is off: a power cut can corrupt tables. Turn it on, unless the "
        "storage never writes part of a page."
    ),
    ("synchronous_commit", "off", "warning"): (
        "synchronous_commit is off. Claims override it, but a crash can undo the "
        "application's last commits with their effects, and put recorded outcomes in doubt."
    ),
}


def checks(old_after: float) -> Program[list[tuple[str, list[tuple[str, str]], str]]]:
    """Run PostgreSQL's health checks: on durability, on replicas and on what holds back vacuum.

    Returns each check's name, its (level, message) findings, and its message if all is well. A
    transaction counts as old after `old_after` seconds.
    """
    settings = dict((yield Sql(_SETTINGS)()))
    durability = [
        (level, message)
        for (name, value, level), message in _UNSAFE_SETTINGS.items()
        if settings[name] == value
    ]
    replicas = [("warning", text) for text in _replicas(settings, (yield Sql(_REPLICAS)()))]
    blockers = yield Sql(_VACUUM_BLOCKERS)()
    vacuum = [("warning", text) for text in _vacuum(settings, blockers, old_after)]
    return [
        ("durability", durability, "Commits survive a power cut."),
        ("replicas", replicas, "No asynchronous one is seen."),
        ("vacuum", vacuum, "Nothing holds it back."),
    ]


def _replicas(settings: dict[str, str], replicas: Rows) -> Iterator[str]:
    awaited = settings["synchronous_standby_names"] and settings["synchronous_commit"] != "local"
    if behind := [name for name, state in replicas if not awaited or state not in ("sync", None)]:
        yield (
            f"Commits need not wait for {', '.join(behind)}. After a failover to a replica that "
            "is behind, delivered effects are pending again. Relays notice the move and put them "
            "in doubt; only a synchronous replica avoids that."
        )
    elif any(state is None for _, state in replicas):
        yield "This role can't see which replicas are synchronous. Grant it pg_read_all_stats."


def _vacuum(settings: dict[str, str], blockers: Rows, old_after: float) -> Iterator[str]:
    if settings["autovacuum"] == "off":
        yield "autovacuum is off, so the queue's dead rows pile up. Turn it on."
    for holder, seconds, transactions in blockers:
        if transactions >= _MANY_TRANSACTIONS if seconds is None else seconds >= old_after:
            age = (
                f"{transactions:,} transactions" if seconds is None else describe_duration(seconds)
            )
            yield f"Held back for {age} by {holder}, so dead rows pile up. End it."
