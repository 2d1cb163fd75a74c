"""SQLite's SQL for `outbox.db.adapters`, which joins the application's transaction."""

# A SELECT would begin a read, and SQLite does not wait for the lock to make that a write.
identity = "PRAGMA database_list"
