"""Finds the effects that match a filter, newest first.

Most filters have no index on `effects`, because one would slow every enqueue. So a search by state,
error or destination reads the status and queue tables, whose rows are small. A search by any other
field reads `effects`.
"""

import string
from collections.abc import Collection
from copy import copy
from functools import cache
from typing import Any

from outbox.common.batches import slices
from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN_READ, Program, Sql, micros
from outbox.model.filters import Filter
from outbox.model.states import State
from outbox.model.subjects import digest_of
from outbox.store.admin import incidents
from outbox.store.delivery import successes
from outbox.store.delivery.queue import INTAKE
from outbox.store.delivery.reading import ClaimedEffect, Summary, claimed, summaries
from outbox.store.delivery.rows import STATUS_JOIN, to_json
from outbox.store.delivery.sealing import require_readable
from outbox.store.delivery.tenant_queues import belongs_to, destination_of
from outbox.store.recovery import lookups

NEWEST = 2**62
_MOST_PROBED = 10_000  # with more candidates than this, reading the ledger in order is cheaper
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

_CONDITIONS_ON_EFFECTS = {
    "destination": "e.destination = :destination",
    "key": "e.key = :key",
    "key_prefix": "{admin.key_has_prefix}",
    "tenant": "e.tenant = :tenant",
    "subject": "e.subject IN (:subject, :subject_digest)",
    "run": "e.run = :run",
    "id": "e.id = :id",
    "since": "e.created_at >= :since",
    "until": "e.created_at < :until",
}


def names_in(table: str) -> str:
    """Return a WITH clause that defines `names`, the distinct destinations in `table`.

    It costs one index lookup for each destination, where DISTINCT would read every row.
    """
    first = f"SELECT {destination_of('destination')} FROM {{{table}}}"  # it may be a tenant's row
    return f"""WITH RECURSIVE names (name) AS (
        SELECT ({first} ORDER BY destination LIMIT 1)
        UNION ALL SELECT ({first} WHERE destination > name || '!' ORDER BY destination LIMIT 1)
        FROM names WHERE name IS NOT NULL
    )"""


_NAMES = [
    Sql(f"{names_in(table)} SELECT name FROM names WHERE name IS NOT NULL")
    for table in ("standings", "successes", "backlog", "lines", "claims")
]


def destinations() -> Program[list[str]]:
    """Return the names of the destinations that have an effect."""
    names: set[str] = set()
    for statement in _NAMES:
        names.update(name for (name,) in (yield statement()))
    return sorted(names)


def page(which: Filter, before: int, limit: int) -> Program[list[Summary]]:
    """Return up to `limit` matching effects whose seq is below `before`, newest first."""
    found = yield from seqs(which, before, limit)
    return (yield from summaries(which.destination, found))


def still_matching(which: Filter, found: Collection[int]) -> Program[list[Summary]]:
    """Load effects that `seqs` found earlier, leaving out those that no longer match the filter."""
    yield BEGIN_READ()
    effects = yield from summaries(which.destination, found)
    return [effect for effect in effects if _still_fits(which, effect)]


def in_doubt(destination: str, which: Filter) -> Program[list[int]]:
    """Return the seqs of the matching effects that are in doubt, oldest first."""
    yield BEGIN_READ()
    stored = yield from lookups.in_doubt(destination)
    in_claims = yield from claimed(destination)
    lapsed = [seq for seq, effect in in_claims.items() if effect.state is State.UNKNOWN]
    found = set((yield from _match_fixed_fields(which, stored + lapsed)))
    by_status = which.state or which.error or which.is_by_incident
    for some in slices(list(found), _MOST_PROBED) if by_status else ():
        effects = yield from summaries(destination, some)
        found -= {effect.seq for effect in effects if not _still_fits(which, effect)}
    return sorted(found)


def count_unknown(destination: str, which: Filter) -> Program[int]:
    """Count the destination's unknown effects that match the filter."""
    if which.state not in (None, State.UNKNOWN):
        return 0
    narrowed = which.narrowed(destination=destination, state=State.UNKNOWN)
    return len((yield from seqs(narrowed, NEWEST, NEWEST)))


def seqs(which: Filter, before: int, limit: int) -> Program[list[int]]:
    """Return the seqs of up to `limit` matching effects below the seq `before`, newest first."""
    yield BEGIN_READ()
    if which.is_by_incident:
        return (yield from _by_incident(which, before, limit))
    search = _by_encrypted_error if which.error and keyring().is_on else _by_sql
    return (yield from search(which, before, limit))


