"""SQLite's SQL for `outbox.store.delivery.ordering` and `intake`."""

claimed_keys = "json_each(c.ordering_keys) AS listed"
fronts = """{keys} CROSS JOIN {lines} l
    WHERE l.destination = keys.name AND l.ordering_key = keys.key AND l.place IN (
        SELECT place FROM {lines} WHERE destination = keys.name AND ordering_key = keys.key
        ORDER BY place LIMIT :length
    )"""


def pop_due_keys(due: str) -> str:
    return f"""DELETE FROM {{backlog}} WHERE destination = :destination AND ordered = true
        AND (due_at, seq) IN (SELECT due_at, seq {due})
        RETURNING due_at, ordering_key, 1, due_at"""


def remove_from_lines(rows: str) -> str:
    return f"""DELETE FROM {{lines}} WHERE (destination, ordering_key, place)
        IN (SELECT l.destination, l.ordering_key, l.place {rows})"""
