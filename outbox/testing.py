"""Assertions about enqueued effects, for an application's tests.

`relay.testing` adds helpers that send those effects and simulate crashes.
"""

from typing import Any
from unittest.mock import ANY

from outbox.box import AsyncOutbox, Outbox
from outbox.cursors.replaying import replay_migration
from outbox.model.effects import Effect
from outbox.model.filters import Filter
from outbox.model.keys import Key, key_text
from outbox.model.states import State
from outbox.operations.service import Operations
from outbox.recovery import restoring
from outbox.store.delivery import reading
from outbox.store.recovery import restores
from outbox.store.schema import upgrade

__all__ = ["ANY", "Enqueued", "replay_migration"]

_SHOWN = 20


class Enqueued:
    """Lets a test assert which effects a box has committed.

    The methods block, also when the box is an AsyncOutbox.
    """

    def __init__(self, box: Outbox | AsyncOutbox) -> None:
        self.box = box

    def effects(self, destination: str | None = None) -> list[Effect]:
        """Return the committed effects, in the order in which they were enqueued."""
        ledger = self.box.ledger
        seqs = [found.seq for found in Operations(ledger).each(Filter(destination))]
        return sorted(ledger.run(reading.by_seq(destination, seqs)), key=lambda effect: effect.seq)

    def assert_enqueued(
        self,
        destination: str,
        payload: Any = ANY,
        *,
        key: Key | None = None,
        state: State | str | None = None,
    ) -> Effect:
        """Assert that exactly one committed effect matches the arguments, and return it.

        `ANY` may stand for any part of the payload.
        """
        __tracebackhide__ = True
        [effect] = self._expect(1, destination, payload, key, state)
        return effect

    def assert_not_enqueued(
        self, destination: str | None = None, payload: Any = ANY, *, key: Key | None = None
    ) -> None:
        __tracebackhide__ = True
        self._expect(0, destination, payload, key, None)

    def clear(self) -> None:
        """Delete every effect, saved result, cursor and message id. For a test database only."""
        ledger = self.box.ledger
        ledger.run(upgrade.empty_tables())
        # A test database is often copied from a template. Nothing is sent from a copy, so record
        # this database as the original.
        seen = ledger.run(restoring.survey(ledger.sqlite_file))
        ledger.run(restores.accept_site(seen.site, replacing=seen.accepted_site))

    def describe(self) -> str:
        """Return a listing of the latest effects, for the message of a failed assertion."""
        effects = self.effects()
        lines = [
            f"  {e.destination} {e.key!r} {e.state} {e.payload!r:.200} {e.error or ''}".rstrip()
            for e in effects[-_SHOWN:]
        ]
        if not lines:
            return "The outbox is empty. It shows only what is committed."
        return "\n".join([f"The outbox has {len(effects)}, ending with:", *lines])

    def _expect(
        self, count: int, destination: str | None, payload: Any, key: Key | None, state: str | None
    ) -> list[Effect]:
        __tracebackhide__ = True
        text = ANY if key is None else key_text(key)
        state_text = ANY if state is None else State(state).value
        expected = {"key": text, "state": state_text, "payload": payload}
        found = [
            effect
            for effect in self.effects(destination)
            if all(value == getattr(effect, name) for name, value in expected.items())
        ]
        if len(found) != count:
            asked = "".join(f", {n} {v!r}" for n, v in expected.items() if v is not ANY)
            raise AssertionError(
                f"Expected {count} and found {len(found)} for {destination or 'any destination'}"
                f"{asked}.\n{self.describe()}"
            )
        return found
