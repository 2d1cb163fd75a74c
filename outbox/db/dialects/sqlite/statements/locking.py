"""SQLite's SQL for `outbox.store.delivery.locking`."""


def acquire(*locks: str) -> str:
    """Only read the clock, since BEGIN has already taken the database's one write lock."""
    return "SELECT {now}"
