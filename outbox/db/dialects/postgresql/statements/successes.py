"""PostgreSQL's SQL for `outbox.store.delivery.successes`."""

_SEPARATOR = "\x1e"  # JSON has this character only in escaped form


def pack(results: list[str]) -> str:
    """Join a batch's JSON results into one text for the table `successes`.

    They are not put in a JSON array, since reading one of them would then parse all the others.
    """
    return _SEPARATOR.join(results)


def unpack(packed: str) -> list[str]:
    return packed.split(_SEPARATOR)


def result_at(packed: str, index: str) -> str:
    return f"split_part({packed}, chr({ord(_SEPARATOR)}), CAST({index} AS integer) + 1)"


def status_join(columns: str, holds_effect: str) -> str:
    """Return a join that adds each effect's status, as `s`, to a query on `effects` as `e`.

    `columns` is the select list of `s`. It may use the effect's row `t` in `standings` or, if there
    is none, its batch `b` in `successes`, which the condition `holds_effect` finds.
    """
    return f"""CROSS JOIN LATERAL (
        SELECT {columns} FROM (SELECT e.seq, e.destination) AS x
        {{left_probe: {{standings}} t; t.destination = x.destination AND t.seq = x.seq}}
        LEFT JOIN LATERAL (
            SELECT * FROM {{successes}} b WHERE t.seq IS NULL AND {holds_effect}
            ORDER BY last_seq LIMIT 1
        ) AS b ON true
    ) AS s"""


def members_of(batches: str) -> str:
    """Return a SELECT of the `seq` of each effect in `batches`, which are rows of `successes`."""
    return f"""SELECT first_seq + coalesce(CAST(substr(members, 5 * n + 2, 4) AS integer) - 1000, n)
        AS seq FROM {batches}, generate_series(0, size - 1) AS n"""
