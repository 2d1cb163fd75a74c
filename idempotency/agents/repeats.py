"""Decides whether a model's tool call is a new action, or a repeat of one that it doesn't know of.

No framework has an id that survives every crash. If the model's message was not saved, the model
is asked again, and its calls come back with new ids, perhaps in another order or in other words.
So the calls in the ledger are compared with the ones that the model can see. A recorded call that
is missing from the transcript is "lost".

If a lost call answered the user's current message, an equal call is its repeat. If it answered
another message, the run may have been resumed with other words, or the history may have been
trimmed. Only the model can tell which, so the new call is held while the model is told.
"""

from collections.abc import Sequence
from typing import NamedTuple

from idempotency.agents.transcripts import NO_REQUEST, CallId, Request, Transcript, digest
from outbox.store.idempotency.agent_calls import AgentCall

_MAX_OLDER = 10  # the most lost calls for earlier messages that a model is told of at once


class Choice(NamedTuple):
    """What to do with a tool call. `call` is its row, which is saved already if `is_saved`."""

    call: AgentCall
    is_saved: bool = False
    # The model's turn is being generated again, so it expects the plain result of this repeat.
    is_replay: bool = False
    # The references of lost calls. This call may be one of them, so the model must hear of them.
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

    request = transcript.request.to_json()
    number = earlier[-1].number + 1 if earlier else 0
    row = AgentCall(number, *own, request, arguments, "new", digest(own, request, arguments))
    # A model that asks for two equal calls in one message means both.
    taken = {call.reference for call in made if view.is_sibling(call)}
    known = taken | {call.reference for call in equal if view.knows_outcome(call)}
    for call in equal:
        if call.reference not in known:
            is_replay = view.is_for_same_words(call) and not view.has_result(call)
            repeat = row._replace(kind="repeat", reference=call.reference)
            return Choice(repeat, is_replay=is_replay)

    known = taken | {call.reference for call in made if view.knows_of(call)}
    unheard = [call for call in made if call.reference not in known]
    lost = [call for call in unheard if not view.is_for_open_request(call)][-_MAX_OLDER:]
    lost += [call for call in unheard if view.is_for_open_request(call)]
    lost += [call for call in equal if call.reference not in taken and view.misses(call)][-1:]
    return Choice(row, lost=list(dict.fromkeys(call.reference for call in lost)))


def _id_of(call: AgentCall) -> CallId:
    return CallId(call.call_id, call.occurrence)


class _View:
    """What the model knows of the recorded calls, at the moment when it makes the call `own`."""

    def __init__(self, earlier: Sequence[AgentCall], transcript: Transcript, own: CallId) -> None:
        self._transcript, self._own = transcript, own
        self._request = transcript.request
        self._requests = {call.number: Request.from_json(call.request) for call in earlier}
        # A call is made or held only when the model has heard of all those before it. So seeing
        # such a call proves that the model was told of the older ones, or once had them in view.
        seen = [call for call in earlier if self._is_in_branch(call) and self.has_result(call)]
        self._last_new = max((call.number for call in seen if call.kind == "new"), default=-1)
        self._last_held = max((call.number for call in seen if call.kind == "held"), default=-1)
        self._last_seen = {call.arguments: call.number for call in seen}

    def _is_in_branch(self, call: AgentCall) -> bool:
        request = self._requests[call.number]
        return request.branch == self._request.branch and not request.is_parallel_to(self._request)

    def is_for_same_words(self, call: AgentCall) -> bool:
        message = self._requests[call.number].message
        return message in self._transcript.requests and self.is_for_open_request(call)

    def is_for_open_request(self, call: AgentCall) -> bool:
        """If the history has no message of the user left, any message may be the open one."""
        (message, branch, tasks), open = self._requests[call.number], self._transcript.requests
        is_same_agent = branch == self._request.branch and tasks == self._request.tasks
        return is_same_agent and (message in open or not open or message == NO_REQUEST)

    def is_sibling(self, call: AgentCall) -> bool:
        """Return whether the call was asked for side by side with this one."""
        if self._requests[call.number].is_parallel_to(self._request):
            return True
        turns = self._transcript.turns
        return turns.get(_id_of(call)) == turns[self._own] and self.is_for_open_request(call)

    def has_result(self, call: AgentCall) -> bool:
        return _id_of(call) in self._transcript.results

    def knows_of(self, call: AgentCall) -> bool:
        """Return whether the model knows that the call was made, or has no need to."""
        if self.has_result(call) or call.number < max(self._last_new, self._last_held):
            return True
        if self.is_for_open_request(call):
            return False
        # Many applications keep the user's messages and the answers, and drop the tool calls.
        is_answered = self._requests[call.number].message in self._transcript.answered
        return is_answered or not self._is_in_branch(call)

    def misses(self, call: AgentCall) -> bool:
        """Return whether the history lacks this call for another message, and any equal since."""
        is_shown = call.number <= self._last_seen.get(call.arguments, -1)
        return self._is_in_branch(call) and not (is_shown or self.is_for_open_request(call))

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