def _by_encrypted_error(which: Filter, before: int, limit: int) -> Program[list[int]]:
    """Do what `seqs` does, for a filter on error text in an encrypted ledger.

    SQL can't read the errors. It finds the effects that have any error, and Python decrypts those
    errors and compares them.
    """
    any_error, found = copy(which), list[int]()
    vars(any_error)["error"] = ""
    while len(found) < limit and (some := (yield from _by_sql(any_error, before, _MOST_PROBED))):
        effects = yield from summaries(which.destination, some)
        found += [effect.seq for effect in effects if _status_fits(which, effect)]
        before = some[-1]
    return found[:limit]


def _by_sql(which: Filter, before: int, limit: int) -> Program[list[int]]:
    """Do what `seqs` does, for a filter whose every field SQL can test."""
    given, fields = _parameters(which), _fixed_fields(which)
    by_status = which.state is not None or which.error is not None
    by_fixed_field = bool({*fields} - {"destination"})
    if not by_status and (by_fixed_field or not fields):
        rows = yield _from_effects(fields)(**given, before=before, limit=limit, in_claims=[])
        return [seq for (seq,) in rows]

    in_claims = yield from claimed(which.destination)
    if not by_fixed_field:
        return (yield from _by_status(which, in_claims, before, limit))
    # Few effects usually have the state or error, so check those first. If there are too many,
    # read the rest of the effects table in order.
    most = max(limit, _MOST_PROBED)
    candidates = yield from _by_status(which, in_claims, before, most)
    found = set((yield from _match_fixed_fields(which, candidates)))
    if len(found) < limit and len(candidates) == most:
        before = candidates[-1]
        rest = _from_effects(fields, which.state is not None, which.error is not None)
        rows = yield rest(
            **given, before=before, limit=limit - len(found), in_claims=list(in_claims)
        )
        found.update(seq for (seq,) in rows)
        found.update(
            (yield from _match_fixed_fields(which, _matching_claimed(which, in_claims, before)))
        )
    return sorted(found, reverse=True)[:limit]


def _by_incident(which: Filter, before: int | None, limit: int) -> Program[list[int]]:
    """Do what `seqs` does, for a filter on the cause or on the time of the last change."""
    found: list[int] = []
    while before is not None and len(found) < limit:
        some, before = yield from incidents.seqs(which, before, _MOST_PROBED)
        some = yield from _match_fixed_fields(which, some)
        if which.error:
            effects = yield from summaries(which.destination, some)
            some = [effect.seq for effect in effects if _status_fits(which, effect)]
        found += some
    return sorted(found, reverse=True)[:limit]


def _by_status(
    which: Filter, in_claims: dict[int, ClaimedEffect], before: int, limit: int
) -> Program[list[int]]:
    """Return the newest `limit` seqs below `before` with the filter's destination, state and error.

    The filter's other fields are ignored. `in_claims` has the effects that are claimed now.
    """
    given = _parameters(which) | {"before": before, "limit": limit + len(in_claims)}
    by_error = which.error is not None
    states = set(State if which.state is None else [which.state]) - {State.RUNNING}
    statements = [_from_statuses(s, by_error) for s in states - {State.SUCCEEDED}]
    if which.state is None and not by_error:
        statements = [_from_statuses(None, False)]
    elif which.state is State.SUCCEEDED and not by_error:
        statements = [_from_statuses(State.SUCCEEDED, False)]
    names = [which.destination] if which.destination else (yield from destinations())
    steps = [one(**given | {"destination": name}) for one in statements for name in names]
    if State.PENDING in states and not by_error:
        steps += [statement(**given) for statement in _untried(which.destination is not None)]
    found = set(_matching_claimed(which, in_claims, before))
    if State.SUCCEEDED in states and not by_error:
        for name in names:
            found.update((yield from successes.newest(name, before, limit)))
    for step in steps:
        found.update(seq for (seq,) in (yield step) if seq not in in_claims)
    return sorted(found, reverse=True)[:limit]


def _match_fixed_fields(which: Filter, candidates: list[int]) -> Program[list[int]]:
    """Keep the candidates that match the parts of the filter that never change, such as key."""
    if fields := tuple(name for name in _fixed_fields(which) if name != "destination"):
        return [seq for (seq,) in (yield _among(fields)(**_parameters(which), wanted=candidates))]
    return candidates


