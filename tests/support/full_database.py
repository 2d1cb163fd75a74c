"""Stages a PostgreSQL server whose `max_connections` is used up while work goes on."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import psycopg

from idempotency import once
from outbox import Intent, Outbox
from outbox.store.delivery import relays
from tests.support.app import App
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.waiting import eventually


class Counts(NamedTuple):
    delivered: int  # different effects in the provider's ledger
    duplicates: int
    unknown: int
    calls: int  # different `once` calls that were made and returned
    seconds: float


def use_up_connections(stack, url):
    with suppress(psycopg.OperationalError):
        while True:
            stack.enter_context(closing(psycopg.connect(url)))


async def deliver_while_full(folder, *, effects=300, calls=100, spare=1, timeout=30):
    """A relay starts with `spare` connections to be had beside its first, and callers with none.

    The application takes every connection that comes free.
    """
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(fsync="off", max_connections=12))
        provider = stack.enter_context(Provider())
        app = stack.enter_context(closing(App(server.create_database(), folder)))
        app.box.migrate()
        box = stack.enter_context(closing(Outbox(app.url)))
        box.ledger.check()
        writer = stack.enter_context(closing(psycopg.connect(app.url)))
        relay = app.relay(**{name: {"url": provider.url} for name in "abc"})
        with ExitStack() as reserve:
            for _ in range(1 + spare):
                reserve.enter_context(closing(psycopg.connect(app.url)))
            use_up_connections(stack, app.url)
        made = []
        charge = once(box, "charge", key=lambda n: str(n))(lambda n: made.append(n) or n)
        async with relay:
            await eventually(lambda: app.box.ledger.run(relays.live()))
            use_up_connections(stack, app.url)
            began = time.monotonic()
            for n, name in enumerate("abc"):
                intents = [Intent({}, str(key)) for key in range(n, effects, 3)]
                app.box.enqueue_many(writer, name, intents)
            writer.commit()
            threads = stack.enter_context(ThreadPoolExecutor(8))
            returned = await asyncio.to_thread(lambda: set(threads.map(charge, range(calls))))
            while len(provider.ledger) < effects and time.monotonic() < began + timeout:
                use_up_connections(stack, app.url)
                await asyncio.sleep(0.05)
            seconds = time.monotonic() - began
        unknown = sum(app.counts(name).get("unknown", 0) for name in ("a", "b", "c", "charge"))
        duplicates = len(provider.duplicates) + len(made) - len(set(made))
        return Counts(len(set(provider.applied)), duplicates, unknown, len(returned), seconds)
