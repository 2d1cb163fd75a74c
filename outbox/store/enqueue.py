"""Writing intents, in the application's transaction."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from outbox.errors import PayloadMismatch
from outbox.intents import Encoded, Receipt
from outbox.states import State
from outbox.store.reading import states_of
from outbox.store.sql import Layout, Program, Sql

_CHUNK_ROWS = 5000
_CHUNK_BYTES = 32 * 2**20


class Origin(NamedTuple):
    """The cursor run that makes an effect, and the last step that it wrote."""

    run: int | None = None
    run_step: int | None = None


_ADD_EFFECTS = """
    INSERT INTO {effects} (id, destination, key, fingerprint, payload, is_json, ordering_key,
        options, created_at, due_at, expires_at, run, run_step)
    SELECT <id>, :destination, key, fingerprint, payload, is_json, ordering_key, options, now,
        coalesce(due_at, now + coalesce(due_in, 0)), coalesce(expires_at, now + expires_in),
        CAST(:run AS bigint), CAST(:run_step AS bigint)
    FROM <given>, (SELECT {now} AS now <once>) AS clock
"""
_ADD_TO_QUEUE = """
    INSERT INTO {queue} (due_at, seq, size, ordered, tried, destination, ordering_key)
    SELECT due_at, seq, size, ordering_key IS NOT NULL, false, :destination, ordering_key
    FROM <added>
"""
_ADD_TO_LINES = """
    INSERT INTO {lines} (place, seq, due_at, size, tried, destination, ordering_key)
    SELECT seq, seq, due_at, size, false, :destination, ordering_key FROM <added>
    WHERE ordering_key IS NOT NULL
