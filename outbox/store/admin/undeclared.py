"""Counts the undeclared exceptions that have lately left a destination's effects in doubt."""

from collections import Counter

from outbox.db.sql import Program, Sql
from outbox.store.delivery.rows import read_status

# Only an effect in doubt has a check_at, and that column has an index.
_UNKNOWN_ATTEMPTS = Sql("""SELECT latest.standing, v.detail FROM (
        SELECT seq, standing FROM {standings}
        WHERE destination = :destination AND check_at IS NOT NULL ORDER BY check_at DESC LIMIT 50
    ) AS latest PROBE {effects} e ON (e.seq = latest.seq) PROBE {events} v ON (v.seq = latest.seq)
    WHERE NOT e.by_caller AND v.kind IN ('unknown', 'late_unknown')""")


def attempts_by_exception(destination: str) -> Program[Counter[str]]:
    """By "module:Class". The history has only the class's name, and the standing has the rest."""
    counts = Counter[str]()
    for status, detail in (yield _UNKNOWN_ATTEMPTS(destination=destination)):
        raised = read_status(status).raised
        if raised and raised.replace(":", ".").endswith("." + detail.partition(":")[0]):
            counts[raised] += 1
    return counts
