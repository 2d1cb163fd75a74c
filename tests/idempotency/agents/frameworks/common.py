"""What the agents share: a tool that calls the test's provider, and the fake model's script."""

import json
import urllib.error
import urllib.request
from uuid import uuid4

from idempotency import current_effect
from outbox import ABSENT, Found


def ticket_tool(url):
    def create_ticket(title: str) -> str:
        """Open a ticket."""
        headers = {"Idempotency-Key": str(current_effect().id)}
        request = urllib.request.Request(url, json.dumps(title).encode(), headers)
        urllib.request.urlopen(request).close()
        return f"ticket for {title}"

    return create_ticket


def ticket_lookup(url):
    def find_ticket(effect):
        try:
            urllib.request.urlopen(f"{url}/{effect.id}").close()
        except urllib.error.HTTPError:
            return ABSENT
        return Found(f"found {effect.payload['title']}")

    return find_ticket


class Driver:
    """Runs an agent whose model follows a plan, and keeps the conversations in `folder`.

    A plan has a list of calls for each turn. A call is a ticket's title, or a function from the
    tool results so far to a tool's name and arguments. `ask` and `resume` return those results.
    """

    def __init__(self, folder, *tools):
        self.folder, self.tools = folder, tools
        self.new_id = lambda n: f"call_{uuid4().hex}"  # as a model that is asked again does

    def next_calls(self, plan, results):
        """Return the id, tool and arguments of each call in the first turn that has no results."""
        self.results, done = results, len(results)
        for turn in plan:
            if done == 0:
                calls = [
                    c(results) if callable(c) else ("create_ticket", {"title": c}) for c in turn
                ]
                return [(self.new_id(n), *call) for n, call in enumerate(calls)]
            done -= len(turn)
        return []
