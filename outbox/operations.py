"""What an operator can ask and do, for the CLI and for Python callers alike."""

import getpass
import socket
from collections.abc import Collection, Mapping
from typing import Any

from outbox.effects import Effect
from outbox.errors import ActionRefused, EffectNotFound
from outbox.keys import Key, key_text
from outbox.ledger import DatabaseLike, Ledger
from outbox.payloads import encode_json
from outbox.results import MAX_RESULT_BYTES
from outbox.states import State, Terms
from outbox.store import overview, reading, verdicts
from outbox.store.overview import Status
from outbox.store.reading import Story
from outbox.store.verdicts import Action, Verdict


class Operations:
    """`terms` has the destinations' current contracts, where they are known."""

    def __init__(self, database: "DatabaseLike | Ledger", terms: Mapping[str, Terms] = {}) -> None:
        self.ledger = database if isinstance(database, Ledger) else Ledger(database)
        self._terms = terms

    def status(self, also: Collection[str] = ()) -> Status:
        return self.ledger.run(overview.status(also))

    def effects(
        self, destination: str | None = None, state: State | None = None, limit: int = 100
    ) -> list[Effect]:
        """The newest effects first."""
        return self.ledger.run(reading.newest(destination, state and State(state), limit))

    def story(self, destination: str, key: Key) -> Story:
        story = self.ledger.run(reading.story(destination, self.ledger.effect_id(destination, key)))
        if story is None:
            raise EffectNotFound(
                f"{destination} has no effect with the key {key_text(key)!r}. "
                "`outbox list` shows the keys."
            )
        return story

    def act(
        self,
        action: Action,
        destination: str,
        key: Key,
        *,
        reason: str,
        by: str | None = None,
        attempt: int | None = None,
        result: Any = None,
        force: bool = False,
    ) -> Story:
        """Resolve, cancel or retry one effect, if it is still at `attempt`."""
        if not reason.strip():
            raise ActionRefused("The reason is empty. Say what you checked, for the history.")
        stored = None if result is None else encode_json(result, "result", MAX_RESULT_BYTES)
        effect = self.story(destination, key).effect
        terms = self._terms.get(destination)
        verdict = Verdict(action, by or current_user(), reason, attempt, stored, force, terms)
        self.ledger.run(verdicts.act(destination, effect.seq, effect.attempts, verdict))
        return self.story(destination, key)


def current_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's uid need not have a name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def attention(status: Status) -> list[str]:
    """What needs a person, one sentence each."""
    served = {name for relay in status.relays for name in relay.breakers}
    problems = []
    for name, counts in status.destinations.items():
        for state in (State.UNKNOWN, State.FAILED):
            if counts[state]:
                problems.append(
                    f"{name}: {counts[state]:,} {state}. See `outbox list {name} --state {state}`."
                )
        if name in status.oldest_due and name not in served:
            problems.append(f"{name}: effects are due, and no live relay serves it.")
    return problems
