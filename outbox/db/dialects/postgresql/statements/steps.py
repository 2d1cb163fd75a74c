"""PostgreSQL's SQL for `outbox.store.idempotency.steps`."""


def size(value: str) -> str:
    """Return the bytes in a text or a byte string. A large one is not read for this."""
    return f"octet_length({value})"
