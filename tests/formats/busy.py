"""Fills a database as a relay leaves it that is killed in the middle of an outage."""

import os
from pathlib import Path

from tests.formats import provider
from tests.support.waiting import wait_until

SERVED = ("bare", "dedupes", "lookup")
# The provider has acted on those that are "landed", and never saw those that are "lost".
IN_DOUBT = ("unknown-landed", "unknown-lost", "running-landed", "running-lost")


def fill(app):
    """Returns the provider's ledger."""
    app.box.migrate()
    ledger = app.folder / "ledger"
    ledger.touch()
    retry = {"first_delay": "20s", "max_delay": "20s"}
    app.configure(**{name: t | {"retry": retry} for name, t in provider.DESTINATIONS.items()})
    app.enqueue("paused", "held")
    app.operations.pause("paused", reason="maintenance", by="operator")
    for name in SERVED:
        app.enqueue(name, "done")
        for key in IN_DOUBT:
            app.enqueue(name, key, ordering_key=key if key.endswith("-lost") else None)

    def is_stuck(name):
        return (
            app.state(name, "done") == "succeeded"
            and all(app.box.get(name, key).in_doubt for key in IN_DOUBT[:2])
            and all(app.state(name, key) == "running" for key in IN_DOUBT[2:])
            and f"{name} running-landed" in ledger.read_text()
        )

    root = str(Path(__file__).parents[2])
    env = {provider.LEDGER: str(ledger), provider.IN_TROUBLE: "1", "PYTHONPATH": root}
    relay = app.spawn("relay", env=os.environ | env)
    wait_until(lambda: all(map(is_stuck, SERVED)))
    relay.kill()
    relay.wait()
    for name in SERVED:
        app.enqueue(name, "pending")
        for key in ("unknown-lost", "running-lost"):
            app.enqueue(name, f"behind-{key}", ordering_key=key)
    return "".join(sorted(ledger.read_text().splitlines(keepends=True)))
