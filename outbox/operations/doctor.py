"""`outbox doctor`: checks the database settings, schema and relays that delivery depends on."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from outbox.common.durations import describe_duration
from outbox.errors import SchemaError
from outbox.ledger import Ledger
from outbox.operations.explanations import describe_pause, describe_restore, describe_unserved
from outbox.operations.status import Status
from outbox.store.admin import health
from outbox.store.schema import upgrade

OLD_TRANSACTION = 300.0
_MANY_TRANSACTIONS = 100_000  # counts as old when we may not see a transaction's age
_PINNED_LOG = 16 * 2**20  # four times the size at which SQLite checkpoints
_CREATED = re.compile(r'CREATE (?:UNIQUE )?(?:TABLE|INDEX|TRIGGER) (?:"?\w+"?\.)?(\w+)')


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


class Check(Struct, frozen=True):
    name: str
    level: Level
    message: str


_Findings = Iterator[tuple[Level, str]]


def examine(
    ledger: Ledger,
    old_after: float,
    read_status: Callable[[], Status],
    advise: Callable[[str], Mapping[str, str]],
) -> list[Check]:
    """Run every check. A transaction that is open for `old_after` seconds gets a warning."""
    try:
        ledger.check()
    except SchemaError as error:
        return [Check("schema", Level.PROBLEM, str(error))]
    checks = _named("schema", _schema(ledger), f"Version {upgrade.VERSION}, complete.")
    is_sound = checks[0].level is Level.OK
    if ledger.layout.postgresql:
        settings = ledger.run(health.settings())
        checks += _named("durability", _durability(settings), "Commits survive a power cut.")
        checks += _named("replicas", _replicas(ledger, settings), "No asynchronous one is seen.")
        checks += _named("vacuum", _vacuum(ledger, settings, old_after), "Nothing holds it back.")
    else:
        checks += _named("durability", _journal(ledger), "WAL mode; claims are synced to disk.")
        checks += _named("checkpoints", _checkpoints(ledger), "No reader holds them back.")
    if not is_sound:
        return checks  # the other checks would fail on a missing table
    status = read_status()
    checks += _named("restores", _restores(status), "None is open.")
    advice = ((Level.WARNING, a) for name in status.destinations for a in advise(name).values())
    checks += _named("exceptions", advice, "None keeps leaving a Python destination in doubt.")
    return checks + _named("relays", _relays(status), "Every destination is served.")


def _named(name: str, findings: _Findings, otherwise: str) -> list[Check]:
    """Make a check of each finding. With no findings, make one OK check that says `otherwise`."""
    return [Check(name, *finding) for finding in findings] or [Check(name, Level.OK, otherwise)]


def _schema(ledger: Ledger) -> _Findings:
    present = ledger.run(health.objects())
    expected = _CREATED.findall(upgrade.migration_sql(ledger.layout, "any"))
    if missing := [name for name in expected if name not in present]:
        yield (
            Level.PROBLEM,
            f"Missing or invalid: {', '.join(missing)}. `outbox migrate --sql` has the statements.",
        )
    if unlogged := [name for name in expected if present.get(name) is False]:
        yield (
            Level.PROBLEM,
            f"A crash would empty {', '.join(unlogged)}. Run ALTER TABLE ... SET LOGGED.",
        )


def _durability(settings: dict[str, str]) -> _Findings:
    if settings["transaction_read_only"] == "on":
        yield Level.PROBLEM, "The connection is read-only, as on a standby. Use the primary."
    if settings["fsync"] == "off":
        yield (
            Level.PROBLEM,
            "fsync is off: a power cut can erase claims, and effects are sent again. Turn it on.",
        )
    if settings["full_page_writes"] == "off":
        yield (
            Level.WARNING,
            "full_page_writes is off: a power cut can corrupt tables. Turn it on, unless the "
            "storage never writes part of a page.",
        )
    if settings["synchronous_commit"] == "off":
        yield (
            Level.WARNING,
            "synchronous_commit is off. Claims override it, but a crash can undo the "
            "application's last commits with their effects, and put recorded outcomes in doubt.",
        )


def _replicas(ledger: Ledger, settings: dict[str, str]) -> _Findings:
    awaited = settings["synchronous_standby_names"] and settings["synchronous_commit"] != "local"
    replicas = ledger.run(health.replicas())
    behind = [name for name, state in replicas if not awaited or state not in ("sync", None)]
    if behind:
        yield (
            Level.WARNING,
            f"Commits need not wait for {', '.join(behind)}. After a failover to a replica that "
            "is behind, delivered effects are pending again. Relays notice the move and put them "
            "in doubt; only a synchronous replica avoids that.",
        )
    elif any(state is None for _, state in replicas):
        yield (
            Level.WARNING,
            "This role can't see which replicas are synchronous. Grant it pg_read_all_stats.",
        )


def _vacuum(ledger: Ledger, settings: dict[str, str], old_after: float) -> _Findings:
    if settings["autovacuum"] == "off":
        yield Level.WARNING, "autovacuum is off, so the queue's dead rows pile up. Turn it on."
    for holder, seconds, transactions in ledger.run(health.vacuum_blockers()):
        if seconds is not None and seconds >= old_after:
            age = describe_duration(seconds)
        elif seconds is None and transactions >= _MANY_TRANSACTIONS:
            age = f"{transactions:,} transactions"
        else:
            continue
        yield Level.WARNING, f"Held back for {age} by {holder}, so dead rows pile up. End it."


def _journal(ledger: Ledger) -> _Findings:
    if (mode := ledger.run(health.journal_mode())) != "wal":
        yield (
            Level.WARNING,
            f"journal_mode is {mode}, so readers block claims and leases can lapse. "
            "Run PRAGMA journal_mode = WAL.",
        )


def _checkpoints(ledger: Ledger) -> _Findings:
    if (size := ledger.run(health.pinned_log_bytes())) >= _PINNED_LOG:
        yield (
            Level.WARNING,
            f"An old read transaction pins {size // 2**20:,} MB of the -wal file, which grows "
            "until it ends. Find the connection and end its transaction.",
        )


def _restores(status: Status) -> _Findings:
    if status.withheld:
        yield Level.PROBLEM, status.withheld
    for restore in status.open_restores:
        yield Level.WARNING, describe_restore(restore)


def _relays(status: Status) -> _Findings:
    for name in status.destinations:
        if pause := status.paused.get(name):
            yield Level.WARNING, describe_pause(pause)
        elif name in status.served:
            continue
        elif name in status.oldest_due:
            yield Level.PROBLEM, describe_unserved(name, status)
        elif name in status.configured:
            yield Level.WARNING, f"No live relay serves {name}. Nothing is due there now."
