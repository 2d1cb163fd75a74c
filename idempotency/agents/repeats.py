"""Decides whether a model's tool call is a new action, or a repeat of one that it doesn't know of.

No framework has an id that survives every crash. If the model's message was not saved, the model
is asked again, and its calls come back with new ids, perhaps in another order or in other words.
So the calls in the ledger are compared with the ones that the model can see. A recorded call that
is missing from the transcript, although it answered the same message of the user, is "lost".
"""

from collections.abc import Sequence
from typing import NamedTuple

from idempotency.agents.transcripts import NO_REQUEST, CallId, Transcript, digest
from outbox.store.idempotency.agent_calls import AgentCall


class Choice(NamedTuple):
    """What to do with a tool call. `call` is its row, which is saved already if `is_saved`."""

    call: AgentCall
    is_saved: bool = False
    # The model's turn is being generated again, so it expects the plain result of this repeat.
    is_replay: bool = False
    # The references of lost calls with other arguments. This call may be one of them, reworded.
    lost: Sequence[str] = ()


def choose(earlier: Sequence[AgentCall], transcript: Transcript, id: str, arguments: str) -> Choice:
    """Choose the effect for the call `id`, given the tool's earlier calls in this conversation."""
    own = transcript.latest[id]
    view = _View(earlier, transcript, own)
    made = [call for call in earlier if call.kind != "held"]
    equal = [call for call in made if call.arguments == arguments]
    for call in equal:
        if _id_of(call) == own and view.is_for_open_request(call):
            return Choice(call, is_saved=True, is_replay=True)

    request = transcript.requests[-1] if transcript.requests else NO_REQUEST
    number = earlier[-1].number + 1 if earlier else 0
    row = AgentCall(number, *own, request, arguments, "new", digest(own, request, arguments))
    # A model that asks for two equal calls in one message means both.
    taken = {call.reference for call in made if view.is_sibling(call)}
    known = taken | {call.reference for call in equal if view.knows_outcome(call)}
    for call in equal:
        if call.reference not in known:
            is_replay = call.request in transcript.requests and not view.has_result(call)
            repeat = row._replace(kind="repeat", reference=call.reference)
            return Choice(repeat, is_replay=is_replay)

    known = taken | {call.reference for call in made if view.knows_of(call)}
    lost = dict.fromkeys(call.reference for call in made if call.reference not in known)
    return Choice(row, lost=list(lost))


def _id_of(call: AgentCall) -> CallId:
    return CallId(call.call_id, call.occurrence)


class _View:
    """What the model knows of the recorded calls, at the moment when it makes the call `own`."""

    def __init__(self, earlier: Sequence[AgentCall], transcript: Transcript, own: CallId) -> None:
        self._transcript, self._own = transcript, own
        # A call is made or held only when the model has heard of all those before it. So seeing
        # such a call proves that older ones were trimmed from the history, and not lost.
        seen = [call for call in earlier if self.has_result(call)]
        self._last_new = max((call.number for call in seen if call.kind == "new"), default=-1)
        self._last_held = max((call.number for call in seen if call.kind == "held"), default=-1)

    def is_for_open_request(self, call: AgentCall) -> bool:
        """If the history has no message of the user left, any request may be the open one."""
        requests = self._transcript.requests
        return call.request in requests or not requests or call.request == NO_REQUEST

    def is_sibling(self, call: AgentCall) -> bool:
        turns = self._transcript.turns
        return turns.get(_id_of(call)) == turns[self._own] and self.is_for_open_request(call)

    def has_result(self, call: AgentCall) -> bool:
        transcript, id = self._transcript, _id_of(call)
        if id in transcript.turns:
            return id in transcript.results
        return transcript.is_in_run(call.call_id)

    def knows_of(self, call: AgentCall) -> bool:
        """Return whether the model knows that the call was made, whatever came of it."""
        is_old = call.number < max(self._last_new, self._last_held)
        return is_old or self.has_result(call) or not self.is_for_open_request(call)

    def knows_outcome(self, call: AgentCall) -> bool:
        """Return whether the model was given the call's final outcome."""
        transcript, id = self._transcript, _id_of(call)
        if call.told is None:
            return False
        if id in transcript.turns and transcript.turns[id] != transcript.turns[self._own]:
            # A framework that gave up waiting for the tool shows an error, although it succeeded.
            return id in transcript.results and (transcript.results[id] or call.told == "failed")
        is_old = call.number < self._last_new
        return is_old or self.has_result(call) or not self.is_for_open_request(call)
