"""The filter by which an operator selects effects to list or to act on."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, TypeAlias
from uuid import UUID

from outbox.common.durations import parse_duration
from outbox.common.redaction import brief
from outbox.errors import OutboxError
from outbox.model.keys import Key, check_name, key_text
from outbox.model.states import State

When: TypeAlias = datetime | date | timedelta | str


class InvalidFilter(OutboxError, ValueError):
    """A filter's value can't be understood."""


@dataclass(frozen=True, init=False)
class Filter:
    """Conditions that select effects, for listing them or acting on them.

    An effect must meet every condition that is given. Each may be given as text, the way that
    people type it. Empty text is refused, so that an unset shell variable can't widen an action to
    every effect.
    """

    destination: str | None
    state: State | None
    key: str | None  # the whole key
    key_prefix: str | None
    tenant: str | None
    subject: str | None
    error: str | None  # part of the latest attempt's error; A-Z match either case
    run: int | None  # the cursor run that enqueued the effect
    id: str | None
    since: datetime | None  # created at or after
    until: datetime | None  # created before
    # The last three conditions match only unknown and failed effects.
    cause: str | None  # as an incident names it
    changed_since: datetime | None  # became unknown or failed at or after
    changed_until: datetime | None

    def __init__(
        self,
        destination: str | None = None,
        state: State | str | None = None,
        *,
        key: str | None = None,
        key_prefix: str | None = None,
        tenant: Key | None = None,
        subject: Key | None = None,
        error: str | None = None,
        run: int | str | None = None,
        id: UUID | str | None = None,
        since: When | None = None,
        until: When | None = None,
        cause: str | None = None,
        changed_since: When | None = None,
        changed_until: When | None = None,
    ) -> None:
        if destination is not None:
            check_name(destination, "destination name", InvalidFilter)
        vars(self).update(
            destination=destination,
            state=None if state is None else _state(state),
            key=None if key is None else _text(key, "key"),
            key_prefix=None if key_prefix is None else _text(key_prefix, "key prefix"),
            tenant=None if tenant is None else _text(tenant, "tenant"),
            subject=None if subject is None else _text(subject, "subject"),
            error=None if error is None else _text(error, "error text"),
            run=None if run is None else _run(run),
            id=None if id is None else _id(id),
            since=None if since is None else parse_time(since),
            until=None if until is None else parse_time(until),
            cause=None if cause is None else _text(cause, "cause"),
            changed_since=None if changed_since is None else parse_time(changed_since),
            changed_until=None if changed_until is None else parse_time(changed_until),
        )
        if self.since and self.until and self.since >= self.until:
            raise InvalidFilter("`since` is not before `until`, so nothing can match. Swap them.")
        if self.changed_since and self.changed_until and self.changed_since >= self.changed_until:
            raise InvalidFilter("`changed_since` is not before `changed_until`. Swap them.")

    @property
    def is_by_incident(self) -> bool:
        """Whether the filter has a condition that only unknown and failed effects can meet."""
        return bool(self.cause or self.changed_since or self.changed_until)

    def narrowed(self, **parts: Any) -> "Filter":
        """Return a copy of the filter in which the conditions named in `parts` are replaced."""
        return Filter(**vars(self) | parts)


EVERYTHING = Filter()


def _state(value: str) -> State:
    try:
        return State(str(value).strip().lower())
    except ValueError:
        raise InvalidFilter(f"{brief(value)} is no state. Use {', '.join(State)}.") from None


def _text(value: Key, what: str) -> str:
    if value == "":
        raise InvalidFilter(f"The {what} is empty. Give some text, or leave that filter out.")
    try:
        return key_text(value, what)
    except OutboxError as error:
        raise InvalidFilter(str(error)) from None


def _run(value: int | str) -> int:
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,19}", text) and int(text) < 2**63:
        return int(text)
    raise InvalidFilter(f"{brief(value)} is no run's id. `outbox cursor show` lists the runs.")


def _id(value: UUID | str) -> str:
    try:
        return str(UUID(str(value).strip()))
    except ValueError:
        raise InvalidFilter(f"{brief(value)} is no effect's id, which is a UUID.") from None


def parse_time(value: When, now: datetime | None = None) -> datetime:
    """Return the datetime meant by a date, a time, or an age such as "2h" (two hours ago).

    A time with no zone is UTC, as are all the times that Onceward prints.
    """
    if isinstance(value, str | timedelta):
        with suppress(ValueError):
            return (now or datetime.now(UTC)) - timedelta(seconds=parse_duration(value))
    try:
        parsed = datetime.fromisoformat(str(value).strip().removesuffix(" UTC"))
    except ValueError:
        raise InvalidFilter(
            f'{brief(value)} is not a time. Write an age such as "2h", a date such as '
            '"2027-01-31", or a time such as "2027-01-31 14:30" (UTC) or "2027-01-31T14:30+01:00".'
        ) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
