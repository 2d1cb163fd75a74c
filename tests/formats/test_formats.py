"""A database of every stored format opens whole, and goes on where it stopped."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from idempotency import Inbox, Job, once
from outbox import OutcomeUnknown, PayloadMismatch
from outbox.store.claims import SITE
from outbox.store.schema.upgrade import VERSION
from tests.formats.make import CURSOR, FOLDER, RICH, edit
from tests.outbox.encryption.conftest import OLD, AppWithKeys
from tests.outbox.enqueue.test_migrations import described
from tests.support.app import App

STATES = {
    "succeeded": ["pruned", "succeeded", "with result"],
    "failed": ["failed"],
    "unknown": ["unknown", "claimed"],
    "abandoned": ["abandoned"],
    "cancelled": ["cancelled"],
    "pending": ["scheduled", "first", "second"],
}
FORMATS = [f"{n:04}" for n in range(1, int(VERSION) + 1)]
STORED = [*FORMATS, *(f"{version}-encrypted" for version in FORMATS[3:])]


def load(app, name):
    """An upgrade happens in place, so the loaded database is made to look like the original."""
    script = (FOLDER / f"{name}.{app.engine.name}.sql").read_text("utf-8")
    if app.on_postgresql:
        site = SITE.replace("{installation}", "outbox.installation")
        with psycopg.connect(app.url) as connection:
            connection.execute(f"SET LOCAL check_function_bodies = off; {script}")
            connection.execute(f"UPDATE outbox.installation SET site = {site}")
    else:
        with closing(sqlite3.connect(app.folder / "app.db")) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; {script}")
            connection.executescript("UPDATE outbox_installation SET site = ''")


@pytest.fixture(params=STORED)
def old(request, empty_app):
    load(empty_app, request.param)
    keys = [OLD] if request.param.endswith("encrypted") else []
    with closing(AppWithKeys(empty_app, keys)) as app:
        app.box.migrate()
        yield app


def never():
    pytest.fail("A stored call was made again.")


async def test_it_opens_whole_and_goes_on(old):
    box, sent = old.box, []
    for state, keys in STATES.items():
        assert [old.state("ship", key) for key in keys] == [state] * len(keys)
    assert box.get("ship", "with result").result == {"ref": 7}
    assert box.get("ship", "failed").error == "HTTP 422"
    assert box.get("refund", "in doubt").in_doubt
    later = box.get("ship", "scheduled")
    assert (later.body, later.headers, later.params) == (b"\0\xff", {"X-A": "b"}, {"shop": "1"})
    assert old.operations.story("ship", "abandoned").history[-1].actor == "operator"
    assert old.operations.story("ship", "first").made_by is not None
    assert old.operations.status().paused["refund"].reason == "outage"

    assert not old.enqueue("ship", "pruned").created
    with pytest.raises(PayloadMismatch):
        old.enqueue("ship", "pruned", "other content")
    with box.cursor("sync", **CURSOR) as cursor, old.engine.begin() as tx:
        assert cursor.position == 42
        assert not Inbox(box, "billing").accept(tx, "message-1")
        box.enqueue(tx, "ship", RICH, key="third", ordering_key="order:42")
        cursor.advance(tx, 43)
    assert once(box, "charge", key="paid").call(never) == {"charge": "ch_1"}
    with pytest.raises(OutcomeUnknown):
        once(box, "charge", key="lost").call(never)
    assert Job(box, "report", key="r1").step("extract", never) == "text"

    await old.drain(ship={"call": lambda effect: sent.append((effect.key, effect.payload))})
    assert sent == [("first", RICH), ("second", RICH), ("third", RICH)]


@pytest.mark.parametrize("old", STORED[2:], indirect=True)
async def test_batches_spans_confirmations_and_owed_handlers_go_on(old):
    sent, handled = [], {}

    def note(tx, effect):
        handled[effect.key] = effect.result

    await old.drain(rows={"call": lambda effect: sent.append(effect.key), "on_succeeded": note})
    assert sorted(sent) == ["3", "5"]
    results = ["row 0", "row 1", "row 2", None, "confirmed", None]
    assert handled == dict(zip("012345", results, strict=True))
    assert old.counts("rows") == {"succeeded": 6}


@pytest.mark.parametrize("old", STORED[3:], indirect=True)
async def test_tenants_approvals_erasures_and_a_job_with_files_go_on(old):
    sent = []
    hooks = {"call": lambda effect: sent.append((effect.key, effect.tenant))}
    await old.drain(hooks=hooks)
    assert sent == [("free", "acme")]
    old.operations.resume("hooks", tenant="globex", reason="paid")
    old.operations.approvals.approve("hooks", "held", reason="checked")
    assert old.enqueue("hooks", "erased", subject="bob").state == "cancelled"
    await old.drain(hooks=hooks)
    assert sorted(sent) == [("free", "acme"), ("held", "acme"), ("paused", "globex")]
    assert old.operations.erase(subject="ann", reason="asked for").effects == 1

    with Job(old.box, "edit", key="e1") as job:
        assert edit(job, old.folder, lambda file: never()) == ("draft", "read")
        assert job.wait_for("reply", timeout="1s") == "unread"


def code_in(app):
    if app.on_postgresql:
        return app.sql("""SELECT pg_get_function_arguments(oid), replace(prosrc, chr(10), '')
            FROM pg_proc WHERE pronamespace = CAST('outbox' AS regnamespace) ORDER BY proname""")
    return app.sql("SELECT sql FROM sqlite_master WHERE type = 'trigger' ORDER BY name")


def test_once_migrated_it_has_the_schema_of_a_new_database(old, request):
    """If this fails before the format's release, run `python -m tests.formats.make`."""
    url = f"sqlite:///{old.folder}/new.db"
    if old.on_postgresql:
        url = request.getfixturevalue("postgres").create_database()
    with closing(App(url, old.folder)) as plain, closing(AppWithKeys(plain, old.keys)) as new:
        new.box.migrate()
        assert described(old.url) == described(url)
        assert code_in(old) == code_in(new)
