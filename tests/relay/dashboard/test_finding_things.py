"""Incidents, searches, long lists and advice."""

import re

import pytest

from relay.dashboard.pages import cursors, overview
from tests.relay.dashboard.support import SHIP, keys_on, leave
from tests.support.marks import only_sqlite


def link(page, label, after=""):
    return page.attribute(rf'(?s){after}.*?href="([^"]+)">{label}<')


async def test_each_incident_has_buttons_that_settle_only_its_effects(app, client):
    for key in "01":
        app.enqueue("ship", key, {"ends": "never", "error": "no such address"})
    app.enqueue("ship", "another cause", ["a list has no .get"])
    await leave(app, maybe="abc")
    page = client.get("/")
    assert re.findall(r"ship: \d \w+ · \w+", page.text) == [
        "ship: 3 unknown · OSError",
        "ship: 2 failed · Rejected",
        "ship: 1 unknown · AttributeError",
    ]
    assert "no such address" in page.text
    assert sorted(keys_on(client.get(link(page, "ship: 2 failed")))) == ["0", "1"]

    app.enqueue("ship", "late", {"ends": "maybe"})  # the same cause, after the page was read
    await leave(app)
    for incident, button in [("2 failed", "Cancel…"), ("3 unknown", "Resolve as applied…")]:
        client.confirm(client.get(link(page, button, after=incident)), reason="checked")
    assert app.counts("ship") == {"cancelled": 2, "succeeded": 3, "unknown": 2}
    assert "ship: 1 unknown · AttributeError" in client.get("/destination?name=ship").text


async def test_a_key_is_found_whole_with_a_pasted_space_and_after_pruning(app, client):
    await leave(app, fine=["order:1", "order:10", "order:11", "gift ", "gift"])
    for query, keys in [
        ("key=order:1", ["order:1"]),
        ("key=+order:1%09", ["order:1"]),
        ("key=order:", []),
        ("key_prefix=order:10+", ["order:10"]),
        ("key=gift+", ["gift "]),
        ("key=gift", ["gift"]),
    ]:
        assert keys_on(client.get(f"/effects?{query}")) == keys, query
    app.enqueue("ship", "order:2")
    listed = client.get("/effects?key=order:2+")
    assert "Cancel: 1 effect" in client.get(link(listed, "Cancel…")).text
    app.operations.prune(0)
    assert keys_on(client.get("/effects?key=order:1+")) == ["(pruned)"]


@only_sqlite
async def test_a_stalled_partition_links_to_all_its_unsettled_effects(app, client, monkeypatch):
    monkeypatch.setattr(cursors, "PAGE_SIZE", 2)
    for partition, options in [("eu west`1", {"stalled_after": 0.001}), ("us", {})]:
        opened = app.box.cursor("sync", source="crm", schema="1", partition=partition, **options)
        with pytest.raises(KeyError), opened as cursor:
            with app.engine.begin() as tx:
                for n in range(3):
                    app.box.enqueue(tx, "ship", {"ends": "never"}, key=f"{partition[:2]}{n}")
                cursor.advance(tx, 1)
            raise KeyError
    await leave(app)
    home = client.get("/")
    assert "outbox cursor" not in home.text
    for partition in ("eu", "us"):
        first = client.get(link(home, "Review", after=f"partition &#39;{partition}"))
        assert "Unsettled effects: 3 (showing 1 to 2" in first.text
        assert "outbox cursor" not in first.text
        second = client.get(link(first, "Newer"))
        assert keys_on(first) + keys_on(second) == [f"{partition}{n}" for n in range(3)]
        assert "Newer" not in second.text


@only_sqlite
async def test_advice_names_buttons_unless_there_are_none(app, sign_in):
    app.enqueue("ship", "failed", {"ends": "never"}, ordering_key="line")
    app.enqueue("ship", "held", ordering_key="line")
    await leave(app, maybe=["unknown", "abandoned", "b", "c"])
    app.enqueue("ship", "pending")
    app.operations.act("abandoned", "ship", "abandoned", reason="too old")
    keys = ("failed", "held", "unknown", "abandoned", "pending")
    paths = {key: f"/effects/{app.box.get('ship', key).id}" for key in keys}
    client = sign_in({"ship": SHIP | {"lookup": {"call": print, "settle": "1h"}}})
    shown = [client.get(path) for path in paths.values()]
    app.operations.pause("ship", reason="outage")
    shown += map(client.get, [paths["pending"], "/", "/bulk?action=resolved_not_applied"])
    early = {"action": "resolved_not_applied", "attempt": 1, "reason": "not there"}
    shown.append(client.post(paths["unknown"], **early))
    for page in shown:
        assert not re.search(r"outbox (?!relay)\w|--\w", page.text), page.text
    assert "Retry sends it again; Cancel closes it." in shown[0].text
    assert 'not_applied = ["builtins:OSError"]' in shown[2].text
    assert "<summary>Reconcile" in shown[2].source
    assert "outbox retry" in sign_in(read_only=True).get(paths["failed"]).text


@only_sqlite
def test_any_sensible_range_works_and_another_names_itself(client):
    assert "Last 2h" in client.get(client.get("/?range=2h").attribute('data-source="([^"]+)"')).text
    for path in ("/?range=soon", "/destination?name=ship&range=0s", "/charts?range=999d"):
        page = client.get(path)
        assert (page.status, "range is a duration from 1m to 90d" in page.text) == (400, True)


@only_sqlite
async def test_hundreds_of_destinations_are_summed_up_behind_the_troubled_ones(app, sign_in):
    await leave(app, maybe="a")
    for n in range(3):
        app.enqueue(f"hook-{n}", "later", delay="1h")
    app.operations.pause("hook-2", reason="asked to")
    client = sign_in({f"hook-{n}": SHIP for n in range(300)} | {"ship": SHIP})
    page = client.get("/")
    table = page.source.partition('id="destinations"')[2]
    assert re.findall(r'name=[^"]+">([^<]+)', table) == ["ship", "hook-2"]
    assert "299 others 2 0 0 0 0 0 0" in page.text
    assert client.get(link(page, "299 others")).text.count("hook-") == 300
    assert client.get("/destinations?find=HOOK-29+").text.count("hook-") == 11


@only_sqlite
async def test_a_list_that_is_cut_short_says_so(app, client, monkeypatch):
    monkeypatch.setattr(overview, "MOST_ROWS", 1)
    await leave(app, maybe="ab", never="c")
    for name in ("mail", "sms", "push", "fax"):
        app.enqueue(name, "a")
    for name in ("mail", "sms"):
        app.operations.pause(name, reason="outage")
    text = client.get("/").text
    assert re.findall(r"And 1 more (\w+)", text) == ["problems", "incidents", "notices"]
