"""Stores three small databases of the current format: `python -m tests.formats.make`.

One has every kind of record, and "encrypted" has the same under a key. The third, "busy", was left
by a relay that was killed at work.
Run this for each new format: it writes only the files of `VERSION`.
Once a format is released, its files never change.
"""

import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from idempotency import Inbox, Job, once
from outbox import Intent
from outbox.model.states import Ending, State
from outbox.operations import Action
from outbox.store.delivery import outcomes
from outbox.store.handlers import runs
from outbox.store.schema.upgrade import VERSION
from tests.formats import busy
from tests.outbox.encryption.conftest import OLD, AppWithKeys
from tests.support.app import App
from tests.support.claims import DEDUPES, NOTHING, HandRelay
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

FOLDER = Path(__file__).parent
CURSOR = {"source": "crm/contacts", "schema": "id/1", "start": 0}
FAR = datetime(2199, 1, 1, tzinfo=UTC)
RICH = {"name": "Zoë 😀", "cents": 2**63, "rate": 0.1}


def fill(app):
    app.box.migrate()

    def attempt(key, ending, contract=NOTHING, destination="ship", **outcome):
        app.enqueue(destination, key)
        relay = HandRelay(app, contract, destination)
        claim, _ = relay.take()
        if ending is Ending.APPLIED and not outcome:
            relay.finish_quickly(claim, key)
        elif ending:
            relay.report(claim, key, ending, **outcome)

    def act(action, key):
        app.operations.act(action, "ship", key, reason="not wanted", by="operator")

    attempt("pruned", Ending.APPLIED)
    wait_until(lambda: app.operations.prune(0) and app.box.get("ship", "pruned").pruned, 90)
    attempt("succeeded", Ending.APPLIED)
    attempt("with result", Ending.APPLIED, result={"ref": 7})
    attempt("failed", Ending.REJECTED, detail="HTTP 422")
    attempt("unknown", Ending.UNKNOWN, detail="HTTP 500")
    attempt("abandoned", Ending.UNKNOWN)
    act(Action.ABANDON, "abandoned")
    app.enqueue("ship", "cancelled")
    act(Action.CANCEL, "cancelled")
    attempt("claimed", None)
    app.sql("UPDATE outbox.claims SET lease_until = claimed_at")  # its relay has died
    attempt("in doubt", Ending.UNKNOWN, DEDUPES, "refund")
    app.operations.pause("refund", reason="outage", by="operator")
    app.enqueue("ship", "scheduled", b"\0\xff", at=FAR, headers={"X-A": "b"}, params={"shop": 1})

    with app.box.cursor("sync", **CURSOR) as cursor, app.engine.begin() as tx:
        for key in ("first", "second"):
            app.box.enqueue(tx, "ship", RICH, key=key, ordering_key="order:42")
        Inbox(app.box, "billing").accept(tx, "message-1")
        cursor.advance(tx, 42)
    once(app.box, "charge", key="paid").call(lambda: {"charge": "ch_1"})
    with suppress(ZeroDivisionError):
        once(app.box, "charge", key="lost").call(lambda: 1 / 0)
    Job(app.box, "report", key="r1").step("extract", lambda: "text")
    fill_with_a_list(app)
    fill_with_tenants(app)
    fill_with_a_job(app)


def fill_with_a_list(app):
    """Of six effects, three succeed together and owe a handler, one is confirmed, and two wait."""
    ledger = app.box.ledger
    ledger.run(runs.declare("rows", [State.SUCCEEDED]))
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "rows", [Intent({}, key=str(n)) for n in range(6)])
    claim, keys = HandRelay(app, NOTHING, "rows").take(limit=3)
    results = {seq: f'"row {key}"' for seq, key in zip(claim.members, keys, strict=True)}
    ledger.run(outcomes.finish_successes(ledger.layout, "rows", {claim: results}))
    confirmed = app.box.get("rows", "4").id
    with app.engine.begin() as tx:
        app.box.confirm(tx, confirmed, result="confirmed")


def fill_with_tenants(app):
    """Of four effects, one is free, one is paused, one awaits approval and one is erased."""
    app.enqueue("hooks", "free", tenant="acme", subject="ann", ordering_key="a")
    app.enqueue("hooks", "paused", tenant="globex")
    app.operations.pause("hooks", tenant="globex", reason="unpaid", by="operator")
    app.enqueue("hooks", "held", tenant="acme", approval=True)
    app.enqueue("hooks", "erased", subject="bob")
    app.operations.erase(subject="bob", reason="asked for", by="operator")


def fill_with_a_job(app):
    """The job has saved a file, slept and received one signal. A second signal is unread."""
    with app.engine.begin() as tx:
        for value in ("read", "unread"):
            app.box.signal(tx, "edit", "e1", "reply", value)
    with (
        tempfile.TemporaryDirectory() as folder,
        suppress(KeyboardInterrupt),
        Job(app.box, "edit", key="e1") as job,
    ):
        edit(job, folder, lambda file: file.write_text("draft"))
        raise KeyboardInterrupt  # so that the job stays unfinished


def edit(job, folder, write):
    """Returns the text of the job's file, and its first signal."""
    file = job.workspace(Path(folder) / "work") / "notes.txt"
    job.step("write", write, file)
    job.sleep("rest", "1ms")
    return file.read_text(), job.wait_for("reply", timeout="forever")


def fill_encrypted(app):
    with closing(AppWithKeys(app, [OLD])) as with_key:
        fill(with_key)


@patch("socket.gethostname", lambda: "host")
def write(name, fill):
    """Store a database of each kind. Returns what `fill` returned, which must be the same."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "app.db"
        with closing(App(f"sqlite:///{file}", file.parent)) as app:
            result = fill(app)
        with closing(sqlite3.connect(file)) as connection:
            store(f"{name}.sqlite.sql", "\n".join(connection.iterdump()))
    with Postgres(fsync="off") as server:
        with closing(App(server.create_database(), server.folder)) as app:
            assert fill(app) == result
        dump = server.folder / "dump.sql"
        server.run("pg_dump", "--inserts", "--no-owner", "--file", dump, app.url)
        # Without comments, session settings, and the commands that only psql knows.
        store(
            f"{name}.postgresql.sql",
            re.sub(r"(?m)^(--.*|\\\w+ .*|SET .*|.*search_path.*|)\n", "", dump.read_text("utf-8")),
        )
    return result


def store(name, text):
    (FOLDER / name).write_text(text.strip() + "\n", "utf-8")


if __name__ == "__main__":
    write(VERSION, fill)
    write(f"{VERSION}-encrypted", fill_encrypted)
    store(f"{VERSION}-busy.ledger", write(f"{VERSION}-busy", busy.fill))
