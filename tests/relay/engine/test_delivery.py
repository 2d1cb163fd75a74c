"""From enqueue to the provider, with relays in the test's own event loop."""

import asyncio
import random
from collections import Counter, defaultdict

import pytest

from outbox import ABSENT, Found, NotApplied, Rejected, State
from tests.support.waiting import eventually


async def test_an_effect_is_delivered_once_with_its_result(app):
    seen = []

    def send(effect):
        seen.append((effect.id, effect.key, effect.payload, effect.attempts))
        return {"tracking": "T1"}

    receipt = app.enqueue("ship", "order:1", {"sku": 7})
    await app.drain(ship={"call": send})
    await app.drain(ship={"call": send})

    assert seen == [(receipt.id, "order:1", {"sku": 7}, 1)]
    effect = app.box.get("ship", ("order", 1))
    assert (effect.state, effect.result, effect.attempts) == ("succeeded", {"tracking": "T1"}, 1)
    assert app.history("ship", "order:1") == ["applied"]


async def test_each_way_that_a_call_ends_has_its_state(app):
    calls = Counter()

    async def send(effect):
        calls[effect.key] += 1
        if effect.key == "busy" and calls["busy"] < 3:
            raise NotApplied("later")
        if effect.key == "bad":
            raise Rejected("no")
        if effect.key == "broken":
            raise OSError("reset")

    for key in ("fine", "busy", "bad", "broken"):
        app.enqueue("ship", key)
    await app.drain(ship={"call": send})

    assert calls == {"fine": 1, "busy": 3, "bad": 1, "broken": 1}
    assert app.counts("ship") == {"succeeded": 2, "failed": 1, "unknown": 1}
    assert app.history("ship", "busy") == ["not_applied", "not_applied", "applied"]


@pytest.mark.parametrize("contract", [{}, {"dedupes_for": "1h"}])
async def test_several_relays_keep_each_keys_order_through_retries(app, contract):
    applied, chance = defaultdict(list), random.Random(1)

    async def send(effect):
        await asyncio.sleep(chance.random() / 500)
        if chance.random() < 0.05:
            raise NotApplied
        applied[effect.ordering_key].append(effect.payload["n"])

    app.enqueue_many("ship", 600, lambda n: f"k{n % 20}" if n % 3 else None)
    await asyncio.gather(*(app.drain(ship={"call": send, **contract}) for _ in range(3)))

    assert sorted(applied.pop(None)) == list(range(0, 600, 3))
    assert applied == {f"k{k}": [n for n in range(k, 600, 20) if n % 3] for k in range(20)}
    assert app.counts("ship") == {"succeeded": 600}


async def test_a_running_relay_settles_unknown_effects_by_lookup(app):
    ledger, calls = [], Counter()

    async def send(effect):
        calls[effect.key] += 1
        if effect.key != "dropped" or calls["dropped"] > 1:
            ledger.append(effect.key)
        if calls[effect.key] == 1:
            raise TimeoutError

    def find(effect):
        return Found("seen") if effect.key in ledger else ABSENT

    async with app.relay(ship={"call": send, "lookup": {"call": find, "settle": "200ms"}}):
        app.enqueue("ship", "landed")
        app.enqueue("ship", "dropped")
        await eventually(lambda: app.counts("ship") == {State.SUCCEEDED: 2})

    assert sorted(ledger) == ["dropped", "landed"]
    assert app.box.get("ship", "landed").result == "seen"
