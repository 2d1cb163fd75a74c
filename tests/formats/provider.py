"""The provider behind the busy databases. Its ledger is a file, with one line for each action."""

import os
import threading
from pathlib import Path

from outbox import ABSENT, Found

LEDGER = "FORMATS_LEDGER"  # the variable that names the file
IN_TROUBLE = "FORMATS_IN_TROUBLE"  # set while a fixture is written
_lock = threading.Lock()

DESTINATIONS = {
    "bare": {},
    "dedupes": {"dedupes_for": "forever"},
    "lookup": {"lookup": {"call": f"{__name__}:find", "settle": "1s"}},
    "paused": {},
}
for _table in DESTINATIONS.values():
    _table.update(call=f"{__name__}:send", breaker_after=100)


def lines():
    return Path(os.environ[LEDGER]).read_text().splitlines()


def send(effect):
    trouble = effect.key if IN_TROUBLE in os.environ else ""
    line = _line(effect)
    with _lock, Path(os.environ[LEDGER]).open("a") as ledger:
        is_repeat = effect.destination == "dedupes" and line in lines()
        if not (is_repeat or trouble.endswith("-lost")):
            print(line, file=ledger)
    if trouble.startswith("unknown"):
        raise TimeoutError("no answer")
    if trouble.startswith("running"):
        threading.Event().wait()


def find(effect):
    if IN_TROUBLE in os.environ:
        raise TimeoutError("no answer")
    return Found() if _line(effect) in lines() else ABSENT


def _line(effect):
    return f"{effect.destination} {effect.key} {effect.id}"
