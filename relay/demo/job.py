"""The demo's sample job, which pages through orders and enqueues a shipment for each order."""

from collections.abc import Generator
from typing import NamedTuple

from outbox import Cursor, Intent, Outbox
from outbox.db.dialects import Capability
from relay.demo.providers import Promise, Provider

PAGE_SIZE = 30


class Page(NamedTuple):
    position: int  # the cursor's position, as committed with this page
    created: int  # how many of the page's effects were new
    is_repeat: bool = False


def orders_for(provider: Provider, orders: range) -> list[int]:
    """Return the orders that go to `provider`.

    Orders are dealt in turn to the three kinds of provider: one that drops repeats, one that has a
    lookup, and one that offers neither.
    """
    carriers = list(Promise)
    return [order for order in orders if carriers[order % len(carriers)] is provider.promise]


def ship_orders(
    box: Outbox, providers: list[Provider], source: range
) -> Generator[Page, None, None]:
    """Enqueue shipments for the orders in `source`, and yield each page once it has committed.

    Halfway, the job restarts and enqueues one page again, to show that this adds no duplicates.
    """
    with _open_cursor(box) as cursor:
        while cursor.position < len(source) // 2:
            yield _commit_page(box, cursor, providers, source, after=cursor.position)
    with _open_cursor(box) as cursor:
        page = _commit_page(box, cursor, providers, source, after=cursor.position - PAGE_SIZE)
        yield page._replace(is_repeat=True)
        while cursor.position < len(source):
            yield _commit_page(box, cursor, providers, source, after=cursor.position)


def _open_cursor(box: Outbox) -> Cursor:
    return box.cursor("ship-orders", source="demo/orders", schema="orders-read/1", start=0)


def _commit_page(
    box: Outbox, cursor: Cursor, providers: list[Provider], source: range, after: int
) -> Page:
    orders, created = source[after : after + PAGE_SIZE], 0
    with box.ledger.database.connect() as tx:
        # The ledger's own connections autocommit, so this one is given an isolation level.
        many_writers = box.ledger.layout.supports(Capability.CONCURRENT_WRITERS)
        level = "READ COMMITTED" if many_writers else "SERIALIZABLE"
        with tx.execution_options(isolation_level=level).begin():
            for provider in providers:
                intents = [Intent({"order": n}, ("ship", n)) for n in orders_for(provider, orders)]
                created += sum(r.created for r in box.enqueue_many(tx, provider.name, intents))
            cursor.advance(tx, after + len(orders))
    return Page(cursor.position, created)
