"""Ties an agent's tool call to an equal, earlier one whose outcome the model has not learnt.

The later call gets no effect of its own. It uses the earlier call's, so the rules of `once` decide
whether anything runs. The tie is stored, so that a resumed turn takes the same way.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from outbox.store.calls import Place
from outbox.store.locking import begin_locked
from outbox.store.rows import read_claims
from outbox.store.sql import Program, Sql


class Position(NamedTuple):
    turn: int
    call: int


class ToolUse(NamedTuple):
    """One call that a model asks for."""

    id: str  # of its own effect
    destination: str
    conversation: str  # as it stands in keys
    equals: Callable[[bytes, bytes], bool]  # is given an effect's fingerprint and payload
    intent: str  # the same for equal calls of one tool in one conversation
    place: Place
    position: Position


_POSITION = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_AT_PLACE = "job = :job AND number = :number"
_TAKEN = Sql(f"""SELECT p.destination, t.first_turn, t.first_call
    FROM (SELECT * FROM {{places}} WHERE {_AT_PLACE}) AS p
    LEFT JOIN {{tool_calls}} t ON t.job = p.job AND t.number = p.number""")
_UNANSWERED = Sql("SELECT first_turn, first_call FROM {tool_calls} WHERE intent = :intent")
# `intent` misses a call that is older than tool_calls, one that an operator retried after it was
# answered, and one whose arguments are equal but spelt differently, as Decimals can be.
_IN_DOUBT = Sql(
    """SELECT e.key, e.fingerprint, e.payload FROM (
        SELECT seq FROM {standings} WHERE destination = :destination AND check_at IS NOT NULL
        UNION SELECT seq FROM {standings}
            WHERE state <> 'succeeded' AND state = 'abandoned' AND destination = :destination
        UNION SELECT seq FROM {held}
    ) AS doubtful PROBE {effects} e ON (e.seq = doubtful.seq)
    WHERE substr(e.key, 1, length(CAST(:prefix AS text))) = :prefix""",
    held="seq bigint",
)
_SAVE = Sql("""INSERT INTO {tool_calls} (job, number, first_turn, first_call, intent)
    VALUES (:job, :number, :turn, :call, :intent)
    ON CONFLICT (job, number) DO UPDATE SET first_turn = excluded.first_turn,
        first_call = excluded.first_call, intent = excluded.intent""")
_TAKE_PLACE = Sql("""INSERT INTO {places} (job, number, is_step, effect, destination)
    VALUES (:job, :number, false, :id, :destination) ON CONFLICT DO NOTHING RETURNING 1""")
_FORGET = Sql(f"DELETE FROM {{tool_calls}} WHERE {_AT_PLACE} AND intent IS NOT NULL")


def first_of(use: ToolUse) -> Program[Position]:
    """The position whose effect stands for this call: an earlier one's, or else its own."""
    place = {"job": use.place.job, "number": use.place.number}
    yield from begin_locked(use.intent)  # two equal calls must not both find that they are first
    for holder, turn, call in (yield _TAKEN(**place)):
        is_tied = holder == use.destination and turn is not None
        return Position(turn, call) if is_tied else use.position
    first = min((yield from _open_equals(use)), default=use.position)
    if first == use.position:
        yield _SAVE(**place, **first._asdict(), intent=use.intent)
    # A repeat takes its place too, so that a turn that is generated again can't act again there.
    elif (yield _TAKE_PLACE(**place, id=use.id, destination=use.destination)):
        yield _SAVE(**place, **first._asdict(), intent=None)
    else:
        return use.position
    return first


def answered(place: Place) -> Program[None]:
    """The model is told how this call ended, so an equal one is from now on meant as a new one."""
    yield _FORGET(job=place.job, number=place.number)


def _open_equals(use: ToolUse) -> Program[list[Position]]:
    if unanswered := (yield _UNANSWERED(intent=use.intent)):
        return [Position(*row) for row in unanswered]
    held = [seq for claim in (yield from read_claims(use.destination)) for seq in claim.members]
    prefix = f"{use.conversation}:"
    rows = yield _IN_DOUBT(destination=use.destination, prefix=prefix, held=held)
    return [
        Position(*map(int, position.groups()))
        for key, fingerprint, payload in rows
        if (position := _POSITION.fullmatch(key, len(prefix)))
        and use.equals(bytes(fingerprint), bytes(payload))
    ]
