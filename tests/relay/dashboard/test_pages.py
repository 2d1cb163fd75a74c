"""What the pages show, and what the actions do to the ledger and at the provider."""

import re
from uuid import uuid4

import pytest

from idempotency import once
from relay.dashboard.pages import effects
from tests.relay.dashboard.support import SHIP, keys_on, leave
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import HANG_UP, Provider


def path_of(app, key):
    return f"/effects/{app.box.get('ship', key).id}"


async def test_the_overview_names_what_needs_a_person(app, client):
    assert "Nothing needs attention" in client.get("/").text
    await leave(app, fine="ab", never="c", maybe="de")
    app.enqueue("mail", "f")
    page = client.get("/")
    assert "mail: effects are due, and no live relay serves it." in page.text
    assert "ship no relay 0 0 2 1 2 0 0" in page.text
    link = page.attribute(r'href="([^"]+)">ship: 2 unknown<')
    assert keys_on(client.get(link)) in (["d", "e"], ["e", "d"])
    assert "2 succeeded; 3 attempts did not" in client.get("/charts?name=ship").text
    assert "Backlog 1 waiting now" in client.get("/charts?range=7d").text


def test_lists_filter_and_page(app, client, monkeypatch):
    monkeypatch.setattr(effects, "PAGE_SIZE", 2)
    for key in ("a&1", "a&2", "b", "a&3"):
        app.enqueue("ship", key)
    first = client.get("/effects?destination=&state=pending&key_prefix=a%26&since=2h&error=")
    second = client.get(first.attribute(r'href="([^"]+)">Older'))
    assert (keys_on(first), keys_on(second)) == (["a&amp;3", "a&amp;2"], ["a&amp;1"])
    assert "Older" not in second.text


def test_bad_addresses_name_the_cause(client):
    for path, status, cause in [
        ("/effects?since=yesterday", 400, "is not a time"),
        ("/effects?state=done", 400, "is no state"),
        ("/effects?key_prefix=%00", 400, "key prefix"),
        ("/effects?before=x", 400, "not a number"),
        ("/effects/7", 400, "is no effect's id"),
        (f"/effects/{uuid4()}", 404, "No effect has the id"),
        ("/destination?name=shop", 400, "ship"),
        ("/charts?range=1y", 400, "15m"),
        ("/charts?name=%00", 400, "destination name"),
        ("/bulk?action=delete", 400, "no such action"),
        ("/cursor?name=none", 404, "none"),
        ("/static/%2e%2e/app.py", 404, "No such page"),
    ]:
        answer = client.get(path)
        assert (answer.status, cause in answer.text) == (status, True), answer.text


async def test_an_effect_is_offered_what_can_be_done_to_it(app, client):
    await leave(app, fine=["fine"], never=["failed"], maybe=["unknown"])
    app.enqueue("ship", "pending", b"\x00\xff")
    offers = {
        key: re.findall("<summary>(.*?)<", client.get(path_of(app, key)).source)
        for key in ("fine", "failed", "unknown", "pending")
    }
    assert offers == {
        "fine": [],
        "failed": ["Retry", "Cancel"],
        "unknown": ["Resolve as applied", "Resolve as not applied", "Abandon", "Cancel"],
        "pending": ["Cancel"],
    }
    assert r"\x00\xff" in client.get(path_of(app, "pending")).text


async def test_wrapped_calls_and_pruned_effects_have_pages(app, client):
    once(app.box, "charge", key=lambda order: order)(lambda order: {"id": "ch_7"})("order:7")
    await leave(app, fine="a")
    paths = f"/effects/{app.box.get('charge', 'order:7').id}", path_of(app, "a")
    assert '"id": "ch_7"' in client.get(paths[0]).text
    app.operations.prune(0)
    assert "its key stays taken" in client.get(paths[1]).text
    assert "(pruned)" in keys_on(client.get("/effects"))
    assert "Throughput 2 succeeded" in client.get("/charts").text
    assert "Oldest pending 0s" in client.get("/charts").text


async def test_an_action_needs_a_reason_and_the_attempt_that_was_shown(app, client):
    await leave(app, never="a", maybe="b")
    retry = {"action": "retried", "attempt": 1, "reason": "address fixed"}
    assert client.post(path_of(app, "a"), **retry | {"reason": " "}).status == 409
    assert client.post(path_of(app, "b"), **retry).status == 409  # it is in doubt
    assert "address fixed" in client.post(path_of(app, "a"), **retry, by="on-call").text
    event = app.operations.story("ship", "a").history[-1]
    assert (event.kind, event.actor) == ("retried", "on-call (dashboard)")

    await leave(app)
    again = client.post(path_of(app, "a"), **retry)
    assert (again.status, "at attempt 2 now" in again.text) == (409, True)
    assert app.counts("ship") == {"failed": 1, "unknown": 1}

    applied = {"action": "resolved_applied", "attempt": 1, "reason": "saw it"}
    refused = client.post(path_of(app, "b"), **applied, result="{oops")
    assert "not JSON" in refused.text
    assert 'value="saw it"' in refused.source and 'value="{oops"' in refused.source
    client.post(path_of(app, "b"), **applied, result='{"id": 9007199254740993}')
    assert app.box.get("ship", "b").result == {"id": 9007199254740993}


