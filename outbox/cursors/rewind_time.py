"""Finds the position that a cursor had at a given time, for a rewind."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from outbox.cursors.lineage import restorable, since
from outbox.cursors.positions import brief, same
from outbox.db.sql import Program
from outbox.errors import ActionRefused
from outbox.model.filters import InvalidFilter, When, parse_time
from outbox.store.cursors import history
from outbox.store.cursors.rows import StoredChange, StoredCursor

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class PastPosition(NamedTuple):
    position: Any
    reached_at: datetime
    clock_went_back: bool  # the clock passed that time more than once


def position_at(
    when: When, cursor: StoredCursor, lineage: list[StoredChange]
) -> Program[PastPosition]:
    """Return the position that the cursor had at the time `when`.

    Rewinding to it makes the job repeat every later advance. Raises ActionRefused if the position
    is not known, or belongs to another source or schema than the cursor has now.
    """
    time = _micros(when, cursor)
    then, following, clock_went_back = yield from history.around(cursor, time)
    if following is None and time > cursor.now:
        raise ActionRefused(
            f"That time is in the future: the database's clock says {_shown(cursor.now)}. Nothing "
            'changed. A time with no zone is UTC, so add yours, as in "2027-01-31T14:30+01:00".'
        )
    if then is None:
        raise ActionRefused(
            f"The cursor {cursor.address} did not exist at that time. Nothing changed. It began "
            f"at {brief(lineage[0].change.after.position)}, at {_shown(lineage[0].at)}. Give that "
            "time or a later one, or give a position with --to."
        )
    _check_source_and_schema(then.number, cursor, lineage)
    if following and following.number > then.number + 1 and then.at < time:
        _check_gap(then, following)
    return PastPosition(then.position, _datetime(then.at), clock_went_back)


def _micros(when: When, cursor: StoredCursor) -> int:
    if isinstance(when, datetime) and when.utcoffset() is None:
        raise ActionRefused(
            f"The datetime {when} has no time zone, so it could be hours off. Nothing changed. "
            "Give it a tzinfo, or call its .astimezone() if it is local time."
        )
    try:
        # The database dates the advances, so an age counts from its clock and not from this host's.
        return (parse_time(when, _datetime(cursor.now)) - _EPOCH) // _MICROSECOND
    except InvalidFilter as error:
        raise ActionRefused(str(error)) from None


def _check_source_and_schema(step: int, cursor: StoredCursor, lineage: list[StoredChange]) -> None:
    """Raise ActionRefused if, at `step`, the cursor had another source or schema than now."""
    then = [stored.change.after for stored in lineage if stored.step <= step][-1]
    today = cursor.source, cursor.schema
    if (then.source, then.schema) == today:
        return
    began = next(
        stored
        for stored in lineage
        if stored.step > step and (stored.change.after.source, stored.change.after.schema) == today
    )
    fix = f"Give {_shown(began.at)} or a later time, or give a position with --to."
    if then.source != cursor.source:
        was = f"read the source {then.source!r}, not {cursor.source!r}"
    else:
        was = f"had the schema {then.schema!r}, not {cursor.schema!r}"
        if since(restorable(lineage), then.schema):
            restore = cursor.address.command(
                "restore", schema=then.schema, expect_generation=cursor.generation, reason="rewind"
            )
            fix += f" Or run `{restore}`, rewind, and migrate again."
    raise ActionRefused(f"At that time the cursor {cursor.address} {was}. Nothing changed. {fix}")


def _check_gap(then: history.DatedStep, following: history.DatedStep) -> None:
    """Raise ActionRefused if pruning has made the cursor's position at the wanted time unknown.

    `then` and `following` are the nearest unpruned steps before and after that time. If their
    positions differ, the cursor moved at an unknown time between them, and using `then` could
    rewind it months too far.
    """
    if not same(then.position, following.position):
        raise ActionRefused(
            "The advances of that time were pruned, so the position is not known. Nothing changed. "
            f"The cursor was at {brief(then.position)} at {_shown(then.at)}, and at "
            f"{brief(following.position)} at {_shown(following.at)}. Give one of those times, or "
            "give a position with --to."
        )


def _datetime(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def _shown(micros: int) -> str:
    """Format a time to the microsecond, so that pasting it into --at finds exactly its step."""
    return _datetime(micros).isoformat()
