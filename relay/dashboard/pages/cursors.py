"""The list of cursors, and the page of one cursor."""

from outbox.cursors import Cursors
from relay.dashboard.context import PageContent, PageRequest

MOST_CURSORS = 200
PAGE_SIZE = 50  # unsettled effects on a cursor's page


def cursors(visit: PageRequest) -> PageContent:
    found = Cursors(visit.context.ledger).list(visit.query.get("name") or None)
    found.sort(key=lambda cursor: not cursor.stalled)
    return PageContent("cursors", "Cursors", {"cursors": found[:MOST_CURSORS], "total": len(found)})


def cursor(visit: PageRequest) -> PageContent:
    name, partition = visit.query.get("name", ""), visit.query.get("partition", "")
    story = Cursors(visit.context.ledger).show(name, partition=partition)
    start = visit.number("start") or 0
    if start >= len(story.unsettled):  # they were settled meanwhile
        start = 0
    unsettled = [
        (made, visit.context.ledger.effect_id(made.destination, made.key))
        for made in story.unsettled[start : start + PAGE_SIZE]
    ]
    return PageContent("cursor", name, {"cursor": story, "unsettled": unsettled, "start": start})
