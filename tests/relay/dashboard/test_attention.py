"""The overview agrees with `outbox status` about wrapped calls, restores and copies."""

import sqlite3
from contextlib import closing

import pytest

from idempotency import once
from outbox import Rejected, Settings
from relay.dashboard import Dashboard
from tests.idempotency.support import Script
from tests.relay.dashboard.support import TOKEN, Client, keys_on, leave, serving
from tests.support.marks import only_sqlite

pytestmark = only_sqlite


def test_a_rejection_that_its_caller_got_raises_no_alarm(app, client):
    with pytest.raises(Rejected):
        once(app.box, "charge", key="a").call(Script(Rejected("card declined")))
    page = client.get("/")
    assert "Nothing needs attention" in page.text and "count failed" not in page.source
    assert keys_on(client.get(page.attribute('href="([^"]+state=failed)"'))) == ["a"]


def test_a_call_that_waits_for_nobody_links_to_its_cancel_button(app, client):
    with pytest.raises(TimeoutError):
        once(app.box, "charge", key="a").call(Script(TimeoutError()))
    app.operations.act("resolved_not_applied", "charge", "a", reason="not there", force=True)
    page = client.get("/")
    assert "charge: 1 pending, with no caller" in page.text and "outbox cancel" not in page.text
    listed = client.get(page.attribute('href="([^"]+)">Review'))
    client.confirm(client.get(listed.attribute('href="([^"]+)">Cancel…')), reason="gone")
    assert "Nothing needs attention" in client.get("/").text


async def test_a_destination_that_a_restore_holds_is_shown_as_held(app, client):
    app.configure()
    app.cli("restored", "--reason", "last night's backup")
    await leave(app, fine="a")
    effect = f"/effects/{app.box.get('ship', 'a').id}"
    for path in ("/", "/destination?name=ship", effect):
        assert "Held after a restore: ship." in client.get(path).text, path
    assert "ship held after a restore 1 0" in client.get("/").text
    app.cli("restored", "--done", "--reason", "the jobs have caught up")
    assert "after a restore" not in client.get("/").text


def test_a_copy_says_that_nothing_is_sent(app):
    id, copy = app.enqueue("ship", "a").id, app.folder / "copy.db"
    with closing(sqlite3.connect(app.engine.url.database)) as source:
        source.execute("VACUUM INTO ?", [str(copy)])
    dashboard = Dashboard(Settings(f"sqlite:///{copy}"), token=TOKEN)
    with closing(dashboard), serving(dashboard) as origin:
        client = Client(origin, Authorization=f"Bearer {TOKEN}")
        for path in ("/", "/destination?name=ship", f"/effects/{id}"):
            assert "This database is a copy" in client.get(path).text, path
        assert "ship stopped 1 0" in client.get("/").text


async def test_the_overview_works_while_the_applications_modules_do_not_import(app):
    await leave(app, maybe="a")
    dashboard = Dashboard(Settings(app.url, imports=["no_such_module"]), token=TOKEN)
    with closing(dashboard), serving(dashboard) as origin:
        assert "ship: 1 unknown" in Client(origin, Authorization=f"Bearer {TOKEN}").get("/").text
