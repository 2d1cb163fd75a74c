"""SQLite's SQL for `outbox.store.delivery.successes`."""

import msgspec


def pack(results: list[str]) -> str:
    """Join a batch's JSON results into one JSON array of strings, for the table `successes`."""
    return msgspec.json.encode(results).decode()


def unpack(packed: str) -> list[str]:
    return msgspec.json.decode(packed, type=list[str])


def result_at(packed: str, index: str) -> str:
    return f"json_extract({packed}, '$[' || ({index}) || ']')"


def status_join(columns: str, holds_effect: str) -> str:
    """Return a join that adds each effect's status, as `s`, to a query on `effects` as `e`.

    `columns` is the select list of `s`. It may use the effect's row `t` in `standings` or, if there
    is none, its batch `b` in `successes`, which the condition `holds_effect` finds. A joined
    subquery can't refer to `e`, so it reads the effect again, as `x`.
    """
    return f"""CROSS JOIN (
        SELECT x.seq AS effect, {columns} FROM {{effects}} x
        LEFT JOIN {{standings}} t ON t.destination = x.destination AND t.seq = x.seq
        LEFT JOIN {{successes}} b ON b.rowid = CASE WHEN t.seq IS NULL THEN (
            SELECT rowid FROM {{successes}} b WHERE {holds_effect} ORDER BY last_seq LIMIT 1
        ) END
    ) AS s ON s.effect = e.seq"""