def _matching_claimed(which: Filter, in_claims: dict[int, ClaimedEffect], before: int) -> list[int]:
    """Return the seqs below `before` of the effects in `in_claims` that match the filter.

    This is done in Python, because no table has a claimed effect's current state.
    """
    return [
        seq for seq, effect in in_claims.items() if seq < before and _status_fits(which, effect)
    ]


def _status_fits(which: Filter, effect: ClaimedEffect | Summary) -> bool:
    """Whether the effect has the filter's state and error text."""
    if which.error:
        require_readable(effect.error)
    in_error = _lower(which.error or "") in _lower(effect.error or "")
    return in_error and which.state in (None, effect.state)


def _still_fits(which: Filter, effect: Summary) -> bool:
    """Check the filter's fields that can change: state, error, cause and time of change."""
    in_incident = not which.is_by_incident or incidents.matches(which, effect)
    return in_incident and _status_fits(which, effect)


def _lower(text: str) -> str:
    return text.translate(_ASCII_LOWER)


def _parameters(which: Filter) -> dict[str, Any]:
    error = _lower(which.error or "")
    return vars(which) | {
        "state": which.state and which.state.value,
        "subject_digest": which.subject and digest_of(which.subject),
        "error": error,
        "error_as_json": to_json(error)[1:-1],
        "since": which.since and micros(which.since.timestamp()),
        "until": which.until and micros(which.until.timestamp()),
    }


def _fixed_fields(which: Filter) -> tuple[str, ...]:
    """Return the names of the filter's given fields that are tested on the `effects` table."""
    return tuple(name for name in _CONDITIONS_ON_EFFECTS if getattr(which, name) is not None)


def _newest(seq: str, table: str, conditions: list[str], **given: str) -> Sql:
    """Build a query for the highest seqs below `:before` that meet all the conditions."""
    where = " AND ".join([f"{seq} < :before", *conditions])
    text = f"SELECT {seq} FROM {table} WHERE {where} ORDER BY {seq} DESC LIMIT :limit"
    return Sql(text, **given)


@cache
def _from_effects(fields: tuple[str, ...], by_state: bool = False, by_error: bool = False) -> Sql:
    """Build the search that reads `effects`, for a filter that gives these `fields`."""
    table, conditions = "{effects} e", [_CONDITIONS_ON_EFFECTS[name] for name in fields]
    if by_state:
        conditions.append("coalesce(s.state, 'pending') = :state")
    if by_error:
        conditions.append("{admin.has_error}")
    if by_state or by_error:
        table += f" {STATUS_JOIN}"
        conditions.append("e.seq NOT IN (SELECT seq FROM {in_claims})")
    return _newest("e.seq", table, conditions, in_claims="seq bigint")


@cache
def _from_statuses(state: State | None, by_error: bool) -> Sql:
    """Build the search that reads one destination's rows in `standings`."""
    conditions = ["s.destination = :destination", *(["{admin.has_error}"] if by_error else [])]
    if state is not None:
        conditions.append(f"s.state = '{state}'")
    if state not in (None, State.SUCCEEDED):
        conditions.append("s.state <> 'succeeded'")  # selects the partial index on SQLite
    return _newest("s.seq", "{standings} s", conditions)


@cache
def _untried(named: bool) -> list[Sql]:
    """Build the searches for pending effects that have no status yet, only a row in a queue.

    They search one destination if `named`, and otherwise all.
    """
    untried = f"NOT tried AND {belongs_to('destination', ':destination')}" if named else "NOT tried"
    return [
        _newest("seq", f"({rows} {{admin.newest_first}}) AS waiting", [])
        for rows in (
            f"""SELECT destination, ordered, due_at, seq FROM {{queue.each_effect}}
                WHERE {untried} AND (NOT ordered OR due_at = {INTAKE})""",
            f"SELECT destination, ordering_key, place, seq FROM {{lines}} WHERE {untried}",
        )
    ]


@cache
def _among(fields: tuple[str, ...]) -> Sql:
    """Build a query for the seqs in `wanted` whose effects match the filter's `fields`."""
    conditions = " AND ".join(_CONDITIONS_ON_EFFECTS[name] for name in fields)
    return Sql(
        f"""SELECT e.seq FROM {{wanted}} CROSS JOIN {{effects}} e
        WHERE e.seq = wanted.seq AND {conditions}""",
        wanted="seq bigint",
    )
