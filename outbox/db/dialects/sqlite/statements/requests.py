"""SQLite's SQL for `outbox.store.idempotency.requests`."""

# Any write waits for the file's one write lock, even if it changes nothing.
try_lock = "DELETE FROM {claims} WHERE false RETURNING 1"
