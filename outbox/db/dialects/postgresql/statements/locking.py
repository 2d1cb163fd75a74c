"""PostgreSQL's SQL for `outbox.store.delivery.locking`."""

_FUNCTIONS = {"exclusive": "pg_advisory_xact_lock", "shared": "pg_advisory_xact_lock_shared"}


def acquire(*locks: str) -> str:
    """Take advisory locks in order, then read the clock. The timeout frees a frozen holder's."""
    locked = "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), {durably}"
    for mode, name in map(str.split, locks):
        key = f"hashtextextended('{{schema}} {name} ' || CAST(:destination AS text), 0)"
        locked = f"SELECT {_FUNCTIONS[mode]}({key}) FROM ({locked} OFFSET 0) AS before"
    return f"SELECT {{now}} FROM ({locked} OFFSET 0) AS locked"
