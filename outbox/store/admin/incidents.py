"""Counts and finds unknown and failed effects by their cause, and by when they became so.

The database cuts each error down to its first words, so that a million effects come back as a few
rows. `outbox.model.causes` turns those words into a cause: a short label, the same for errors of
one kind. An encrypted error starts with a digest of its cause, so only one error needs decrypting
for each digest.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from outbox.db.keyring import TEXT_MARK
from outbox.db.sql import BEGIN_READ, Program, Sql, micros
from outbox.model.causes import (
    EXPIRED,
    GENERIC_PREFIXES,
    HEAD_CHARS,
    RESTORE,
    STATUS_PREFIXES,
    cause_in,
    cause_of,
)
from outbox.model.filters import Filter
from outbox.model.states import State
from outbox.store.delivery.owed_handlers import is_handled
from outbox.store.delivery.reading import Summary, claimed, summaries
from outbox.store.delivery.rows import read_status, to_json
from outbox.store.delivery.sealing import open_words
from outbox.store.delivery.tallies import standings_where

STATES = (State.UNKNOWN, State.FAILED)
_COUNTABLE_FIELDS = {"destination", "tenant", "state", "cause", "changed_since", "changed_until"}
_SEALED = to_json(TEXT_MARK).strip('"')


def _error_heads(source: str, more: str) -> str:
    """Return a subquery of unknown and failed effects, for grouping by cause.

    It filters by :destination, :state, :since and :until, and omits the seqs in `in_claims`.

    Its column `head` has the first words of the error. `source` is a FROM clause that has
    `standings` as `s`, and `more` is SQL to append to the WHERE clause. Searching the status's JSON
    text is much quicker than parsing it. It is also exact, because quotes inside an error are
    escaped. Failed `once` calls are left out: their callers were told.
    """
    return f"""(SELECT seq, destination, state, changed_at, was_released, CASE
        WHEN is_expired THEN '{EXPIRED}'
        WHEN is_restored THEN '{RESTORE}'
        WHEN substr(error, 1, 6) IN {STATUS_PREFIXES} THEN substr(error, 1, 8)
        WHEN substr(error, 1, {{position: error; ':'}} + 1) IN {GENERIC_PREFIXES}
            THEN substr(error, 1, {{position: error || '"'; '"'}} - 1)
        ELSE substr(error, 1, {{position: error || ':'; ':'}} - 1) END AS head
    FROM (
        SELECT seq, destination, state, changed_at,
            {{position: standing; '"attempts_forgiven":'}} AS was_released,
            state = 'failed' AND {{position: standing; '"stop":"expired"'}} > 0 AS is_expired,
            {{position: standing; '"restore":'}} > 0 AS is_restored,
            substr(standing, {{position: standing || '"error":"'; '"error":"'}} + 9, {HEAD_CHARS})
                AS error
        FROM {source}
        WHERE state NOT IN ('succeeded', 'pending', 'cancelled', 'abandoned')
            AND :destination IN ('', destination) AND :state IN ('', state)
            AND changed_at >= :since AND changed_at < :until
            AND NOT (state = 'failed' AND (SELECT by_caller FROM {{effects}} WHERE seq = s.seq))
            AND seq NOT IN (SELECT seq FROM {{in_claims}}) {more}
    ) AS unsettled) AS heads"""


_UNKNOWN_OR_FAILED = standings_where("counted_as IN ('unknown', 'failed')")
# The LIMIT keeps the planners from merging the subqueries and cutting each error several times.
_NOT_HANDLED = f"AND NOT {is_handled()} LIMIT {2**62}"
_OF_TENANT = """(SELECT s.* FROM {effects} e JOIN {standings} s
    ON s.destination = e.destination AND s.seq = e.seq WHERE e.tenant = :tenant) AS s"""
_BY_MINUTE, _BY_MINUTE_OF_TENANT = (
    Sql(
        f"""SELECT destination, state, head, min(changed_at), max(changed_at), count(*), max(seq),
            max(was_released) FROM {_error_heads(source, _NOT_HANDLED)}
        GROUP BY destination, state, head, changed_at / 60000000""",
        in_claims="seq bigint",
    )
    for source in (_UNKNOWN_OR_FAILED, _OF_TENANT)
)
_NEWEST = "AND seq < :before ORDER BY seq DESC LIMIT :limit"
_NEWEST_FIRST, _NEWEST_OF_TENANT = (
    Sql(f"SELECT seq, head FROM {heads} ORDER BY seq DESC", in_claims="seq bigint")
    for heads in (_error_heads("{standings} s", _NEWEST), _error_heads(_OF_TENANT, _NEWEST))
)
# Only effects in doubt have a check_at, so its index finds them.
_UNKNOWN_ATTEMPTS = Sql("""SELECT latest.standing, v.detail, CAST(e.id AS text) FROM (
        SELECT seq, standing FROM {standings}
        WHERE destination = :destination AND check_at IS NOT NULL ORDER BY check_at DESC LIMIT 50
    ) AS latest {probe: {effects} e; e.seq = latest.seq}
    {probe: {events} v; v.seq = latest.seq}
    WHERE NOT e.by_caller AND v.kind IN ('unknown', 'late_unknown')""")


class CauseCount(NamedTuple):
    """How many of a destination's effects one cause left unknown, or failed.

    `first_at` and `last_at` are when the first and the last of them entered that state, in
    microseconds.
    """

    destination: str
    state: State
    cause: str
    first_at: int
    last_at: int
    effects: int  # how many
    newest: int  # the highest seq
    released: bool  # an operator may have allowed some of them to be sent again before


def count_of(effect: Summary) -> CauseCount:
    """Return a `CauseCount` for this effect alone, so that it can be merged with others."""
    at, status = micros(effect.changed_at.timestamp()), effect.status
    kind = effect.destination, effect.state, cause_of(status)
    return CauseCount(*kind, at, at, 1, effect.seq, status.attempts_forgiven > 0)


def can_count(which: Filter) -> bool:
    """Return whether the filter uses only the fields that `counts` and `seqs` can search by."""
    return {name for name, value in vars(which).items() if value is not None} <= _COUNTABLE_FIELDS


def counts(which: Filter) -> Program[list[CauseCount]]:
    """Count the unknown and failed effects that match, by destination, state, cause and minute.

    Failures that `on_failed` deals with are left out.
    """
    yield BEGIN_READ()
    in_claims, found = yield from _in_claims(which)
    rows = yield (_BY_MINUTE_OF_TENANT if which.tenant else _BY_MINUTE)(
        **_parameters(which, in_claims)
    )
    causes = yield from _causes({row[2]: row[6] for row in rows})
    for name, state, head, first, last, n, seq, again in rows:
        found.append(CauseCount(name, State(state), causes[head], first, last, n, seq, again > 0))
    return [count for count in found if which.cause in (None, count.cause)]


def seqs(which: Filter, before: int, most: int) -> Program[tuple[list[int], int | None]]:
    """Find one page of the unknown and failed effects that match the filter.

    The `most` newest ones below the seq `before` are examined. Returns the seqs of the matches,
    newest first, and the `before` for the next page, which is None after the last page.
    """
    in_claims, counted = yield from _in_claims(which)
    newest_first = _NEWEST_OF_TENANT if which.tenant else _NEWEST_FIRST
    rows = yield newest_first(**_parameters(which, in_claims), before=before, limit=most)
    last = rows[-1][0] if len(rows) == most else None
    by_head = yield from _causes({head: seq for seq, head in rows})
    causes = {seq: by_head[head] for seq, head in rows}
    causes |= {c.newest: c.cause for c in counted if (last or 0) <= c.newest < before}
    found = [seq for seq, cause in causes.items() if which.cause in (None, cause)]
    return sorted(found, reverse=True), last


def matches(which: Filter, effect: Summary) -> bool:
    """Whether the effect is unknown or failed, and fits the filter's tenant, cause and times."""
    return (
        effect.state in STATES
        and which.tenant in (None, effect.tenant)
        and which.cause in (None, cause_of(effect.status))
        and (which.changed_since is None or which.changed_since <= effect.changed_at)
        and (which.changed_until is None or effect.changed_at < which.changed_until)
    )


