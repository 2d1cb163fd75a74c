"""SQLite's SQL for enqueueing, claiming and changing effects."""

# A SELECT would begin a read transaction, whose later write would not wait for the write lock.
database_identity = "PRAGMA database_list"
updated_token = "token"  # RETURNING does not know the table's alias
time_writers = "SELECT 1 WHERE false"  # the caller has the one write lock


def lock(*locks: str) -> str:
    """Return SQL that reads the clock and locks nothing, since BEGIN has taken the write lock."""
    return "SELECT {now}"
