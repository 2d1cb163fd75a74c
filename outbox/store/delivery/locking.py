"""Each destination's locks, for every change that takes more than one statement.

There are two, taken in this order. `effects` keeps changes by the rules apart from each other and
from ordered successes. `lines` keeps all that frees an ordering key apart from ordered claims.
"""

from outbox.db.sql import BEGIN, COMMIT, DURABLY, Program, Sql, has_stepped, steady_time


def _locking(**modes: str) -> Sql:
    """The timeout frees the locks if their holder freezes. On SQLite, BEGIN takes the only one."""
    locked = f"SELECT set_config('idle_in_transaction_session_timeout', '10s', true), {DURABLY}"
    for name, mode in modes.items():
        key = f"hashtextextended('{{schema}} {name} ' || CAST(:destination AS text), 0)"
        locked = f"SELECT pg_advisory_xact_{mode}({key}) FROM ({locked} OFFSET 0) AS before"
    return Sql(
        postgresql=f"SELECT {{now}} FROM ({locked} OFFSET 0) AS locked", sqlite="SELECT {now}"
    )


EVERYTHING = _locking(effects="lock", lines="lock")
LINES = _locking(lines="lock")
OWN_EFFECTS = _locking(effects="lock_shared")


def begin_locked(destination: str, what: Sql = EVERYTHING) -> Program[int]:
    """Begin a transaction that holds locks. Returns a time, in µs, that is safe to decide by."""
    while True:
        yield BEGIN()
        now = yield from lock(destination, what)
        if not (yield from has_stepped(now)):
            return now
        yield COMMIT()
        yield from steady_time()


def lock(destination: str, what: Sql) -> Program[int]:
    [(now,)] = yield what(destination=destination)
    return int(now)
