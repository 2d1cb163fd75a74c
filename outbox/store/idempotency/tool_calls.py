"""Recognises an agent's tool call that repeats one whose outcome the model was never told.

The repeat gets no effect of its own. It uses the earlier call's, so the rules of `once` decide
whether anything runs. The link between the two calls is stored, so that a resumed turn makes the
same choice.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from outbox.db.keyring import keyring
from outbox.db.sql import BEGIN, COMMIT, Program, Sql
from outbox.store.delivery.sealing import open_fingerprint, open_payload
from outbox.store.encryption.digests import keyed_id, read_secret
from outbox.store.idempotency.calls import TAKE_POSITION, StepPosition


class ToolCallPosition(NamedTuple):
    """Where a tool call is in its conversation: the turn's number, and the call's in that turn."""

    turn: int
    call: int


class ToolUse(NamedTuple):
    """One tool call that a model asks for."""

    id: str  # of the effect that it gets unless it repeats an earlier call
    destination: str
    conversation: str  # in the form that it has in keys
    equals: Callable[[bytes, bytes], bool]  # is an effect's fingerprint and payload this call's?
    intent: str  # the same for equal calls of one tool in one conversation
    step: StepPosition
    position: ToolCallPosition


_POSITION = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_AT_STEP = "job = :job AND number = :number"
_TAKEN = Sql(f"""SELECT p.destination, t.first_turn, t.first_call
    FROM (SELECT * FROM {{places}} WHERE {_AT_STEP}) AS p
    LEFT JOIN {{tool_calls}} t ON t.job = p.job AND t.number = p.number""")
# An encrypted ledger stores a keyed digest of the intent, but may have plain ones from before.
_SAME_INTENT = "intent IN (:intent, :plain_intent)"
_UNANSWERED = Sql(f"SELECT first_turn, first_call FROM {{tool_calls}} WHERE {_SAME_INTENT}")
# `intent` misses a call that is older than tool_calls, one that an operator retried after it was
# answered, and one whose arguments are equal but spelt differently, as Decimals can be.
# A caller's claim has one member, so its `seqs` reads "[7]".
_UNFINISHED = """SELECT CAST(e.id AS text), e.key, e.fingerprint, e.payload, e.is_json,
    unfinished.in_doubt FROM (
        SELECT seq, true AS in_doubt FROM {standings}
            WHERE destination = :destination AND check_at IS NOT NULL
        UNION SELECT seq, true FROM {standings}
            WHERE state <> 'succeeded' AND state = 'abandoned' AND destination = :destination
        UNION SELECT CAST(trim(seqs, '[]') AS bigint), lease_until < {now} FROM {claims}
            WHERE destination = :destination AND replace(seqs, ',', '') = seqs AND seqs <> '[]'
    ) AS unfinished {probe: {effects} e; e.seq = unfinished.seq}
    WHERE substr(e.key, 1, length(CAST(:prefix AS text))) = :prefix"""
_READ_UNFINISHED = Sql(_UNFINISHED)
_ADD = "INSERT INTO {tool_calls} (job, number, first_turn, first_call, intent)"
_OPEN_IF_ALONE = Sql(f"""{_ADD} SELECT :job, :number, :turn, :call, :intent
    WHERE NOT EXISTS (SELECT 1 FROM {{places}} WHERE {_AT_STEP})
        AND NOT EXISTS (SELECT 1 FROM {{tool_calls}} WHERE {_SAME_INTENT})
        AND (CAST(:is_keyed AS boolean) OR NOT EXISTS (SELECT 1 FROM {{secrets}}))
        AND NOT EXISTS ({_UNFINISHED})
    ON CONFLICT DO NOTHING RETURNING 1""")
_SAVE = Sql(f"""{_ADD} VALUES (:job, :number, :turn, :call, :intent)
    ON CONFLICT DO NOTHING RETURNING 1""")
_FORGET = Sql(f"DELETE FROM {{tool_calls}} WHERE {_AT_STEP} AND intent IS NOT NULL")


def first_of(use: ToolUse) -> Program[ToolCallPosition]:
    """Return the position of the earlier tool call that `use` repeats, or else its own position.

    The answer is stored, so a resumed turn gets the same one.
    """
    step = {"job": use.step.job, "number": use.step.number}
    secret = (yield from read_secret()) if keyring().is_on else None
    own = {**step, **use.position._asdict(), "intent": keyed_id(secret, use.intent)}
    conversation = {"destination": use.destination, "prefix": f"{use.conversation}:"}
    if (
        yield _OPEN_IF_ALONE(**own, **conversation, plain_intent=use.intent, is_keyed=bool(secret))
    ):
        return use.position
    while True:  # a write below fails only if a racing call has made its own, so read again
        for taken_by, turn, call in (yield _TAKEN(**step)):
            is_tied = taken_by == use.destination and turn is not None
            return ToolCallPosition(turn, call) if is_tied else use.position
        first = min((yield from _unanswered_equals(use, conversation)), default=None)
        if first == use.position:
            return first
        yield BEGIN()
        # A repeat also takes its step position, so a regenerated turn can't run another call there.
        is_saved = False
        if first is None or (
            yield TAKE_POSITION(**use.step._asdict(), id=use.id, destination=use.destination)
        ):
            yield _FORGET(**step)  # a call that an earlier try at this turn never made
            tie = {**first._asdict(), "intent": None} if first else {}
            is_saved = bool((yield _SAVE(**own | tie)))
        yield COMMIT()
        if is_saved:
            return first or use.position


def answered(step: StepPosition) -> Program[None]:
    """Record that the model was told this call's outcome, so that an equal call counts as new."""
    yield _FORGET(job=step.job, number=step.number)


def _unanswered_equals(
    use: ToolUse, conversation: dict[str, str]
) -> Program[list[ToolCallPosition]]:
    """Return the positions of the calls that `use` may repeat, whose outcomes the model never got.

    They are calls of the same tool with equal arguments in the same conversation. `conversation`
    has the SQL parameters that select this tool's effects in that conversation.
    """
    keyed = keyed_id((yield from read_secret()), use.intent)
    unanswered = yield _UNANSWERED(intent=keyed, plain_intent=use.intent)
    equals = [(ToolCallPosition(*row), False) for row in unanswered]
    for id, key, fingerprint, stored, is_json, in_doubt in (yield _READ_UNFINISHED(**conversation)):
        position = _POSITION.fullmatch(key, len(conversation["prefix"]))
        payload, _ = open_payload(id, bytes(stored), is_json)
        if position and use.equals(open_fingerprint(id, bytes(fingerprint)), payload):
            equals.append((ToolCallPosition(*map(int, position.groups())), in_doubt))
    # A model that asks for two equal calls in one turn means both, and may get them side by side.
    return [
        other
        for other, in_doubt in equals
        if in_doubt or other.turn != use.position.turn or other == use.position
    ]
