"""Real relay processes and real faults, judged by the provider's ledger."""

import random
import signal
import threading
import time

import pytest

from tests.support.app import App
from tests.support.database_proxy import Proxy
from tests.support.marks import only_postgresql
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.waiting import eventually, wait_until


def slowly(_request):
    time.sleep(0.02)


def wait_for_more(provider, count):
    target = len(provider.ledger) + count
    wait_until(lambda: len(provider.ledger) >= target)


@pytest.mark.parametrize("contract", ["dedupes", "lookup", "nothing"])
def test_killed_relays_cause_no_duplicate_no_silent_loss_and_no_disorder(app, contract):
    with Provider(slowly, dedupes=contract == "dedupes") as provider:
        ship = {"url": provider.url, "timeout": "1s", "concurrency": 4}
        if contract == "dedupes":
            ship["dedupes_for"] = "1h"
        if contract == "lookup":
            ship["lookup"] = {"url": provider.lookup_url, "settle": "500ms"}
        app.configure(lease="1s", ship=ship)
        ordered = contract != "nothing"
        receipts = app.enqueue_many("ship", 200, lambda n: f"k{n % 8}" if ordered else None)
        chance = random.Random(contract)
        for _ in range(3):
            relay = app.spawn("relay")
            wait_for_more(provider, chance.randint(5, 25))
            relay.kill()
        app.spawn("relay")
        final = {"succeeded"} if ordered else {"succeeded", "unknown"}
        wait_until(lambda: app.counts("ship").keys() <= final, timeout=60)

    assert provider.duplicates == []
    unknown = {effect.id_text for effect in app.operations.effects("ship", "unknown")}
    assert {receipt.id_text for receipt in receipts} - set(provider.applied) <= unknown
    assert len(unknown) <= 3 * 4
    assert app.sql("SELECT count(*) FROM outbox.events WHERE kind = 'lost'")[0][0] > 0
    for line in range(8 * ordered):
        arrived = [r.json["n"] for r in provider.ledger if r.json["n"] % 8 == line]
        assert arrived == list(range(line, 200, 8))


@pytest.mark.parametrize("contract", [{}, {"dedupes_for": "1h"}])
def test_sigterm_puts_nothing_in_doubt(app, contract):
    with Provider(slowly) as provider:
        app.configure(ship={"url": provider.url, "concurrency": 8, **contract})
        app.enqueue_many("ship", 2000)
        relay = app.spawn("relay")
        wait_for_more(provider, 60)
        relay.terminate()
        assert relay.wait(30) == 0

    applied = len(provider.ledger)
    assert app.counts("ship") == {"succeeded": applied, "pending": 2000 - applied}
    assert app.sql("SELECT count(*) FROM outbox.events") == [(0,)]


@only_postgresql  # on SQLite, a frozen writer may hold the database's only lock
def test_a_frozen_relays_late_successes_settle_its_effects(app):
    frozen = threading.Event()
    with Provider(lambda _: frozen.wait(30) and None) as provider:
        app.configure(lease="1s", ship={"url": provider.url, "concurrency": 3, "timeout": "60s"})
        app.enqueue_many("ship", 10)
        sleeper = app.spawn("relay")
        wait_until(lambda: len(provider.requests) == 3)
        sleeper.send_signal(signal.SIGSTOP)
        frozen.set()
        app.cli("relay", "--drain")
        assert app.counts("ship") == {"succeeded": 7, "unknown": 3}

        sleeper.send_signal(signal.SIGCONT)
        wait_until(lambda: app.counts("ship") == {"succeeded": 10})
    assert len(provider.ledger) == 10


def test_a_database_crash_puts_nothing_in_doubt(tmp_path):
    with Postgres() as server, Provider(slowly) as provider:
        app = App(server.url(), tmp_path)
        try:
            app.box.migrate()
            app.configure(lease="1s", ship={"url": provider.url, "concurrency": 8})
            app.enqueue_many("ship", 300)
            relay = app.spawn("relay", "--drain")
            wait_for_more(provider, 40)
            server.crash()
            time.sleep(1.5)
            server.start()
            assert relay.wait(60) == 0
            app.box.close()
            assert app.counts("ship") == {"succeeded": 300}
        finally:
            app.close()
    assert len(provider.ledger) == 300


@only_postgresql
async def test_a_claim_whose_acknowledgement_is_lost_is_given_back_unsent(app, postgres):
    sent = []
    app.enqueue("ship", "a", "a-marked-payload")
    with Proxy(postgres.port) as proxy:
        proxy.cut_answer = b"a-marked-payload"
        app.url = proxy.in_front_of(app.url)
        async with app.relay(lease="1h", ship={"call": lambda effect: sent.append(effect.key)}):
            await eventually(lambda: app.state("ship", "a") == "succeeded")
    assert (proxy.cuts, sent, app.history("ship", "a")) == (1, ["a"], ["applied"])


@only_postgresql
async def test_a_claim_is_durable_even_where_commits_are_not_by_default(app):
    app.sql(f"ALTER DATABASE {app.engine.url.database} SET synchronous_commit = off")
    app.sql("""CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NEW;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON outbox.claims FOR EACH ROW EXECUTE FUNCTION note()""")
    app.enqueue("ship", "a")
    app.enqueue("ship", "b", ordering_key="k")
    await app.drain(ship={"call": lambda effect: None})
    assert app.sql("SELECT setting FROM seen") == [("on",), ("on",)]
