"""Puts effects in doubt on a real broker."""

import asyncio
from collections import Counter
from unittest import mock

from outbox.recovery.reconciler import Reconciler
from relay.reconciling import Reconciliation
from tests.relay.destinations.kafka.proxy import PRODUCE
from tests.support.waiting import eventually


async def send_without_looking_up(app, table, keys):
    """Run a relay until the effects are unknown and `settle` has passed."""
    with mock.patch.object(Reconciler, "check_due", return_value=Counter()):
        async with app.relay(events=table):
            await eventually(lambda: all(app.state("events", key) == "unknown" for key in keys))
    await asyncio.sleep(0.02)


class Doubting:
    """Effects that are unknown because the proxy lost their requests or the answers."""

    def __init__(self, app, kafka, proxy, **settings):
        self._settings = settings
        self.app, self.kafka, self.proxy = app, kafka, proxy

    def table(self, topic, **settings):
        usual = {"bootstrap_servers": self.proxy.address, "lookup": {"settle": "10ms"}}
        return self.kafka.destination(
            topic, **usual | {"timeout": "1s"} | self._settings | settings
        )

    async def send(self, topic, fault, keys, request=PRODUCE, **settings):
        for key in keys:
            self.app.enqueue("events", key, {"n": 0}, ordering_key=key)
        self.proxy.plan(request, fault)
        await send_without_looking_up(self.app, self.table(topic, **settings), keys)
        self.proxy.heal()

    async def reconcile(self, topic, **settings):
        table = self.table(topic, timeout="20s", **settings)
        return (await Reconciliation(self.app.settings(events=table)).run())["events"].findings

    def note(self, key):
        return self.app.box.get("events", key).status.lookup_note
