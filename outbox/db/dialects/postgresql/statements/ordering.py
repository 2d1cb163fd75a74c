"""PostgreSQL's SQL for `outbox.store.delivery.ordering` and `intake`."""

claimed_keys = "json_array_elements_text(CAST(c.ordering_keys AS json)) AS listed (value)"
fronts = """{keys} CROSS JOIN LATERAL (
    SELECT * FROM {lines} WHERE destination = keys.name AND ordering_key = keys.key
    ORDER BY place LIMIT :length
) AS l WHERE true"""


def pop_due_keys(due: str) -> str:
    return f"""WITH popped AS (
            DELETE FROM {{backlog}} WHERE ctid = ANY (ARRAY(SELECT ctid {due}))
            RETURNING ordering_key, due_at
        )
        SELECT min(due_at), ordering_key, count(*), max(due_at)
        FROM popped GROUP BY ordering_key"""


def remove_from_lines(rows: str) -> str:
    return f"DELETE FROM {{lines}} WHERE ctid = ANY (ARRAY(SELECT l.ctid {rows}))"
