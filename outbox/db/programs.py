"""Running programs: generators that yield statements and are sent the resulting rows.

A program never waits for the database itself, so the same program serves blocking and async
connections of every driver.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from outbox.common.generators import drive, run_awaiting, run_blocking
from outbox.db.failures import sqlstate
from outbox.db.sql import BEGIN, BEGIN_READ, COMMIT, Program, Rows, Sql, Step, T

_LIMIT_IDLING = Sql("{limit_idling}")
_SERIALIZATION_FAILURE = "40001"


def run(program: Program[T], execute: Callable[[Sql, dict[str, Any]], Rows]) -> T:
    """Run a program to its end with a blocking `execute`, and return the program's result."""
    return run_blocking(program, lambda step: execute(*step))


async def run_async(
    program: Program[T], execute: Callable[[Sql, dict[str, Any]], Awaitable[Rows]]
) -> T:
    """Run a program to its end with an async `execute`, and return the program's result."""
    return await run_awaiting(program, lambda step: execute(*step))


def committed(program: Program[T]) -> Program[T]:
    """Wrap a program so that a transaction which it leaves open is committed when it returns."""
    in_transaction = False

    def answer(step: Step) -> "Program[Rows]":  # quoted, or each call would build the type
        nonlocal in_transaction
        sql = step[0]
        in_transaction = sql in (BEGIN, BEGIN_READ) or (in_transaction and sql is not COMMIT)
        try:
            return (yield step)
        except Exception as error:
            if in_transaction or sql is COMMIT or sqlstate(error) != _SERIALIZATION_FAILURE:
                raise
        # A lone statement runs at the default isolation level, which we can't set on a pooled or
        # borrowed connection. The statement was rolled back, so it is safe to repeat.
        yield BEGIN()
        yield _LIMIT_IDLING()
        rows = yield step
        yield COMMIT()
        return rows

    result = yield from drive(program, answer)
    if in_transaction:
        yield COMMIT()
    return result
