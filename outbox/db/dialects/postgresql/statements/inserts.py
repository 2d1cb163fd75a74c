"""PostgreSQL's SQL for `outbox.store.delivery.inserts`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from secrets import token_hex
from typing import Any

import msgspec

from outbox.db.sql import Sql

_TYPES = defaultdict(
    lambda: "bigint",
    dict.fromkeys(("id", "key", "ordering_key", "options", "tenant", "subject"), "text")
    | {"fingerprint": "bytea", "payload": "bytea", "is_json": "boolean"}
    | {"needs_approval": "boolean"},
)
# This SQL splits the values that `parameters` has joined. An empty text stands for NULL.
_SPLIT = "unnest(string_to_array(CAST(:{0} AS text), CAST(:separator AS text), '')) AS {0}"
_SOURCES = {
    "fingerprint": "unnest(CAST(CAST(:offsets AS text) AS integer[])) AS at",
    "payload": """unnest(CAST(CAST(:starts AS text) AS integer[])) AS start,
        unnest(CAST(CAST(:sizes AS text) AS integer[])) AS size""",
}
_UNPACKED = {
    "id": "CAST(id AS uuid)",
    "fingerprint": "substr(CAST(:fingerprints AS bytea), at, CAST(:fingerprint_size AS integer))",
    "payload": "substr(CAST(:payloads AS bytea), start, size)",
}
# An effect that awaits approval is queued only to hold its ordering key, in a row of its own.
# Within a run of consecutive seqs, the seq less the row's number is constant.
_ADD_SPANS = """
    INSERT INTO {backlog} (due_at, seq, earlier, size, ordered, tried, destination)
    SELECT due_at, max(seq), count(*) - 1, max(size), due_at = 0, bool_or(is_held),
        CAST(:destination AS text)
    FROM (
        SELECT *, seq - row_number() OVER (PARTITION BY due_at, block ORDER BY seq) AS run FROM (
            SELECT CASE WHEN ordering_key IS NULL THEN due_at ELSE 0 END AS due_at, seq, size,
                is_held, CASE WHEN size > 4096 OR is_held THEN -seq ELSE seq / 1024 END AS block
            FROM added WHERE tenant IS NULL AND (NOT is_held OR ordering_key IS NOT NULL)
        ) AS blocks
    ) AS runs GROUP BY due_at, block, run
