"""Advises the user when a Python destination keeps raising an exception that leaves doubt.

Listing the exception in the setting `not_applied` would make such attempts safe to retry. Onceward
never does that itself, because only the function's author knows what ran before the exception.
`outbox show`, `outbox doctor` and the relay's log all take their advice from here.
"""

import json
from collections import Counter
from collections.abc import Iterable

from outbox.model.outcomes import import_name
from outbox.model.states import Outcome

REPEATS = 3  # attempts that must end in the same exception before it is worth advice


def advice(destination: str, raised: str, declared: Iterable[str | type]) -> str | None:
    """Return advice on adding the exception `raised`, a "module:Class", to `not_applied`.

    `declared` is the destination's current `not_applied`. Returns None if `raised` is in it.
    """
    names = [each if isinstance(each, str) else import_name(each) for each in declared]
    if raised in names:
        return None
    exception = raised.partition(":")[2]
    line = json.dumps([*filter(None, names), raised], ensure_ascii=False)
    table = destination if destination.isidentifier() else f'"{destination}"'
    return (
        f"Attempts at {destination} keep ending unknown with {exception}. If the function raises "
        "that, and its subclasses, only before it has changed anything, put "
        f"`not_applied = {line}` under [destinations.{table}], and later ones are retried without "
        "you. If it can also come after a request was sent, as a timeout or a reset can, that "
        "line causes duplicates: catch it where it is harmless, and raise NotApplied there."
    )


class UndeclaredErrors:
    """Notices an exception class that keeps leaving one destination's effects unknown.

    The relay then logs, once for that class, how to add it to `not_applied`.
    """

    def __init__(self, destination: str, settings: object) -> None:
        self._destination, self._seen = destination, Counter[str]()
        self._declared = getattr(settings, "not_applied", ())

    def advice_after(self, outcome: Outcome) -> str | None:
        self._seen[outcome.raised] += 1
        if outcome.raised and self._seen[outcome.raised] == REPEATS:
            return advice(self._destination, outcome.raised, (e.value for e in self._declared))
        return None