def count_exceptions(destination: str) -> Program[list[tuple[str, int]]]:
    """Count attempts that ended unknown by their exception's "module:Class", commonest first.

    Only the attempts of at most 50 effects that are still in doubt are read.
    """
    found = Counter[str]()
    for status, stored, id in (yield _UNKNOWN_ATTEMPTS(destination=destination)):
        detail = open_words("detail", id, stored)
        raised = read_status(status).raised  # the history has only the class's own name
        if raised and raised.replace(":", ".").endswith("." + detail.partition(":")[0]):
            found[raised] += 1
    return found.most_common()


def _causes(examples: Mapping[str, int]) -> Program[dict[str, str]]:
    """Map the first words of each error to the error's cause.

    `examples` maps those words to the seq of an effect that has such an error. Where the words are
    encrypted, that effect's error is decrypted to find the cause.
    """
    causes = {head: cause_in(head) for head in examples}
    if sealed := {seq: head for head, seq in examples.items() if head.startswith(_SEALED)}:
        for effect in (yield from summaries(None, sealed)):
            causes[sealed[effect.seq]] = cause_of(effect.status)
    return causes


def _in_claims(which: Filter) -> Program[tuple[list[int], list[CauseCount]]]:
    """Return the seqs of all claimed effects, and a `CauseCount` for each one that matches.

    The SQL skips claimed effects, since their state depends on whether the lease has lapsed.
    """
    in_claims = yield from claimed(which.destination)
    states = [state for state in STATES if which.state in (None, state)]
    unsettled = [seq for seq, effect in in_claims.items() if effect.state in states]
    effects = (yield from summaries(which.destination, unsettled)) if unsettled else []
    return list(in_claims), [count_of(effect) for effect in effects if matches(which, effect)]


def _parameters(which: Filter, in_claims: Collection[int]) -> dict[str, Any]:
    def stored(time: datetime | None, otherwise: int) -> int:
        return otherwise if time is None else micros(time.timestamp())

    return {
        "destination": which.destination or "",
        "tenant": which.tenant,
        "state": which.state.value if which.state else "",
        "since": stored(which.changed_since, 0),
        "until": stored(which.changed_until, 2**62),
        "in_claims": in_claims,
    }
