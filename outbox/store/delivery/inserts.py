"""The statement that adds effects to the ledger and the queue, for each shape of rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import astuple

from outbox.db.sql import Layout, Sql, Step
from outbox.model.intents import EffectRow


class Origin(NamedTuple):
    """The cursor run that makes an effect, and the last step that it wrote."""

    run: int | None = None
    run_step: int | None = None


_FIELDS = (*EffectRow.__struct_fields__, *Origin._fields)
_TYPES = defaultdict(
    lambda: "bigint",
    {"id": "text", "key": "text", "ordering_key": "text", "options": "text"}
    | {"fingerprint": "bytea", "payload": "bytea", "is_json": "boolean"},
)

_ADD_TO_QUEUE = """
    INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination, ordering_key)
    SELECT due_at, seq, size, ordering_key IS NOT NULL, false, destination, ordering_key FROM added
"""
_ADD_TO_LINES = """
    INSERT INTO {lines} (place, seq, due_at, size, tried, destination, ordering_key)
    SELECT seq, seq, due_at, size, false, destination, ordering_key FROM added
    WHERE ordering_key IS NOT NULL
"""
# Transactions that notify commit one at a time, so only one of those that began together does.
# Relays poll again right after a wake-up, for the others.
# One that has notified can't be prepared, so transactions.py marks those that are two-phase.
_WAKE_RELAYS = """CASE WHEN <due> AND
    current_setting('outbox.two_phase', true) IS DISTINCT FROM 'on'
THEN CASE WHEN pg_try_advisory_xact_lock(
    hashtextextended(<queue>, CAST(date_part('epoch', now()) * 10 AS bigint))
) THEN pg_notify('{schema}', <queue>) END END"""


def insert(layout: Layout, destination: str, rows: Sequence[EffectRow], origin: Origin) -> Step:
    """Each row of its result begins with the id of a new effect, or with several, or with NULL.

    Several are separated by spaces, and NULL stands for all. The statement names only the
    columns that these rows use.
    """
    statement = _on_postgresql if layout.postgresql else _on_sqlite
    if len(rows) == 1:
        fields = zip(_FIELDS, astuple(rows[0]) + origin, strict=True)
        shared = {name: value for name, value in fields if value is not None}
        return statement((*shared,), ()), shared | {"destination": destination}
    shared = {name: value for name, value in origin._asdict().items() if value is not None}
    columns: dict[str, Sequence[Any]] = {}
    for name, column in zip(_FIELDS, zip(*map(astuple, rows), strict=True), strict=False):
        if name in ("id", "key", "fingerprint", "payload") or len(set(column)) > 1:
            columns[name] = list(column)
        elif column[0] is not None:
            shared[name] = column[0]
    given = columns if layout.postgresql else _packed_for_sqlite(columns)
    sql = statement((*shared,), (*columns,))
    return sql(destination=destination, count=len(rows), **shared, **given)


def _add_effects(source: str, given: Mapping[str, str]) -> str:
    """`given` has the SQL for each field of `EffectRow` and `Origin` that is in use."""
    value = defaultdict(lambda: "CAST(NULL AS bigint)", given)
    columns = {name: sql for name, sql in given.items() if not name.endswith(("_in", "_at"))}
    columns["created_at"] = "now"
    columns["due_at"] = f"coalesce({value['due_at']}, now + {value['due_in']}, now)"
    columns["expires_at"] = f"coalesce({value['expires_at']}, now + {value['expires_in']})"
    return f"""INSERT INTO {{effects}} (destination, {", ".join(columns)})
        SELECT CAST(:destination AS text), {", ".join(columns.values())} FROM {source}
        ON CONFLICT (id) DO NOTHING"""


@cache
def _on_postgresql(shared: tuple[str, ...], columns: tuple[str, ...]) -> Sql:
    given = {name: f"CAST(:{name} AS {_TYPES[name]})" for name in shared}
    given |= {name: name for name in columns}
    given["id"] = f"CAST({given['id']} AS uuid)"
    source, ids = "(SELECT {now} AS now OFFSET 0) AS clock", "NULL"
    if columns:
        # In FROM, unnest would first copy each array to a table.
        arrays = (f"unnest(CAST(:{name} AS {_TYPES[name]}[])) AS {name}" for name in columns)
        source = f"(SELECT (SELECT {{now}}) AS now, {', '.join(arrays)}) AS given"
        ids = """CASE WHEN count(*) < :count
            THEN (SELECT coalesce(string_agg(CAST(id AS text), ' '), '') FROM added) END"""
    ordered = "ordering_key" in given
    queues = {"u": "NULL", "o": "NOT NULL"} if ordered else {"u": "NULL"}
    wake = []
    for queue, key in queues.items():
        due = f"ordering_key IS {key} AND due_at <= created_at"
        wake.append(
            _WAKE_RELAYS.replace("<due>", f"bool_or({due})" if columns else due).replace(
                "<queue>", f"'{queue}' || CAST(:destination AS text)"
            )
        )
    return Sql(f"""
        WITH added AS ({_add_effects(source, given)} RETURNING id, seq, created_at, due_at,
            destination, ordering_key, octet_length(payload) AS size
        ), queued AS ({_ADD_TO_QUEUE}){f", lined AS ({_ADD_TO_LINES})" if ordered else ""}
        SELECT {ids}, {", ".join(wake)} FROM added""")


@cache
def _on_sqlite(shared: tuple[str, ...], columns: tuple[str, ...]) -> Sql:
    """The trigger queue_new_effect does the rest, in the same statement."""
    given = {name: f":{name}" for name in shared} | {name: name for name in columns}
    source, tables = "(SELECT {now} AS now)", {}
    if columns:
        given["fingerprint"] = "substr(:blobs, fingerprint, 32)"
        given["payload"] = "substr(:blobs, fingerprint + 32, payload)"
        source += " CROSS JOIN {given}"
        tables["given"] = ", ".join(f"{name} any" for name in columns)
    # WHERE tells ON CONFLICT from a join's ON.
    return Sql(f"{_add_effects(f'{source} WHERE true', given)} RETURNING id", **tables)


def _packed_for_sqlite(columns: dict[str, Sequence[Any]]) -> dict[str, Any]:
    """JSON holds no bytes, so those go in one blob, and the rows say where they start and end."""
    blobs = [
        mark + body for mark, body in zip(columns["fingerprint"], columns["payload"], strict=True)
    ]
    starts = accumulate(map(len, blobs), initial=1)
    places = columns | {"fingerprint": starts, "payload": map(len, columns["payload"])}
    return {"blobs": b"".join(blobs), "given": list(zip(*places.values(), strict=False))}