"""
_COLUMN_TYPES = dict(
    zip(
        Encoded._fields,
        ("text", "text", "bytea", "bytea", "boolean", "text", "text", *["bigint"] * 4),
        strict=True,
    )
)
_ONE_ROW = "(SELECT " + ", ".join(f"CAST(:{c} AS {t}) AS {c}" for c, t in _COLUMN_TYPES.items())
_ONE_ROW_ON_SQLITE = "(SELECT " + ", ".join(f":{c} AS {c}" for c in _COLUMN_TYPES)
_ARRAYS = ", ".join(f"CAST(:{c} AS {t}[])" for c, t in _COLUMN_TYPES.items())

# Transactions that notify commit one at a time, so only one of those that began together does.
# Relays poll again right after a wake-up, for the others.
_WAKE_RELAYS = """(
    SELECT count(CASE WHEN pg_try_advisory_xact_lock(hashtextextended(
        queue, CAST(date_part('epoch', now()) * 10 AS bigint)
    )) THEN pg_notify('{schema}', queue) END)
    FROM (
        SELECT DISTINCT CASE WHEN ordering_key IS NULL THEN 'u' ELSE 'o' END
            || CAST(:destination AS text) AS queue
        FROM added WHERE due_at <= created_at
    ) AS woken
)"""


def _on_postgresql(given: str) -> Sql:
    add_effects = _ADD_EFFECTS.replace("<id>", "CAST(id AS uuid)").replace("<once>", "OFFSET 0")
    return Sql(
        f"""WITH added AS (
            {add_effects.replace("<given>", given)} ON CONFLICT (id) DO NOTHING
            RETURNING id, seq, created_at, due_at, ordering_key, octet_length(payload) AS size
        ), queued AS ({_ADD_TO_QUEUE}), lined AS ({_ADD_TO_LINES})
        SELECT CASE count(*) WHEN CAST(:count AS bigint) THEN 'all'
            ELSE string_agg(CAST(id AS text), ' ') END, {_WAKE_RELAYS}
        FROM added""".replace("<added>", "added")
    )


_ADD_ONE = _on_postgresql(_ONE_ROW + ") AS given")
_ADD_MANY = _on_postgresql(f"unnest({_ARRAYS}) AS given ({', '.join(_COLUMN_TYPES)})")

_SQLITE_ADDED = """(SELECT seq, due_at, ordering_key, length(payload) AS size
    FROM {effects} WHERE seq >= :first)"""
_SQLITE_ADD_EFFECT = Sql(
    _ADD_EFFECTS.replace("<id>", "id")
    .replace("<once>", "")
    .replace("<given>", _ONE_ROW_ON_SQLITE + ")")
    + "WHERE true ON CONFLICT (id) DO NOTHING RETURNING seq"
)
_SQLITE_ADD_TO_QUEUE = Sql(_ADD_TO_QUEUE.replace("<added>", _SQLITE_ADDED))
_SQLITE_ADD_TO_LINES = Sql(_ADD_TO_LINES.replace("<added>", _SQLITE_ADDED))

_EXISTING = Sql(
    postgresql="""SELECT CAST(e.id AS text), e.fingerprint, e.seq
        FROM {wanted} JOIN {effects} e ON e.id = wanted.id""",
    sqlite="""SELECT e.id, e.fingerprint, e.seq
        FROM {wanted} CROSS JOIN {effects} e ON e.id = wanted.id""",
    wanted="id uuid",
)
_SAVEPOINT = Sql("SAVEPOINT outbox_enqueue")
_UNDO = Sql("ROLLBACK TO SAVEPOINT outbox_enqueue")
_RELEASE = Sql("RELEASE SAVEPOINT outbox_enqueue")


def enqueue(
    layout: Layout, destination: str, rows: Sequence[Encoded], keep: Sequence[bool], origin: Origin
) -> Program[list[Receipt]]:
    """Write all rows or, on a mismatch that is not to be kept, none."""
    undoable = len(rows) > 1 and not all(keep)
    if undoable:
        yield _SAVEPOINT()
    add = _add_on_postgresql if layout.postgresql else _add_on_sqlite
    common = {"destination": destination, "run": origin.run, "run_step": origin.run_step}
    added = yield from add(rows, common)
    try:
        if len(added) == len(rows):
            receipts = [Receipt(row.id) for row in rows]
        else:
            receipts = yield from _compare(destination, rows, keep, set(added))
    except PayloadMismatch:
        if undoable:
            yield _UNDO()
            yield _RELEASE()
        raise
    if undoable:
        yield _RELEASE()
    return receipts


def _add_on_postgresql(rows: Sequence[Encoded], common: dict[str, Any]) -> Program[list[str]]:
    added: list[str] = []
    for chunk in _chunks(rows):
        if len(chunk) == 1:
            step = _ADD_ONE(count=1, **common, **chunk[0]._asdict())
        else:
            # unnest pads short arrays with NULL, so an unused column need not be sent.
            columns = (
                None if column.count(None) == len(chunk) else list(column)
                for column in zip(*chunk, strict=True)
            )
            named = dict(zip(Encoded._fields, columns, strict=True))
            step = _ADD_MANY(count=len(chunk), **common, **named)
        [(ids, _)] = yield step
        added += [row.id for row in chunk] if ids == "all" else (ids or "").split()
    return added


def _chunks(rows: Sequence[Encoded]) -> Iterator[Sequence[Encoded]]:
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row.payload)
        if end == len(rows) or end - start == _CHUNK_ROWS or size >= _CHUNK_BYTES:
            yield rows[start:end]
            start, size = end, 0


def _add_on_sqlite(rows: Sequence[Encoded], common: dict[str, Any]) -> Program[list[str]]:
    added: dict[str, int] = {}
    for row in rows:
        for (seq,) in (yield _SQLITE_ADD_EFFECT(**common, **row._asdict())):
            added[row.id] = seq
    if added:
        # SQLite has one writer, so every row from our first on is ours.
        ours = {"destination": common["destination"], "first": min(added.values())}
        yield _SQLITE_ADD_TO_QUEUE(**ours)
        if any(row.ordering_key for row in rows):
            yield _SQLITE_ADD_TO_LINES(**ours)
    return list(added)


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
