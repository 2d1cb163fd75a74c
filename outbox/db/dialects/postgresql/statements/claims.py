"""PostgreSQL's SQL for `outbox.store.delivery.claims`."""

seqs_as_json = "array_to_json(array_agg(seq))"


def take_due_rows(due: str) -> str:
    """CTEs that delete due rows up to :max_bytes as `taken`, skipping rows that others lock."""
    return f"""locked AS (SELECT ctid, size {due} FOR UPDATE SKIP LOCKED),
    taken AS (
        DELETE FROM {{queue}} WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM (
                SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS ahead FROM locked
            ) AS sized WHERE ahead < :max_bytes
        )) RETURNING due_at, seq, tried
    )"""
