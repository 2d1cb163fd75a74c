"""SQLite's SQL for `outbox.store.delivery.queue`."""

locking_probe = """CROSS JOIN {backlog} q ON q.destination = k.destination AND q.ordered = k.ordered
    AND q.due_at = k.due_at AND q.seq = k.seq"""
# Given the keys themselves, which have no types, SQLite would use only the index's first column.
delete_rows = f"""DELETE FROM {{backlog}} WHERE (destination, ordered, due_at, seq) IN (
    SELECT q.destination, q.ordered, q.due_at, q.seq
    FROM (SELECT * FROM {{keys}}) AS k {locking_probe})"""
# SQLite has no LATERAL, but the argument of a table function may refer to the row before it.
_FRONT_COLUMNS = ", ".join(f"json_extract(q.value, '$[{n}]')" for n in range(6))
fronts = f"""SELECT wanted.name, {_FRONT_COLUMNS} FROM {{wanted}} CROSS JOIN json_each((
    SELECT json_group_array(json_array(due_at, seq, earlier, size, tried, ordering_key)) FROM (
        SELECT * FROM {{backlog}} WHERE destination = wanted.name AND ordered = :ordered
            AND due_at BETWEEN wanted.floor AND :until ORDER BY due_at, seq LIMIT :longest
    )
)) AS q"""
named_tenants = "destination = :destination AND tenant IN (SELECT name FROM {named})"
# A tenant has few arrivals here, since the enqueue's trigger can see those that exist.
take_arrivals = f"DELETE FROM {{arrivals}} WHERE {named_tenants}"
each_effect = """(SELECT q.destination, ordered, q.due_at, e.seq, tried
    FROM {backlog} q {queue.effects_between: q.seq - q.earlier; q.seq}) AS queued"""


def effects_between(first: str, last: str) -> str:
    return f"CROSS JOIN {{effects}} e ON e.seq BETWEEN {first} AND {last}"
