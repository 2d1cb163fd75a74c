"""PostgreSQL's SQL for `outbox.store.delivery.queue`."""

_AT_KEY = """q.destination = k.destination AND q.ordered = k.ordered AND q.due_at = k.due_at
    AND q.seq = k.seq"""
locking_probe = f"CROSS JOIN LATERAL (SELECT * FROM {{backlog}} q WHERE {_AT_KEY} FOR UPDATE) AS q"
delete_rows = f"""DELETE FROM {{backlog}} WHERE ctid = ANY (ARRAY(
    SELECT q.ctid FROM (SELECT * FROM {{keys}}) AS k {{probe: {{backlog}} q; {_AT_KEY}}}))"""
fronts = """SELECT wanted.name, q.* FROM {wanted} CROSS JOIN LATERAL (
    SELECT due_at, seq, earlier, size, tried, ordering_key FROM {backlog}
    WHERE destination = wanted.name AND ordered = :ordered
        AND due_at BETWEEN wanted.floor AND :until ORDER BY due_at, seq LIMIT wanted.length
) AS q"""
take_arrivals = """DELETE FROM {arrivals} WHERE ctid = ANY (ARRAY(
    SELECT a.ctid FROM {named} CROSS JOIN LATERAL (
        SELECT ctid FROM {arrivals} WHERE destination = :destination AND tenant = named.name
        ORDER BY due_at, seq LIMIT :each
    ) AS a))"""
named_tenants = """ctid = ANY (ARRAY(SELECT t.ctid FROM {named}
    {probe: {tenants} t; t.destination = :destination AND t.tenant = named.name}))"""
taken_seqs = """(SELECT '[' || string_agg(CASE WHEN first = last THEN CAST(last AS text)
    ELSE concat('[', first, ',', last, ']') END, ',') || ']' FROM taken)"""
# A FROM item like the table `backlog`, with one row for each effect.
each_effect = """(SELECT destination, ordered, due_at, generate_series(seq - earlier, seq) AS seq,
    tried FROM {backlog}) AS queued"""


def effects_between(first: str, last: str) -> str:
    return f"""CROSS JOIN LATERAL (
        SELECT * FROM {{effects}} WHERE seq BETWEEN {first} AND {last} ORDER BY seq OFFSET 0
    ) AS e"""


def take(where: str, locking: str) -> str:
    """Return the CTEs with which a claim removes effects from the front of the queue.

    `where` picks rows of `backlog`, and `locking` is their FOR UPDATE clause, if any. `summed` has
    the first rows, each with how far the running totals exceed `:limit` effects and `:max_bytes`.
    `full_at` is the first row that reaches either limit, and `kept` is how many of its effects stay
    in the queue. `taken` has the spans that the claim gets.

    A CTE is computed only as far as it is read, so `full_at` stops the locking of further rows.
    `taken` comes from what was really deleted or shortened: a row that another claim has shortened
    since our snapshot can be locked, but its new version is invisible to the DELETE.
    """
    return f"""summed AS MATERIALIZED (
        SELECT ctid, size, row_number() OVER ahead AS n,
            sum(earlier + 1) OVER ahead - :limit AS extra_effects,
            sum((earlier + 1) * size) OVER ahead - :max_bytes AS extra_bytes, earlier
        FROM (
            SELECT ctid, earlier, size FROM {{backlog}} WHERE {where}
            ORDER BY due_at, seq LIMIT :limit {locking}
        ) AS locked WINDOW ahead AS (ROWS UNBOUNDED PRECEDING)
    ), full_at AS (
        SELECT ctid, n, earlier, greatest(extra_effects, extra_bytes / greatest(size, 1)) AS kept
        FROM summed WHERE extra_effects >= 0 OR extra_bytes >= 0 LIMIT 1
    ), emptied AS (
        DELETE FROM {{backlog}} WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM summed LIMIT (SELECT n - CAST(kept > 0 AS integer) FROM full_at)
        )) RETURNING due_at, seq - earlier AS first, seq AS last, tried
    ), shortened AS (
        UPDATE {{backlog}} SET earlier = (SELECT kept - 1 FROM full_at)
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM full_at WHERE kept > 0))
        RETURNING due_at, seq - (SELECT earlier FROM full_at), seq - earlier - 1, tried
    ), taken AS MATERIALIZED (
        SELECT * FROM emptied UNION ALL SELECT * FROM shortened ORDER BY due_at, last
    )"""
