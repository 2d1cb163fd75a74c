"""Ties an agent's tool call to an equal, earlier one whose outcome the model has not learnt.

The later call gets no effect of its own. It uses the earlier call's, so the rules of `once` decide
whether anything runs. The tie is stored, so that a resumed turn takes the same way.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from outbox.db.sql import BEGIN, COMMIT, Program, Sql
from outbox.store.idempotency.calls import StepPosition


class ToolCallPosition(NamedTuple):
    turn: int
    call: int


class ToolUse(NamedTuple):
    """One call that a model asks for."""

    id: str  # of its own effect
    destination: str
    conversation: str  # as it stands in keys
    equals: Callable[[bytes, bytes], bool]  # is given an effect's fingerprint and payload
    intent: str  # the same for equal calls of one tool in one conversation
    place: StepPosition
    position: ToolCallPosition


_POSITION = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_AT_PLACE = "job = :job AND number = :number"
_TAKEN = Sql(f"""SELECT p.destination, t.first_turn, t.first_call
    FROM (SELECT * FROM {{places}} WHERE {_AT_PLACE}) AS p
    LEFT JOIN {{tool_calls}} t ON t.job = p.job AND t.number = p.number""")
_UNANSWERED = Sql("SELECT first_turn, first_call FROM {tool_calls} WHERE intent = :intent")
# `intent` misses a call that is older than tool_calls, one that an operator retried after it was
# answered, and one whose arguments are equal but spelt differently, as Decimals can be.
# A caller's claim has one member, so its `seqs` reads "[7]".
_UNFINISHED = """SELECT e.key, e.fingerprint, e.payload, unfinished.in_doubt FROM (
        SELECT seq, true AS in_doubt FROM {standings}
            WHERE destination = :destination AND check_at IS NOT NULL
        UNION SELECT seq, true FROM {standings}
            WHERE state <> 'succeeded' AND state = 'abandoned' AND destination = :destination
        UNION SELECT CAST(trim(seqs, '[]') AS bigint), lease_until < {now} FROM {claims}
            WHERE destination = :destination AND replace(seqs, ',', '') = seqs AND seqs <> '[]'
    ) AS unfinished PROBE {effects} e ON (e.seq = unfinished.seq)
    WHERE substr(e.key, 1, length(CAST(:prefix AS text))) = :prefix"""
_READ_UNFINISHED = Sql(_UNFINISHED)
_ADD = "INSERT INTO {tool_calls} (job, number, first_turn, first_call, intent)"
_OPEN_IF_ALONE = Sql(f"""{_ADD} SELECT :job, :number, :turn, :call, :intent
    WHERE NOT EXISTS (SELECT 1 FROM {{places}} WHERE {_AT_PLACE})
        AND NOT EXISTS (SELECT 1 FROM {{tool_calls}} WHERE intent = :intent)
        AND NOT EXISTS ({_UNFINISHED})
    ON CONFLICT DO NOTHING RETURNING 1""")
_SAVE = Sql(f"""{_ADD} VALUES (:job, :number, :turn, :call, :intent)
    ON CONFLICT DO NOTHING RETURNING 1""")
_TAKE_PLACE = Sql("""INSERT INTO {places} (job, number, is_step, effect, destination)
    VALUES (:job, :number, false, :id, :destination) ON CONFLICT DO NOTHING RETURNING 1""")
_FORGET = Sql(f"DELETE FROM {{tool_calls}} WHERE {_AT_PLACE} AND intent IS NOT NULL")


def first_of(use: ToolUse) -> Program[ToolCallPosition]:
    """The position whose effect stands for this call: an earlier one's, or else its own."""
    place = {"job": use.place.job, "number": use.place.number}
    own = {**place, **use.position._asdict(), "intent": use.intent}
    conversation = {"destination": use.destination, "prefix": f"{use.conversation}:"}
    if (yield _OPEN_IF_ALONE(**own, **conversation)):
        return use.position
    while True:  # a write below fails only if a racing call has made its own, so read again
        for holder, turn, call in (yield _TAKEN(**place)):
            is_tied = holder == use.destination and turn is not None
            return ToolCallPosition(turn, call) if is_tied else use.position
        first = min((yield from _open_equals(use, conversation)), default=None)
        if first == use.position:
            return first
        yield BEGIN()
        # A repeat takes its place too, so that a turn that is generated again can't act there.
        is_saved = False
        if first is None or (yield _TAKE_PLACE(**place, id=use.id, destination=use.destination)):
            yield _FORGET(**place)  # a call that an earlier try at this turn never made
            tie = {**first._asdict(), "intent": None} if first else {}
            is_saved = bool((yield _SAVE(**own | tie)))
        yield COMMIT()
        if is_saved:
            return first or use.position


def answered(place: StepPosition) -> Program[None]:
    """The model is told how this call ended, so an equal one is from now on meant as a new one."""
    yield _FORGET(job=place.job, number=place.number)


def _open_equals(use: ToolUse, conversation: dict[str, str]) -> Program[list[ToolCallPosition]]:
    equals = [(ToolCallPosition(*row), False) for row in (yield _UNANSWERED(intent=use.intent))]
    for key, fingerprint, payload, in_doubt in (yield _READ_UNFINISHED(**conversation)):
        position = _POSITION.fullmatch(key, len(conversation["prefix"]))
        if position and use.equals(bytes(fingerprint), bytes(payload)):
            equals.append((ToolCallPosition(*map(int, position.groups())), in_doubt))
    # A model that asks for two equal calls in one turn means both, and may get them side by side.
    return [
        other
        for other, in_doubt in equals
        if in_doubt or other.turn != use.position.turn or other == use.position
    ]