async def test_by_filter_only_what_was_counted_is_changed(app, client):
    await leave(app, never=["a1", "a2", "b1"], maybe=["a3"])
    app.enqueue("ship", "a4", {"ends": "never"})
    counted = client.get("/bulk?action=retried&key_prefix=a&since=1h")
    assert "Retry: 2 effects" in counted.text
    assert "since=1h" not in counted.attribute('action="(/bulk[^"]*)"')
    assert client.confirm(counted, reason="").status == 409

    await leave(app, never=["a5"])  # a4 was enqueued before the count, and a5 after it
    recounted = client.confirm(counted, reason="fixed")
    assert (recounted.status, "Retry: 3 effects" in recounted.text) == (409, True)
    assert app.counts("ship") == {"failed": 5, "unknown": 1}
    assert "Retry: 3 done" in client.confirm(recounted, reason="fixed").text
    assert app.counts("ship") == {"pending": 3, "failed": 2, "unknown": 1}

    await leave(app)
    assert "Retry: 3 done" in client.confirm(recounted, reason="sent twice").text
    assert app.counts("ship") == {"failed": 5, "unknown": 1}
    held_back = client.get("/bulk?action=retried&key_prefix=a")
    assert "3 left alone" in held_back.text
    assert "Retry: 4 effects" in client.get(held_back.attribute('href="([^"]+)">Include')).text


@only_sqlite
async def test_not_applied_waits_for_settle_unless_forced(app, sign_in):
    await leave(app, maybe="ab")
    client = sign_in({"ship": SHIP | {"lookup": {"call": print, "settle": "1h"}}})
    verdict = {"action": "resolved_not_applied", "attempt": 1, "reason": "not there"}
    assert 'name="force"' in client.get(path_of(app, "a")).source
    assert "may still land" in client.post(path_of(app, "a"), **verdict).text
    assert app.counts("ship") == {"unknown": 2}
    client.post(path_of(app, "a"), **verdict, force="on")
    too_early = client.get("/bulk?action=resolved_not_applied")
    assert "0 effects" in too_early.text
    client.confirm(client.get(too_early.attribute('href="([^"]+)">Include')), reason="not there")
    assert app.counts("ship") == {"pending": 2}


async def test_reconcile_asks_the_provider_and_sends_nothing(app, sign_in):
    def lose_the_answer(request):
        return (provider.apply(request) or HANG_UP) if request.method == "POST" else None

    with Provider(lose_the_answer) as provider:
        app.enqueue_many("ship", 2)
        await app.drain(ship={"url": provider.url})
        ship = {"url": provider.url, "lookup": {"url": provider.lookup_url}}
        client, path = sign_in({"ship": ship}), "/reconcile?name=ship"
        assert client.post(path, reason="").status == 409
        assert "Applied 2" in client.post(path, dry_run="").text
        assert app.counts("ship") == {"unknown": 2}
        assert "Still unknown 0" in client.post(path, reason="after the outage").text
    assert (app.counts("ship"), len(provider.writes)) == ({"succeeded": 2}, 2)
    assert "after the outage" in client.get(path_of(app, "0")).text


@only_sqlite
async def test_pause_holds_sending_until_resume(app, client):
    path = "/destination?name=ship"
    assert "Resume ship" in client.post(path, action="pause", reason="their migration").text
    await leave(app, fine="a")
    assert app.state("ship", "a") == "pending"
    page = client.post(path, action="resume", reason="it is over")
    assert page.text.index("it is over") < page.text.index("their migration")
    await leave(app)
    assert app.state("ship", "a") == "succeeded"


async def test_a_cursor_and_its_effects_lead_to_each_other(app, client):
    with pytest.raises(KeyError), app.box.cursor("sync", source="crm", schema="id/1") as cursor:
        with app.engine.begin() as tx:
            app.box.enqueue(tx, "ship", {"ends": "maybe"}, key="a")
            cursor.advance(tx, {"id": 41})
        raise KeyError
    await leave(app)
    listed = client.get("/cursors")
    assert 'sync {"id": 41} 1 failed stalled' in listed.text
    page = client.get(listed.attribute(r'href="(/cursor\?[^"]+)"'))
    assert keys_on(page) == keys_on(client.get(page.attribute(r'"(/effects\?run=\d+)"'))) == ["a"]
    assert 'href="/cursor?name=sync"' in client.get(path_of(app, "a")).source


@only_postgresql
def test_a_database_outage_is_a_page_that_says_so(app, client, postgres):
    postgres.begin_outage(app.url)
    answer = client.get("/")
    assert (answer.status, "Cannot use the database" in answer.text) == (503, True)
    postgres.end_outage(app.url)
    assert client.get("/").status == 200
