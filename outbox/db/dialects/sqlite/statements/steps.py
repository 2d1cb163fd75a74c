"""SQLite's SQL for `outbox.store.idempotency.steps`."""


def size(value: str) -> str:
    """Return the bytes in a text or a byte string."""
    return f"length(CAST({value} AS blob))"
