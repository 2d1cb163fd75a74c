"""PostgreSQL's SQL for `outbox.store.delivery.changes`."""


def unqueue(keys: str) -> str:
    return f"""DELETE FROM {{queue}} WHERE ctid = ANY (ARRAY(
        SELECT q.ctid FROM ({keys} OFFSET 0) AS k {{probe: {{queue}} q; q.destination = :destination
            AND q.ordered = k.ordered AND q.due_at = k.due_at AND q.seq = k.seq}}))"""
