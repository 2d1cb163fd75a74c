"""PostgreSQL's SQL for `outbox.store.recovery.lookups`."""


def among(rows: str) -> str:
    return f"ctid = ANY (ARRAY(SELECT ctid {rows}))"
