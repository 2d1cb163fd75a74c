"""Decides whether a model's tool call is a new action, or repeats an earlier call.

No framework gives a tool call an id that survives every crash. If the model's message was not
saved, the model is asked again, and its calls come back with new ids, perhaps in another order or
with reworded arguments. So the calls in the ledger are compared with those in the transcript. A
recorded call that is missing from the transcript is "lost".

If a lost call was made for the user's current message, a new call with equal arguments repeats it.
If it was made for another message, the run may have been resumed with a reworded prompt, or the
history may have been trimmed. Only the model can tell which. So the new call is "held": the tool
does not run, and the model is told of the lost call instead.
"""

from collections.abc import Sequence
from typing import NamedTuple

from idempotency.agents.transcripts import NO_REQUEST, CallId, Request, Transcript, digest
from outbox.store.idempotency.agent_calls import AgentCall

_MAX_OLDER = 10  # of the lost calls for the user's earlier messages, tell of this many at most


class Choice(NamedTuple):
    """The decision about a model's tool call: whether it is a new action or a repeat.

    `call` is the tool call's row for `agent_calls`. The row's `reference` is the last part of the
    key of the effect to use, so a repeat has the reference of the call that it repeats. `is_saved`
    says that the row is in the database already.
    """

    call: AgentCall
    is_saved: bool = False
    # The call is a repeat only because the model's turn was generated again, so the model gets
    # the saved result with no note about a repeat.
    is_replay: bool = False
    # The references of lost calls. This call may repeat one, so the model must hear of them first.
    lost: Sequence[str] = ()


def choose(earlier: Sequence[AgentCall], transcript: Transcript, id: str, arguments: str) -> Choice:
    """Decide whether the tool call `id` is a new action, or repeats one of the `earlier` calls.

    `earlier` are this tool's recorded calls in the conversation, and `arguments` is a digest of the
    call's arguments.
    """
    own = transcript.latest[id]
    model = _ModelKnowledge(earlier, transcript, own)
    made = [call for call in earlier if call.kind != "held"]
    equal = [call for call in made if call.arguments == arguments]
    for call in equal:
        if _id_of(call) == own and model.is_for_open_request(call):
            return Choice(call, is_saved=True, is_replay=True)

    request = transcript.request.to_json()
    number = earlier[-1].number + 1 if earlier else 0
    row = AgentCall(number, *own, request, arguments, "new", digest(own, request, arguments))
    # A model that asks for two equal calls in one message means both.
    taken = {call.reference for call in made if model.is_sibling(call)}
    known = taken | {call.reference for call in equal if model.knows_outcome(call)}
    for call in equal:
        if call.reference not in known:
            is_replay = model.is_for_same_words(call) and not model.has_result(call)
            repeat = row._replace(kind="repeat", reference=call.reference)
            return Choice(repeat, is_replay=is_replay)

    known = taken | {call.reference for call in made if model.knows_of(call)}
    unheard = [call for call in made if call.reference not in known]
    lost = [call for call in unheard if not model.is_for_open_request(call)][-_MAX_OLDER:]
    lost += [call for call in unheard if model.is_for_open_request(call)]
    lost += [call for call in equal if call.reference not in taken and model.misses(call)][-1:]
    return Choice(row, lost=list(dict.fromkeys(call.reference for call in lost)))


def _id_of(call: AgentCall) -> CallId:
    return CallId(call.call_id, call.occurrence)


class _ModelKnowledge:
    """Works out from the transcript what the model knows of the `earlier` recorded tool calls.

    `own` identifies the tool call that the model is making now.
    """

    def __init__(self, earlier: Sequence[AgentCall], transcript: Transcript, own: CallId) -> None:
        self._transcript, self._own = transcript, own
        self._request = transcript.request
        self._requests = {call.number: Request.from_json(call.request) for call in earlier}
        # A new call runs only when the model knows of all earlier ones, and a held call tells it of
        # them. So if the transcript has the result of either, the model knew of all older calls.
        seen = [call for call in earlier if self._is_in_branch(call) and self.has_result(call)]
        self._last_new = max((call.number for call in seen if call.kind == "new"), default=-1)
        self._last_held = max((call.number for call in seen if call.kind == "held"), default=-1)
        self._last_seen = {call.arguments: call.number for call in seen}

    def _is_in_branch(self, call: AgentCall) -> bool:
        """Return whether the call was made in this subgraph, and not by a parallel agent."""
        request = self._requests[call.number]
        return request.branch == self._request.branch and not request.is_parallel_to(self._request)

    def is_for_same_words(self, call: AgentCall) -> bool:
        """Return whether this agent made `call` for an unanswered user message in the transcript.

        Unlike `is_for_open_request`, this is False if the message is absent from the transcript.
        """
        message = self._requests[call.number].message
        return message in self._transcript.requests and self.is_for_open_request(call)

    def is_for_open_request(self, call: AgentCall) -> bool:
        """Return whether this agent made `call` for a user message that it is still answering.

        If the transcript has no user message now, or had none when `call` was made, the messages
        can't be compared. The answer is then True for any call of this agent.
        """
        (message, branch, tasks), open = self._requests[call.number], self._transcript.requests
        is_same_agent = branch == self._request.branch and tasks == self._request.tasks
        return is_same_agent and (message in open or not open or message == NO_REQUEST)

    def is_sibling(self, call: AgentCall) -> bool:
        """Return whether `call` was made alongside the current call, and so is a separate action.

        That is so if one message of the model has both calls, or if parallel agents made them.
        """
        if self._requests[call.number].is_parallel_to(self._request):
            return True
        turns = self._transcript.turns
        return turns.get(_id_of(call)) == turns[self._own] and self.is_for_open_request(call)

    def has_result(self, call: AgentCall) -> bool:
        return _id_of(call) in self._transcript.results

    def knows_of(self, call: AgentCall) -> bool:
        """Return whether the model knows that `call` was made, or does not need to know.

        It need not know of a call that was made for a user message which has since been answered,
        or that was made in another subgraph or by a parallel agent.
        """
        if self.has_result(call) or call.number < max(self._last_new, self._last_held):
            return True
        if self.is_for_open_request(call):
            return False
        # Many applications keep the user's messages and the answers, and drop the tool calls.
        is_answered = self._requests[call.number].message in self._transcript.answered
        return is_answered or not self._is_in_branch(call)

    def misses(self, call: AgentCall) -> bool:
        """Return whether a call made for an earlier user message has dropped out of the history.

        It counts as still there if the history shows a later call with the same arguments.
        """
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
