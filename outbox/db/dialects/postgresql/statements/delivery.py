"""PostgreSQL's SQL for enqueueing, claiming and changing effects."""

database_identity = """SELECT CAST(date_part('epoch', pg_postmaster_start_time()) * 1e6 AS bigint),
    CAST(current_database() AS text)"""
# PostgreSQL can't prepare a transaction that has sent a NOTIFY. With this, enqueue sends none.
mark_two_phase = "SET LOCAL outbox.two_phase = on"
_LOCK_FUNCTIONS = {"exclusive": "pg_advisory_xact_lock", "shared": "pg_advisory_xact_lock_shared"}
updated_token = "c.token"
_CLAIMS_ID = "CAST('{claims}' AS regclass)"
# Nobody asks for this lock in exclusive mode. It only shows the transaction in `time_writers`.
_SHOW_AS_TIME_WRITER = f"pg_advisory_xact_lock_shared(CAST({_CLAIMS_ID} AS integer), 0)"
# The other transactions that may have read the clock in order to store a deadline: those that have
# run `lock`, or write claims. The short sleep lets a caller poll this.
time_writers = f"""SELECT virtualtransaction FROM pg_sleep(0.005), pg_locks
    WHERE {_CLAIMS_ID} IN (relation, classid) AND mode IN ('RowExclusiveLock', 'ShareLock')
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND pid <> pg_backend_pid()"""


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
    shown = f"SELECT {_SHOW_AS_TIME_WRITER} FROM ({locked} OFFSET 0) AS locked"
    return f"SELECT {{now}} FROM ({shown} OFFSET 0) AS shown"
