"""SQLite's SQL for the steps of jobs."""


def size(value: str) -> str:
    """Return SQL for the size in bytes of a text or blob value."""
    return f"length(CAST({value} AS blob))"


def unsynced_unless(condition: str) -> str:
    return "NULL"  # a statement can't change how its own commit is synced
