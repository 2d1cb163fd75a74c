"""Stores and finds bookmarks, which say where a Kafka topic ended before records were sent.

`outbox.model.bookmarks` explains how a lookup uses them.
"""

from collections.abc import Collection, Mapping

import msgspec

from outbox.db.sql import BEGIN, Program, Sql, micros
from outbox.model.bookmarks import Bookmark
from outbox.store.delivery.rows import to_json

_OF_DESTINATION = "FROM {bookmarks} WHERE destination = :destination"
_DURABLE_NOW = Sql("SELECT {now}, {durably}")
_NEWEST = Sql(
    f"SELECT max((SELECT max(at) {_OF_DESTINATION} AND log = name)) FROM {{logs}}", logs="name text"
)
_ADD = Sql(
    """INSERT INTO {bookmarks} (destination, log, at, log_id, ends, taken_at, after_restore)
    SELECT :destination, log, :at, log_id, ends, taken_at, (SELECT max(n) FROM {restores})
    FROM {taken} WHERE true ON CONFLICT DO NOTHING""",
    taken="log text, log_id text, ends text, taken_at bigint",
)
_FORGET = Sql(
    """DELETE FROM {bookmarks}
    WHERE destination = :destination AND log IN (SELECT log FROM {logs}) AND at < :before""",
    logs="log text",
)
_OF_LOG = f"""{_OF_DESTINATION} AND log = :log
    AND (CAST(:restore AS bigint) = 0 OR coalesce(after_restore, 0) < :restore)"""
_AROUND = Sql(
    f"""SELECT at, log_id, ends, taken_at {_OF_LOG} AND at IN (
        SELECT (SELECT max(at) {_OF_LOG} AND at < moment) FROM {{moments}}
        UNION SELECT (SELECT min(at) {_OF_LOG} AND at >= moment) FROM {{moments}}
        UNION SELECT max(at) {_OF_LOG}
    ) ORDER BY at""",
    moments="moment bigint",
)


def add(
    destination: str, taken: Mapping[str, Bookmark], not_before: float, keep_for: float
) -> Program[float]:
    """Store the bookmarks in `taken`, which is by log (Kafka topic), and return their timestamp.

    They all get the same timestamp, in seconds. It is at least `not_before`, and later than that of
    any stored bookmark of these logs, even if the clock has gone back. These logs' bookmarks that
    are older than `keep_for` seconds are deleted.
    """
    yield BEGIN()
    [(now, _)] = yield _DURABLE_NOW()
    [(newest,)] = yield _NEWEST(destination=destination, logs=list(taken))
    at = max(int(now), micros(not_before), (newest or 0) + 1)
    rows = [
        (log, log_id, to_json(ends), taken_at and micros(taken_at))
        for log, (log_id, ends, taken_at) in taken.items()
    ]
    yield _ADD(destination=destination, at=at, taken=rows)
    yield _FORGET(destination=destination, logs=list(taken), before=now - micros(keep_for))
    return at / 1e6


def around(
    destination: str, log: str, moments: Collection[float], restore: int
) -> Program[list[tuple[float, Bookmark]]]:
    """Return the bookmarks of `log` just before and after each time in `moments`, and the newest.

    They come as (time, bookmark) pairs, oldest first. Unless `restore` is 0, those stored after the
    restore with that number are left out.
    """
    rows = yield _AROUND(
        destination=destination, log=log, moments=list(map(micros, moments)), restore=restore
    )
    return [
        (at / 1e6, Bookmark(log_id, msgspec.json.decode(ends), taken_at and taken_at / 1e6))
        for at, log_id, ends, taken_at in rows
    ]
