"""`outbox doctor`: checks the database settings, schema and relays that delivery depends on."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from outbox.errors import SchemaError
from outbox.ledger import Ledger
from outbox.operations import encryption
from outbox.operations.explanations import (
    describe_interrupted,
    describe_pause,
    describe_restore,
    describe_unserved,
)
from outbox.operations.status import Status
from outbox.store.admin import health
from outbox.store.schema import upgrade

OLD_TRANSACTION = 300.0
_CREATED = re.compile(
    r"(?:CREATE (?:UNIQUE )?(?:TABLE|INDEX|TRIGGER)|TABLE \S+ RENAME TO) "
    r'(?:IF NOT EXISTS )?(?:"?\w+"?\.)?(\w+)'
)


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


class Check(Struct, frozen=True):
    """One line of `outbox doctor`: what was checked, how serious the result is, and a message."""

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
    """Run all the checks of `outbox doctor`, and return their results.

    A database transaction that has been open for `old_after` seconds gets a warning. `read_status`
    and `advise` stand for `Operations.status` and `Operations.advice_on_exceptions`.
    """
    try:
        ledger.check()
    except SchemaError as error:
        return [Check("schema", Level.PROBLEM, str(error))]
    checks = _named("schema", _schema(ledger), f"Version {upgrade.VERSION}, complete.")
    is_sound = checks[0].level is Level.OK
    for check in ledger.run(ledger.layout.dialect.module("doctor").checks(old_after)):
        checks += _named(*check)
    if not is_sound:
        return checks  # the other checks would fail on a missing table
    checks += [
        Check("encryption", Level(level), text) for level, text in encryption.findings(ledger)
    ]
    status = read_status()
    checks += _named("restores", _restores(status), "None is open.")
    stopped = ((Level.PROBLEM, describe_interrupted(e)) for e in status.interrupted_erasures)
    checks += _named("erasures", stopped, "None was left unfinished.")
    advice = ((Level.WARNING, a) for name in status.destinations for a in advise(name).values())
    checks += _named("exceptions", advice, "None keeps leaving a Python destination in doubt.")
    return checks + _named("relays", _relays(status), "Every destination is served.")


def _named(name: str, findings: _Findings, otherwise: str) -> list[Check]:
    """Return one `Check` called `name` for each (level, message) in `findings`.

    If there are none, return one passed check with the message `otherwise`.
    """
    checks = [Check(name, Level(level), message) for level, message in findings]
    return checks or [Check(name, Level.OK, otherwise)]


def _schema(ledger: Ledger) -> _Findings:
    present = ledger.run(health.objects())
    expected = _CREATED.findall(upgrade.migration_sql(ledger.layout, "any"))
    if missing := [name for name in expected if name not in present]:
        fix = "`outbox migrate --sql` has the statements."
        yield Level.PROBLEM, f"Missing or invalid: {', '.join(missing)}. {fix}"
    if unlogged := [name for name in expected if present.get(name) is False]:
        fix = "Run ALTER TABLE ... SET LOGGED."
        yield Level.PROBLEM, f"A crash would empty {', '.join(unlogged)}. {fix}"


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
