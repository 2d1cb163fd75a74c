"""Stores the ids of the messages that each consumer has accepted, to recognize repeats."""

from collections.abc import Sequence

from outbox.db.sql import Program, Sql, micros, skipped_since, steady_time

_ADD = "INSERT INTO {inbox} (consumer, message, accepted_at)"
_ACCEPT_ONE = Sql(
    f"{_ADD} VALUES (:consumer, :message, {{now}}) ON CONFLICT DO NOTHING RETURNING 1"
)
_ACCEPT_MANY = Sql(
    f"""{_ADD} SELECT :consumer, message, (SELECT {{now}}) FROM {{given}} WHERE true
    ON CONFLICT DO NOTHING RETURNING message""",
    given="message text",
)
_END_OF_PAGE = Sql("""SELECT max(message) FROM (
    SELECT message FROM {inbox} WHERE consumer = :consumer AND message > :after
    ORDER BY message LIMIT 10000
) AS page""")
_FORGET = Sql(f"""DELETE FROM {{inbox}}
    WHERE consumer = :consumer AND message > :after AND message <= :last
    AND accepted_at < {{now}} - :age
    AND accepted_at + {skipped_since("accepted_at")} < {{now}} - :age
    RETURNING 1""")


def accept(consumer: str, message: str) -> Program[bool]:
    """Record a message's id in the consumer's transaction. Returns whether the id is new."""
    return bool((yield _ACCEPT_ONE(consumer=consumer, message=message)))


def accept_many(consumer: str, messages: Sequence[str]) -> Program[list[bool]]:
    """Record messages in the consumer's transaction. Returns, for each, whether it is new."""
    ordered = sorted(set(messages))  # overlapping batches then can't deadlock each other
    rows = yield _ACCEPT_MANY(consumer=consumer, given=ordered)
    new = {message: True for (message,) in rows}
    return [new.pop(message, False) for message in messages]


def forget(consumer: str, older_than: float) -> Program[int]:
    """Delete the consumer's old message ids, committing page by page. Returns how many."""
    yield from steady_time()
    count, after = 0, ""
    while last := (yield _END_OF_PAGE(consumer=consumer, after=after))[0][0]:
        rows = yield _FORGET(consumer=consumer, after=after, last=last, age=micros(older_than))
        count, after = count + len(rows), last
    return count
