"""Records the destinations' own retentions, so that a process with other settings respects them."""

from collections.abc import Collection, Mapping

from outbox.db.sql import BEGIN, Program, Sql, micros
from outbox.model.states import FOREVER

_READ = Sql("SELECT destination, age FROM {retentions}")
_FORGET = Sql(
    "DELETE FROM {retentions} WHERE destination IN (SELECT name FROM {names})", names="name text"
)
_RECORD = Sql(
    """INSERT INTO {retentions} (destination, age) SELECT * FROM {ages} WHERE true ORDER BY 1
    ON CONFLICT (destination) DO UPDATE SET age = excluded.age""",
    ages="destination text, age bigint",
)


def read() -> Program[dict[str, float]]:
    """Return each recorded retention in seconds, by destination."""
    return {name: FOREVER if age is None else age / 1e6 for name, age in (yield _READ())}


def record(served: Collection[str], own: Mapping[str, float]) -> Program[None]:
    """Make the records of the `served` destinations agree with `own`, their retentions in seconds.

    A served destination that is not in `own` loses its record.
    """
    recorded = yield from read()
    changed = [name for name in served if own.get(name) != recorded.get(name)]
    if changed:
        ages = [(n, None if own[n] == FOREVER else micros(own[n])) for n in changed if n in own]
        yield BEGIN()
        yield _RECORD(ages=ages)
        yield _FORGET(names=[name for name in changed if name not in own])
