"""The conversation that a model can see when it calls a tool, in one form for all frameworks."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

NO_REQUEST = ""  # stands for the user's message in a history that has none left


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


class CallId(NamedTuple):
    """Identifies a tool call in a transcript.

    The model's `id` is not enough, since some models use the same id again in every turn.
    """

    id: str
    occurrence: str  # a digest of the arguments, and of how many earlier calls look the same


class Request(NamedTuple):
    """The user message that a model was answering when it called a tool, and which agent it was.

    It is stored with the call, as JSON.
    """

    message: str  # a digest of the user's message
    branch: str  # the subgraph's name, since several subgraphs may answer one message
    # An agent that runs inside another can be started many times with one message. For each
    # enclosing agent, this maps the id of the step that started it to the id of the task.
    tasks: Mapping[str, str]

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: str) -> "Request":
        return cls(*json.loads(text))

    def is_parallel_to(self, other: "Request") -> bool:
        """Return whether the two requests belong to inner agents that were started side by side.

        That is so if one step of an enclosing agent started them as different tasks. Their calls
        are then separate actions, and neither agent is a retry of the other.
        """
        return any(other.tasks.get(step, task) != task for step, task in self.tasks.items())


class Transcript:
    """A summary of a conversation's messages, tool calls and results, up to the running call.

    A framework's adapter builds it by adding the messages in order.
    """

    def __init__(self, branch: str = "", tasks: Mapping[str, str] | None = None) -> None:
        """Start an empty transcript for the agent that `branch` and `tasks` identify.

        `branch` is the name of the agent's subgraph. `tasks` tells apart several runs of an agent
        inside another agent (see `Request.tasks`).
        """
        self._branch, self._tasks = branch, tasks or {}
        # The user's messages since the model's last answer, as digests of their text. Their ids and
        # times would change when a crashed run is started again with the same prompt.
        self.requests: list[str] = []
        self.answered: set[str] = set()  # the user's earlier messages, which have an answer
        self.turns: dict[CallId, int] = {}  # for each call, the number of the model's message
        self.results: dict[CallId, bool] = {}  # whether the call's result is shown as a success
        self.latest: dict[str, CallId] = {}  # the latest call with each id that the model gave
        self._repeats: Counter[str] = Counter()
        self._ends_with_answer = False

    @property
    def request(self) -> Request:
        message = self.requests[-1] if self.requests else NO_REQUEST
        return Request(message, self._branch, self._tasks)

    def add_request(self, text: str) -> None:
        """Add a message from the user."""
        if self._ends_with_answer:
            self.answered.update(self.requests)
            self.requests, self._ends_with_answer = [], False
        self.requests.append(self._numbered("user", text))

    def add_response(self, calls: Iterable[tuple[str, object]] = ()) -> None:
        """Add a message from the model, given the id and raw arguments of each tool call in it."""
        turn = len(self.turns)
        for id, arguments in calls:
            self.latest[id] = call = CallId(id, self._numbered("call", id, arguments))
            self.turns[call] = turn
        self._ends_with_answer = len(self.turns) == turn

    def add_result(self, id: str, *, is_success: bool) -> None:
        if id in self.latest:
            self.results[self.latest[id]] = is_success

    def _numbered(self, *parts: object) -> str:
        """Return a digest of `parts` and of how many times this transcript has seen those parts.

        So two equal messages, or two equal tool calls, get different digests.
        """
        same = digest(*parts)
        self._repeats[same] += 1
        return digest(same, self._repeats[same])
