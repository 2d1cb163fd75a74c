"""Parts of rules 1, 9 and 10 that no other test depends on."""

import pytest
from msgspec.structs import replace

from outbox.common.clock import clock
from outbox.errors import ActionRefused, DatabaseUnavailable
from outbox.model.states import Ending
from outbox.operations import Action
from outbox.store.delivery import outcomes
from relay.destinations import build_destinations
from relay.destinations.attempts import Attempt
from tests.support.claims import LOOKUP, NOTHING, HandRelay
from tests.support.provider import Provider
from tests.support.waiting import eventually


@pytest.mark.parametrize("kind", ["http", "thread"])
async def test_a_destination_checks_the_lease_at_the_last_moment(app, kind):
    app.enqueue("ship", "a")
    claim, _ = HandRelay(app, NOTHING).take()
    attempt, calls = Attempt(app.box.get("ship", "a"), claim), []
    with Provider() as provider:
        ship = {"url": provider.url, "proxy": ""} if kind == "http" else {"call": calls.append}
        destination = build_destinations(app.settings(ship=ship), ())["ship"]
        endings = []
        for lease_left in (-1, 60):
            claim.good_until = clock() + lease_left
            endings.append((await destination.send(attempt)).ending)
        await destination.close()
    assert endings == [Ending.GIVEN_BACK, Ending.APPLIED]
    assert len(calls + provider.requests) == 1


async def test_a_stopping_relay_gives_back_what_it_has_not_sent(app, monkeypatch):
    # Otherwise effects would also be given back for having waited too long.
    monkeypatch.setattr("relay.destinations.support.workers._LONGEST_WAIT", 3600)
    sent, counts_at_stop = [], []

    async def send(effect):
        sent.append(effect.key)
        if len(sent) >= 200 and not counts_at_stop and (now := app.counts("ship"))["running"] > 20:
            counts_at_stop.append((len(sent), now))
            relay.stop()
            await eventually(lambda: app.counts("ship")["running"] == 1, timeout=10)

    app.enqueue_many("ship", 5000)
    relay = app.relay(ship={"call": send, "dedupes_for": "1h", "concurrency": 1})
    await relay.run(drain=True)
    [(sent_at_stop, _)] = counts_at_stop
    assert app.counts("ship") == {"succeeded": sent_at_stop, "pending": 5000 - sent_at_stop}


async def test_nothing_is_claimed_while_an_outcome_cannot_be_recorded(app, monkeypatch):
    sent, refused, record = [], [], outcomes.record

    def refuse(*_arguments):
        refused.append(True)
        raise DatabaseUnavailable("The database is away.")

    async def send(effect):
        sent.append(effect.key)
        if effect.key == "first":
            raise TimeoutError

    monkeypatch.setattr(outcomes, "record", refuse)
    app.enqueue("ship", "first")
    async with app.relay(ship={"call": send}):
        await eventually(lambda: refused)
        app.enqueue("ship", "second")
        tries = len(refused)
        await eventually(lambda: len(refused) >= tries + 4)
        sent_meanwhile = sent[:]
        monkeypatch.setattr(outcomes, "record", record)
        await eventually(lambda: app.counts("ship") == {"unknown": 1, "succeeded": 1})
    assert sent_meanwhile == ["first"]


def attempt_in_vain(app, contract):
    relay = HandRelay(app, contract)
    claim, keys = relay.take()
    assert keys == ["a"]
    relay.report(claim, "a", Ending.UNKNOWN)


def release(app, **options):
    return app.operations.act(Action.NOT_APPLIED, "ship", "a", reason="not in the log", **options)


@pytest.fixture
def released_and_unknown_again(app):
    app.enqueue("ship", "a")
    attempt_in_vain(app, NOTHING)
    release(app)
    attempt_in_vain(app, NOTHING)


@pytest.mark.usefixtures("released_and_unknown_again")
def test_a_verdict_on_an_earlier_attempt_is_refused(app):
    with pytest.raises(ActionRefused, match="attempt 2"):
        release(app, attempt=1)
    assert app.state("ship", "a") == "unknown"


@pytest.mark.usefixtures("released_and_unknown_again")
def test_a_repeated_verdict_does_not_release_the_next_attempt(app):
    with pytest.raises(ActionRefused, match="--attempt 2"):
        release(app)
    assert release(app, attempt=2).effect.state == "pending"


def test_not_applied_needs_force_before_settle_and_is_on_record(app):
    app.enqueue("ship", "a")
    attempt_in_vain(app, replace(LOOKUP, settle=3600.0))
    with pytest.raises(ActionRefused, match="--force"):
        release(app)
    event = release(app, force=True, by="on-call").history[-1]
    assert (event.actor, event.detail) == ("on-call", "not in the log")
    assert (event.state_before, event.state_after) == ("unknown", "pending")
