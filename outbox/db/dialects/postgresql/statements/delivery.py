"""PostgreSQL's SQL for enqueueing, claiming and changing effects."""

database_identity = """SELECT CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS bigint),
    CAST(current_database() AS text)"""
# PostgreSQL can't prepare a transaction that has sent a NOTIFY. With this, enqueue sends none.
mark_two_phase = "SET LOCAL outbox.two_phase = on"
_LOCK_FUNCTIONS = {"exclusive": "pg_advisory_xact_lock", "shared": "pg_advisory_xact_lock_shared"}
updated_token = "c.token"


def lock(*locks: str) -> str:
    """Return SQL that takes the advisory locks `locks` on a destination, then reads the clock.

    Each lock is a mode, "shared" or "exclusive", then a space and a name. They are taken in the
    order given. The SQL also has the server end the session if the transaction idles for 10 s, so
    that a frozen process loses its locks.
    """
    locked = "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), {durably}"
    for mode, name in map(str.split, locks):
        key = f"hashtextextended('{{schema}} {name} ' || CAST(:destination AS text), 0)"
        locked = f"SELECT {_LOCK_FUNCTIONS[mode]}({key}) FROM ({locked} OFFSET 0) AS before"
    return f"SELECT {{now}} FROM ({locked} OFFSET 0) AS locked"
