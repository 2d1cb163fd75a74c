"""SQLite's SQL for `outbox.store.delivery.changes`."""


def unqueue(keys: str) -> str:
    return f"""DELETE FROM {{queue}}
        WHERE destination = :destination AND (ordered, due_at, seq) IN ({keys})"""