"""
# Like `_ADD_SPANS`, for effects that go to their tenants' queues.
# See outbox/store/delivery/tenant_queues.py.
_QUEUE_FOR_TENANTS = """, of_tenants AS (
        SELECT *, destination || ' ' || tenant AS queue, CASE
            WHEN size > 4096 OR ordering_key IS NOT NULL THEN -seq ELSE seq / 1024 END AS block
        FROM added WHERE tenant IS NOT NULL AND (NOT is_held OR ordering_key IS NOT NULL)
    ), queued_for_tenants AS (
        INSERT INTO {backlog}
            (due_at, seq, earlier, size, ordered, tried, ordering_key, destination)
        SELECT due_at, max(seq), count(*) - 1, max(size), max(ordering_key) IS NOT NULL, false,
            max(ordering_key), queue
        FROM (
            SELECT *, seq - row_number() OVER (PARTITION BY queue, due_at, block ORDER BY seq)
                AS run FROM of_tenants
        ) AS runs GROUP BY queue, due_at, block, run
    ), announced AS (
        INSERT INTO {arrivals} (due_at, seq, destination, tenant)
        SELECT min(due_at), min(seq), destination, tenant FROM of_tenants GROUP BY 3, 4
    )"""
_LINE_UP_FOR_TENANTS = """, lined AS (
        INSERT INTO {lines} (place, seq, due_at, size, tried, ordering_key, destination)
        SELECT seq, seq, CASE WHEN NOT is_held THEN due_at END, size, is_held, ordering_key, queue
        FROM of_tenants WHERE ordering_key IS NOT NULL
    )"""


def statement(
    add_effects: Callable[[str, Mapping[str, str]], str],
    shared: Sequence[str],
    columns: Sequence[str],
) -> Sql:
    """Build one statement that adds effects, queues them and wakes the relays.

    `add_effects` returns the SQL that inserts into `effects`. `shared` names the fields that have
    one value for all effects. `columns` names those that differ, and is empty for a single effect.
    """
    if not columns:
        return _add_one(shared)
    given = {name: f"CAST(:{name} AS {_TYPES[name]})" for name in shared}
    given |= {name: f"CAST({name} AS {_TYPES[name]})" for name in columns} | _UNPACKED
    # In FROM, unnest would first copy each array to a table.
    arrays = (_SOURCES.get(name, _SPLIT).format(name) for name in columns)
    source = f"(SELECT (SELECT {{now}}) AS now, {', '.join(arrays)}) AS given"
    ids = """CASE WHEN count(*) < :count
        THEN (SELECT coalesce(string_agg(CAST(id AS text), ' '), '') FROM added) END"""
    ordered = "ordering_key" in given
    queues, for_tenants = {"u": "tenant IS NULL AND ordering_key IS NULL"}, ""
    if ordered:
        queues["o"] = "tenant IS NULL AND ordering_key IS NOT NULL"
    if "tenant" in given:
        queues["t"] = "tenant IS NOT NULL"
        for_tenants = _QUEUE_FOR_TENANTS + (_LINE_UP_FOR_TENANTS if ordered else "")
    wake = [
        _wake_relays(queue, f"bool_or({is_in_it} AND due_at <= created_at)")
        for queue, is_in_it in queues.items()
    ]
    return Sql(f"""
        WITH added AS ({add_effects(source, given)} RETURNING id, seq, created_at, due_at,
            destination, tenant, ordering_key, octet_length(payload) AS size,
            needs_approval IS NOT NULL AS is_held
        ), queued AS ({_ADD_SPANS}){for_tenants}
        SELECT {ids}, {", ".join(wake)} FROM added""")


def _add_one(fields: Sequence[str]) -> Sql:
    """Build a statement that adds one effect with the SQL function `_add_effect`.

    The statement returns a row only if the effect is new.
    """
    required = ("id", "key", "fingerprint", "payload", "is_json")
    optional = "".join(
        f", {name} => CAST(:{name} AS {_TYPES[name]})" for name in fields if name not in required
    )
    return Sql(
        f"SELECT NULL WHERE {{_add_effect}}(:destination, :{', :'.join(required)}{optional})"
    )


def parameters(columns: dict[str, Sequence[Any]]) -> dict[str, Any]:
    """Return the INSERT's parameters, with each column's values joined into one text or blob.

    The server splits the values again in less time than a driver needs to encode an array.
    """
    payloads, fingerprint_size = columns["payload"], len(columns["fingerprint"][0])
    packed: dict[str, Any] = {
        "payloads": b"".join(payloads),
        "sizes": _array(sizes := list(map(len, payloads))),
        "starts": _array(list(accumulate(sizes[:-1], initial=1))),
        "offsets": _array(list(range(1, fingerprint_size * len(sizes), fingerprint_size))),
        "fingerprint_size": fingerprint_size,
        "fingerprints": b"".join(columns["fingerprint"]),
    }
    texts = {
        name: column if name in ("id", "key") else ["" if v is None else str(v) for v in column]
        for name, column in columns.items()
        if name not in _SOURCES
    }
    # Users' text may hold any character, but nobody can guess a random separator.
    separator = "\n"
    if any(separator in "".join(column) for column in texts.values()):
        separator = f"<{token_hex(16)}>"
    return packed | {name: separator.join(texts[name]) for name in texts} | {"separator": separator}


def _array(numbers: list[int]) -> str:
    return f"{{{msgspec.json.encode(numbers)[1:-1].decode()}}}"


def _wake_relays(queue: str, is_due: str) -> str:
    """Return an SQL expression that sends NOTIFY to the relays if the condition `is_due` holds.

    The notification is the prefix `queue` followed by the parameter `destination`.

    Transactions that notify commit one at a time, so of those that began in the same tenth of a
    second only one notifies. Relays find the others' effects by polling again right after a
    wake-up. A two-phase transaction, for which the adapters set `outbox.two_phase`, never notifies,
    since PostgreSQL would then refuse to prepare it.
    """
    payload = f"'{queue}' || CAST(:destination AS text)"
    return f"""CASE WHEN {is_due} AND
        current_setting('outbox.two_phase', true) IS DISTINCT FROM 'on'
    THEN CASE WHEN pg_try_advisory_xact_lock(
        hashtextextended({payload}, CAST(date_part('epoch', now()) * 10 AS bigint))
    ) THEN pg_notify('{{schema}}', {payload}) END END"""
