"""SQLite's SQL for `outbox.store.cursors`. A writer already holds the database's one lock."""

limit_lock_wait = lock = "SELECT 1"
lock_for_advance = ""
site = server = "''"
transaction = ":transaction"  # SQLite has no transaction ids, so Python makes one up
row_xid = "NULL"
made_in_transaction = "true"  # SQLAlchemy and Django tell us where each transaction starts
