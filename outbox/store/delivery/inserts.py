"""Builds the statement that adds effects to the ledger and the queue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import astuple

from outbox.db.dialects import Dialect
from outbox.db.sql import Layout, Sql, Step
from outbox.model.intents import EffectRow


class Origin(NamedTuple):
    """The cursor run that enqueues an effect, and the cursor's step. Outside a run, both None."""

    run: int | None = None
    run_step: int | None = None


_FIELDS = (*EffectRow.__struct_fields__, *Origin._fields)


def insert(layout: Layout, destination: str, rows: Sequence[EffectRow], origin: Origin) -> Step:
    """Return the INSERT for `rows` with its parameters. It names only the columns that they use.

    The first column of each result row has the ids of new effects, separated by spaces.
    NULL there means that every effect was new.
    """
    dialect = layout.dialect
    if len(rows) == 1:
        fields = zip(_FIELDS, astuple(rows[0]) + origin, strict=True)
        shared = {name: value for name, value in fields if value is not None}
        return _statement(dialect, (*shared,), ()), shared | {"destination": destination}
    shared = {name: value for name, value in origin._asdict().items() if value is not None}
    columns: dict[str, Sequence[Any]] = {}
    for name in EffectRow.__struct_fields__:
        column = list(map(attrgetter(name), rows))
        if name in ("id", "key", "fingerprint", "payload") or column.count(column[0]) < len(rows):
            columns[name] = column
        elif column[0] is not None:
            shared[name] = column[0]
    given = dialect.module("statements.inserts").parameters(columns)
    sql = _statement(dialect, (*shared,), (*columns,))
    return sql(destination=destination, count=len(rows), **shared, **given)


def _add_effects(source: str, given: Mapping[str, str]) -> str:
    """Return an INSERT into `effects` that selects from the FROM clause `source`.

    `given` maps each field that the new effects set to the SQL expression for its value.
    """
    value = defaultdict(lambda: "CAST(NULL AS bigint)", given)
    columns = {name: sql for name, sql in given.items() if not name.endswith(("_in", "_at"))}
    columns["created_at"] = "now"
    columns["due_at"] = f"coalesce({value['due_at']}, now + {value['due_in']}, now)"
    columns["expires_at"] = f"coalesce({value['expires_at']}, now + {value['expires_in']})"
    return f"""INSERT INTO {{effects}} (destination, {", ".join(columns)})
        SELECT CAST(:destination AS text), {", ".join(columns.values())} FROM {source}
        ON CONFLICT (id) DO NOTHING"""


@cache
def _statement(dialect: Dialect, shared: tuple[str, ...], columns: tuple[str, ...]) -> Sql:
    """Build the INSERT. `shared` names the fields that all rows agree in, `columns` the rest."""
    sql: Sql = dialect.module("statements.inserts").statement(_add_effects, shared, columns)
    return sql
