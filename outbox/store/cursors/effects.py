"""Finds the effects that a cursor's runs enqueued, and the run that enqueued a given effect."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from outbox.db.sql import Program, Sql
from outbox.model.states import State
from outbox.store.cursors.rows import parse_stored
from outbox.store.delivery.owed_handlers import is_handled
from outbox.store.delivery.reading import claimed
from outbox.store.delivery.rows import STATUS_JOIN

_OF_CURSOR = "(SELECT cursor_id FROM {cursor_runs} WHERE run = e.run) = :id"
_LEFT_UNSETTLED = Sql(f"""SELECT e.seq, e.destination, e.key, s.state
    FROM {{standings}} s {{probe: {{effects}} e; e.seq = s.seq}}
    WHERE s.state NOT IN ('succeeded', 'pending', 'cancelled', 'abandoned') AND {_OF_CURSOR}
        AND NOT {is_handled()}""")
_STORED_STATE = "coalesce(s.state, 'pending')"
_AMONG = Sql(
    f"""SELECT e.seq, e.destination, e.key, {_STORED_STATE}, e.run_step
    FROM {{seqs}} JOIN {{effects}} e ON e.seq = seqs.seq {STATUS_JOIN} WHERE {_OF_CURSOR}""",
    seqs="seq bigint",
)
_IN_RANGE = f"""FROM {{cursor_runs}} r JOIN {{effects}} e ON e.run = r.run {STATUS_JOIN}
    WHERE r.cursor_id = :id AND e.run IS NOT NULL AND e.run_step >= :low AND e.run_step < :high"""
_COUNT_RANGE = Sql(f"SELECT {_STORED_STATE}, count(*) {_IN_RANGE} GROUP BY 1")
_LIST_RANGE = Sql(
    f"SELECT e.seq, e.destination, e.key, {_STORED_STATE} {_IN_RANGE} ORDER BY e.seq LIMIT :limit"
)
_PRUNED_SINCE = Sql("""
    SELECT (SELECT created_at FROM {effects} WHERE key = '' ORDER BY seq DESC LIMIT 1) >= at
    FROM {cursor_steps} WHERE cursor_id = :id AND step <= :step ORDER BY step DESC LIMIT 1
""")
_ORIGIN = Sql("""
    SELECT c.name, c.part, r.run, r.holder, p.position FROM {effects} e
    JOIN {cursor_runs} r ON r.run = e.run JOIN {cursors} c ON c.id = r.cursor_id
    JOIN {cursor_steps} p ON p.cursor_id = c.id AND p.step = e.run_step
    WHERE e.id = :id
""")


class RunEffect(Struct, frozen=True):
    """An effect that a cursor's run enqueued. `box.get(destination, key)` reads all of it."""

    destination: str
    key: str
    state: State


class Provenance(Struct, frozen=True):
    """The cursor run that enqueued an effect, and the cursor's position at that time."""

    cursor: str
    partition: str
    run: str
    host: str
    position: Any


class _Claimed(NamedTuple):
    """A run's effect that a claim holds. `made` has its current state, which no table stores."""

    made: RunEffect
    stored_state: State
    step: int


def unsettled(cursor_id: int) -> Program[list[RunEffect]]:
    """Return the unknown and failed effects that the cursor's runs enqueued, oldest first.

    Failures that `on_failed` deals with are left out.
    """
    found = {seq: _run_effect(*row) for seq, *row in (yield _LEFT_UNSETTLED(id=cursor_id))}
    found |= {seq: each.made for seq, each in (yield from _claimed(cursor_id)).items()}
    return [
        made for _, made in sorted(found.items()) if made.state in (State.UNKNOWN, State.FAILED)
    ]


def made_from(
    cursor_id: int, ranges: Sequence[range], limit: int
) -> Program[tuple[dict[str, int], list[RunEffect]]]:
    """Find the effects that were enqueued while the cursor was at a step in one of `ranges`.

    Returns their counts by state, and the first `limit` of them.
    """
    counts: Counter[State] = Counter()
    listed: list[RunEffect] = []
    in_claims = yield from _claimed(cursor_id)
    for steps in ranges:
        bounds = {"id": cursor_id, "low": steps.start, "high": steps.stop}
        for state, count in (yield _COUNT_RANGE(**bounds)):
            counts[parse_stored(state, State)] += count
        for seq, *row in (yield _LIST_RANGE(**bounds, limit=limit - len(listed))):
            listed.append(in_claims[seq].made if seq in in_claims else _run_effect(*row))
        for effect in in_claims.values():
            if effect.step in steps:
                counts[effect.stored_state] -= 1
                counts[effect.made.state] += 1
    return {state.value: counts[state] for state in State if counts[state]}, listed


def pruned_since(cursor_id: int, step: int) -> Program[bool]:
    """Whether any effect that was enqueued since this step of the cursor has been pruned.

    Pruning removes an effect's link to its run, so `made_from` may then miss some effects.
    """
    return any(pruned for (pruned,) in (yield _PRUNED_SINCE(id=cursor_id, step=step)))


def provenance(effect_id: str) -> Program[Provenance | None]:
    """Return the cursor run that enqueued the effect, or None if no run did."""
    for name, part, run, holder, position in (yield _ORIGIN(id=effect_id)):
        return Provenance(name, part, str(run), holder, msgspec.json.decode(position))
    return None


def _claimed(cursor_id: int) -> Program[dict[int, _Claimed]]:
    """Return the cursor's claimed effects by seq. Their stored state does not show the claim."""
    claims = yield from claimed(None)
    return {
        seq: _Claimed(
            RunEffect(destination, key, claims[seq].state), parse_stored(state, State), step
        )
        for seq, destination, key, state, step in (yield _AMONG(id=cursor_id, seqs=list(claims)))
    }


def _run_effect(destination: str, key: str, state: str) -> RunEffect:
    return RunEffect(destination, key, parse_stored(state, State))
