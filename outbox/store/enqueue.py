"""Writing intents, in the application's transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import asdict, astuple

from outbox.errors import PayloadMismatch
from outbox.intents import Encoded, Receipt
from outbox.states import State
from outbox.store.reading import states_of
from outbox.store.sql import Layout, Program, Sql

_FIELDS = Encoded.__struct_fields__
_CHUNK_ROWS = 5000
_CHUNK_BYTES = 32 * 2**20


class Origin(NamedTuple):
    """The cursor run that makes an effect, and the last step that it wrote."""

    run: int | None = None
    run_step: int | None = None


# The columns that most intents leave empty. A statement names only those that its rows use.
_OPTIONAL = {"ordering_key": "text", "options": "text"} | dict.fromkeys(
    ("due_in", "due_at", "expires_in", "expires_at"), "bigint"
)
_REQUIRED = {
    "id": "text",
    "key": "text",
    "fingerprint": "bytea",
    "payload": "bytea",
    "is_json": "boolean",
}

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
_WAKE_RELAYS = """CASE WHEN <due> THEN CASE WHEN pg_try_advisory_xact_lock(
    hashtextextended(<queue>, CAST(date_part('epoch', now()) * 10 AS bigint))
) THEN pg_notify('{schema}', <queue>) END END"""


def _add_effects(source: str, given: Mapping[str, str]) -> str:
    """`given` has the SQL for each field of `Encoded` and `Origin` that is in use."""
    value = defaultdict(lambda: "CAST(NULL AS bigint)", given)
    columns = {name: sql for name, sql in given.items() if not name.endswith(("_in", "_at"))}
    columns["created_at"] = "now"
    columns["due_at"] = f"coalesce({value['due_at']}, now + {value['due_in']}, now)"
    columns["expires_at"] = f"coalesce({value['expires_at']}, now + {value['expires_in']})"
    return f"""INSERT INTO {{effects}} (destination, {", ".join(columns)})
        SELECT CAST(:destination AS text), {", ".join(columns.values())} FROM {source}
        ON CONFLICT (id) DO NOTHING"""


@cache
def _on_postgresql(many: bool, optional: tuple[str, ...], has_origin: bool) -> Sql:
    """Gives NULL if all effects are new; else the ids of those that are, or no row."""
    types = _REQUIRED | {name: _OPTIONAL[name] for name in optional}
    source = "(SELECT {now} AS now OFFSET 0) AS clock"
    if many:
        arrays = ", ".join(f"CAST(:{name} AS {kind}[])" for name, kind in types.items())
        source += f", unnest({arrays}) AS given ({', '.join(types)})"
        given = {name: name for name in types}
    else:
        given = {name: f"CAST(:{name} AS {kind})" for name, kind in types.items()}
    given["id"] = f"CAST({given['id']} AS uuid)"
    if has_origin:
        given |= {name: f"CAST(:{name} AS bigint)" for name in Origin._fields}
    ordered = "ordering_key" in optional
    queues = {"u": "NULL", "o": "NOT NULL"} if ordered else {"u": "NULL"}
    wake = []
    for queue, key in queues.items():
        due = f"ordering_key IS {key} AND due_at <= created_at"
        wake.append(
            _WAKE_RELAYS.replace("<due>", f"bool_or({due})" if many else due).replace(
                "<queue>", f"'{queue}' || CAST(:destination AS text)"
            )
        )
    ids = """CASE WHEN count(*) < :count
        THEN (SELECT coalesce(string_agg(CAST(id AS text), ' '), '') FROM added) END"""
    return Sql(f"""
        WITH added AS ({_add_effects(source, given)} RETURNING id, seq, created_at, due_at,
            destination, ordering_key, octet_length(payload) AS size
        ), queued AS ({_ADD_TO_QUEUE}){f", lined AS ({_ADD_TO_LINES})" if ordered else ""}
        SELECT {ids if many else "NULL"}, {", ".join(wake)} FROM added""")


# The trigger queue_new_effect does the rest, in the same statement.
_SQLITE_ADD_EFFECT = Sql(
    _add_effects(
        "(SELECT {now} AS now) WHERE true",  # WHERE tells ON CONFLICT from a join's ON
        {name: f":{name}" for name in (*_FIELDS, *Origin._fields)},
    )
    + " RETURNING seq"
)

_EXISTING = Sql(
    """SELECT CAST(e.id AS text), e.fingerprint, e.seq
    FROM {wanted} PROBE {effects} e ON (e.id = wanted.id)""",
    wanted="id uuid",
)
_SAVEPOINT = Sql("SAVEPOINT outbox_enqueue")
_UNDO = Sql("ROLLBACK TO SAVEPOINT outbox_enqueue")
_RELEASE = Sql("RELEASE SAVEPOINT outbox_enqueue")


def enqueue(
    layout: Layout, destination: str, rows: Sequence[Encoded], keep: Sequence[bool], origin: Origin
) -> Program[list[Receipt]]:
    """Write all rows or, on an error or a mismatch that is not to be kept, none."""
    # An error fails a PostgreSQL transaction, but SQLite's goes on and can be committed.
    undoable = len(rows) > 1 and not (layout.postgresql and all(keep))
    if undoable:
        yield _SAVEPOINT()
    add = _add_on_postgresql if layout.postgresql else _add_on_sqlite
    common = {"destination": destination, "run": origin.run, "run_step": origin.run_step}
    try:
        added = yield from add(rows, common)
        if len(added) == len(rows):
            receipts = [Receipt(row.id) for row in rows]
        else:
            receipts = yield from _compare(destination, rows, keep, set(added))
    except Exception as error:
        if undoable and (isinstance(error, PayloadMismatch) or not layout.postgresql):
            with suppress(Exception):  # a full disk takes the whole transaction, savepoint and all
                yield _UNDO()
                yield _RELEASE()
        raise
    if undoable:
        yield _RELEASE()
    return receipts


def _add_on_postgresql(rows: Sequence[Encoded], common: dict[str, Any]) -> Program[list[str]]:
    added: list[str] = []
    for chunk in _chunks(rows):
        many = len(chunk) > 1
        values: Iterable[Any] = astuple(chunk[0])
        if many:
            columns = zip(*map(astuple, chunk), strict=True)
            values = (None if _is_unused(column) else list(column) for column in columns)
        given = {n: v for n, v in zip(_FIELDS, values, strict=True) if v is not None}
        statement = _on_postgresql(many, (*given,)[len(_REQUIRED) :], common["run"] is not None)
        for ids, *_ in (yield statement(count=len(chunk), **common, **given)):
            added += [row.id for row in chunk] if ids is None else ids.split()
    return added


def _is_unused(column: Sequence[object]) -> bool:
    return column[0] is None and column.count(None) == len(column)


def _chunks(rows: Sequence[Encoded]) -> Iterator[Sequence[Encoded]]:
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row.payload)
        if end == len(rows) or end - start == _CHUNK_ROWS or size >= _CHUNK_BYTES:
            yield rows[start:end]
            start, size = end, 0


def _add_on_sqlite(rows: Sequence[Encoded], common: dict[str, Any]) -> Program[list[str]]:
    added = []
    for row in rows:
        if (yield _SQLITE_ADD_EFFECT(**common, **asdict(row))):
            added.append(row.id)
    return added


def _compare(
    destination: str, rows: Sequence[Encoded], keep: Sequence[bool], added: set[str]
) -> Program[list[Receipt]]:
    created = []
    for row in rows:
        created.append(row.id in added)
        added.discard(row.id)  # a repeat within the batch created nothing
    # A statement of its own: the insert can collide with a row that its snapshot does not show.
    repeats = {row.id for row, new in zip(rows, created, strict=True) if not new}
    existing = {id: (bytes(mark), seq) for id, mark, seq in (yield _EXISTING(wanted=[*repeats]))}
    states = yield from states_of(destination, [seq for _, seq in existing.values()])
    receipts = []
    for row, new, kept in zip(rows, created, keep, strict=True):
        if new:
            receipts.append(Receipt(row.id))
            continue
        fingerprint, seq = existing[row.id]
        if fingerprint != row.fingerprint and not kept:
            raise PayloadMismatch(
                f"{destination} already has an effect with the key {row.key!r} and another "
                "payload, params or ordering_key. Nothing was enqueued. Give a new operation a "
                'new key, or pass on_mismatch="keep" to let the first stand.'
            )
        receipts.append(Receipt(row.id, False, states.get(seq, State.PENDING)))
    return receipts
