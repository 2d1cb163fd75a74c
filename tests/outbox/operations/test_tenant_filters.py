"""Looking at and repairing one tenant's effects, from Python, the command and the dashboard."""

import asyncio
import shlex

import pytest

from outbox import NotApplied
from outbox.operations import Action, Filter
from tests.relay.dashboard.conftest import client, serve, sign_in
from tests.relay.dashboard.support import SHIP, keys_on
from tests.support.waiting import eventually

__all__ = ["client", "serve", "sign_in"]
ODD = "o'hara & <b>sons</b>"


@pytest.fixture
async def tenants(app):
    """Two tenants and no tenant, each with two successes and one effect in three other states."""
    app.write_settings({}, {})
    names = {"a": ODD, "b": ("org", 2), "none": None}
    for prefix, tenant in names.items():
        for key, ends in {"ok": "", "fine": "", "bad": "never", "lost": "maybe"}.items():
            app.enqueue("ship", f"{prefix}-{key}", {"ends": ends}, tenant=tenant)
    await app.drain(ship=SHIP)
    for prefix, tenant in names.items():
        app.enqueue("ship", f"{prefix}-new", tenant=tenant, subject=("user", prefix))
    app.enqueue("mail", "a-later", tenant=ODD, delay="1h", ordering_key="k")
    app.enqueue("bill", "b-due", tenant=("org", 2), ordering_key="k")


def counted(status):
    return {
        name: {state: count for state, count in counts.items() if count}
        for name, counts in status.destinations.items()
    }


async def test_status_list_and_retry_keep_to_one_tenant(app, tenants, cli):
    status = app.operations.status(tenant=ODD)
    shipped = {"pending": 1, "succeeded": 2, "failed": 1, "unknown": 1}
    assert counted(status) == {"mail": {"pending": 1}, "ship": shipped}
    assert status.oldest_due.keys() == {"ship"}
    assert [(each.count, each.filter.tenant) for each in status.incidents] == [(1, ODD)] * 2
    assert app.operations.status(tenant=("org", 2)).oldest_due.keys() == {"bill", "ship"}
    assert "has no effects" in cli("status --tenant nobody").out

    listed = cli("list --json --tenant org:2 --state pending").json
    assert [(row["key"], row["tenant"]) for row in listed] == [
        ("b-due", "org:2"),
        ("b-new", "org:2"),
    ]
    assert [e.key for e in app.operations.each(Filter(subject=("user", "a")))] == ["a-new"]
    assert cli("list --tenant org:2").out.split()[:3] == ["destination", "tenant", "key"]
    assert "tenant" not in cli("list --key-prefix none").out
    assert "org:2" in cli("show ship b-new").out

    app.operations.pause("mail", tenant=ODD, reason="unpaid")
    shown = cli("status --json --tenant", ODD, expect=3).json
    assert [(p["destination"], p["tenant"]) for p in shown["paused_tenants"]] == [("mail", ODD)]
    incidents = shown["incidents"]
    [retry] = [each["commands"]["retried"] for each in incidents if each["state"] == "failed"]
    cli("retry", *shlex.split(retry)[2:], "--yes")
    assert [app.state("ship", f"{p}-bad") for p in ("a", "b")] == ["pending", "failed"]
    cli("retry ship --tenant org:2 --reason fixed --yes")
    assert [app.state("ship", f"{p}-bad") for p in ("b", "none")] == ["pending", "failed"]


async def test_a_tenants_counts_equal_the_totals_when_it_is_alone(app):
    released = asyncio.Event()

    async def send(effect):
        if effect.key == "retrying":
            raise NotApplied
        if effect.key == "running again":
            await released.wait()

    app.enqueue("ship", "running again", {"ends": "never"}, tenant="acme")
    await app.drain(ship=SHIP)
    for key in ("done", "retrying", "behind"):
        app.enqueue("ship", key, tenant="acme", ordering_key="k")
    app.enqueue("ship", "undecided", tenant="acme", approval=True)
    table = {"call": send, "retry": {"first_delay": "1h", "max_delay": "1h"}}
    relay = asyncio.create_task(app.relay(ship=table).run())
    try:
        await eventually(lambda: app.history("ship", "retrying"))
        app.operations.act(Action.RETRY, "ship", "running again", reason="fixed")
        await eventually(lambda: app.counts("ship") == {"pending": 3, "running": 1, "succeeded": 1})
        status = app.operations.status(tenant="acme")
        assert counted(status) == {"ship": app.counts("ship")}
        assert status.awaiting_approval == {"ship": 1}
    finally:
        released.set()
        relay.cancel()
        await asyncio.gather(relay, return_exceptions=True)


async def test_the_dashboard_shows_and_filters_by_tenant(app, tenants, client):
    app.operations.pause("ship", tenant=ODD, reason="unpaid")
    app.operations.pause("ship", tenant=("org", 2), reason="moving")
    listed = client.get("/effects?key=a-new")
    page = client.get(listed.attribute(r'href="(/tenant[^"]*)"'))
    assert ODD in page.text
    assert ("unpaid" in page.text, "moving" in page.text) == (True, False)
    assert "<b>" not in page.source
    assert sorted(keys_on(page)) == ["a-bad", "a-fine", "a-later", "a-lost", "a-new", "a-ok"]
    failed = client.get(page.attribute(r'class="count failed" href="([^"]*)"'))
    assert keys_on(failed) == ["a-bad"]
    effect = client.get(f"/effects/{app.box.get('ship', 'b-new').id}")
    assert "Tenant org:2 Subject user:b" in effect.text
    assert client.get("/tenant").status == 400
