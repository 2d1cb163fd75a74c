"""The locks that a change takes on its destination when it needs more than one statement.

Each destination has two locks, `effects` and `lines`, always taken in that order. A `Change` takes
both, so only one runs at a time. A claim of ordered effects takes only `lines`, so it overlaps with
neither a change nor another such claim.
"""

from outbox.db.sql import BEGIN, COMMIT, Program, Sql, has_stepped, steady_time

EVERYTHING = Sql("{delivery.lock: exclusive effects; exclusive lines}")
LINES = Sql("{delivery.lock: exclusive lines}")


def begin_locked(destination: str, locks: Sql = EVERYTHING) -> Program[int]:
    """Begin a transaction, take the destination's `locks`, and return the database's time in µs.

    `locks` is `EVERYTHING`, for both locks, or `LINES`. If the time shows a clock step, the step is
    dealt with first, and the transaction begins again.
    """
    while True:
        yield BEGIN()
        now = yield from lock(destination, locks)
        if not (yield from has_stepped(now)):
            return now
        yield COMMIT()
        yield from steady_time()


def lock(destination: str, locks: Sql) -> Program[int]:
    """Take the destination's `locks` (`EVERYTHING` or `LINES`) in the open transaction.

    Returns the database's time in µs once they are held.
    """
    [(now,)] = yield locks(destination=destination)
    return int(now)
