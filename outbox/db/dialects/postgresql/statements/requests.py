"""PostgreSQL's SQL for `outbox.store.idempotency.requests`."""

try_lock = """SELECT 1 WHERE NOT pg_try_advisory_xact_lock(
    hashtextextended('{schema} request ' || CAST(:id AS text), 0)
)"""
