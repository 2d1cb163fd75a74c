"""What a model can see of its conversation when it calls a tool, in no framework's own terms."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple

NO_REQUEST = ""  # stands for the user's message in a history that has none left


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


class CallId(NamedTuple):
    """Names a tool call in a transcript. Some models give the same `id` to a call in every turn."""

    id: str
    occurrence: str  # a digest of the arguments, and of how many earlier calls look the same


class Transcript:
    """A conversation's messages. An adapter adds them in order, up to the call that is running."""

    def __init__(self, branch: str = "") -> None:
        """`branch` names the subgraph, where several of them answer one message of the user."""
        self._branch = branch
        # The user's messages since the model's last answer, as digests of their text. Their ids and
        # times would change when a crashed run is started again with the same prompt.
        self.requests: list[str] = []
        self.turns: dict[CallId, int] = {}  # for each call, the number of the model's message
        self.results: dict[CallId, bool] = {}  # whether the call's result is shown as a success
        self.latest: dict[str, CallId] = {}  # by the model's id
        # Says, by the model's id, that a call is part of this run although no message shows it.
        self.is_in_run: Callable[[str], bool] = lambda _: False
        self._repeats: Counter[str] = Counter()
        self._ends_with_answer = False

    def add_request(self, text: str) -> None:
        """Add a message of the user."""
        if self._ends_with_answer:
            self.requests, self._ends_with_answer = [], False
        self.requests.append(self._numbered(self._branch, text))

    def add_response(self, calls: Iterable[tuple[str, object]] = ()) -> None:
        """Add a message of the model, given the id and the raw arguments of each call in it."""
        turn = len(self.turns)
        for id, arguments in calls:
            self.latest[id] = call = CallId(id, self._numbered("call", id, arguments))
            self.turns[call] = turn
        self._ends_with_answer = len(self.turns) == turn

    def add_result(self, id: str, *, is_success: bool) -> None:
        if id in self.latest:
            self.results[self.latest[id]] = is_success

    def _numbered(self, *parts: object) -> str:
        same = digest(*parts)
        self._repeats[same] += 1
        return digest(same, self._repeats[same])
