"""One lock per destination, for every change that takes more than one statement."""

from outbox.store.sql import BEGIN, DURABLY, Program, Sql

# The timeout frees the lock if its holder freezes. On SQLite, BEGIN has taken the only lock.
_LOCK = Sql(
    postgresql=f"""SELECT {{now}} FROM (
        SELECT set_config('idle_in_transaction_session_timeout', '10s', true), {DURABLY},
            pg_advisory_xact_lock(hashtextextended('{{schema}} ' || CAST(:destination AS text), 0))
        OFFSET 0
    ) AS locked""",
    sqlite="SELECT {now}",
)


def begin_locked(destination: str) -> Program[int]:
    """Begin a transaction that holds the lock. Returns the time in microseconds."""
    yield BEGIN()
    [(now,)] = yield _LOCK(destination=destination)
    return int(now)
