"""SQLite's SQL for `outbox.store.recovery.lookups`."""


def among(rows: str) -> str:
    return f"rowid IN (SELECT rowid {rows})"
