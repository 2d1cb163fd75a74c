"""A database that went back in time, by real dumps, file copies and a promoted replica."""

import asyncio
import shutil
import threading

import pytest

from outbox import StaleRun
from outbox.operations import restores as restore_actions
from tests.support.app import App
from tests.support.cursors import backup
from tests.support.marks import only_postgresql
from tests.support.postgres import Postgres
from tests.support.provider import Provider, Response
from tests.support.transitions import unlisted_transitions
from tests.support.waiting import eventually, wait_until


def contract(provider, kind):
    ship = {"url": provider.url, "timeout": "1s"}
    if kind in ("lookup", "lookup without settle"):
        ship["lookup"] = {"url": provider.lookup_url} | (
            {"settle": "0s"} if kind == "lookup" else {}
        )
    return ship | {"dedupes": {"dedupes_for": "1h"}, "harmless": {"dedupes_for": "forever"}}.get(
        kind, {}
    )


@pytest.fixture
def back_up(app):
    """Takes a backup, and returns the function that restores it as an operator would."""

    def take():
        put_back = backup(app)

        def restore():
            put_back()
            restore_actions.declare(app.box.ledger, "ops", "last night's backup")

        return restore

    yield take
    history = app.sql("SELECT state_before, kind, state_after FROM outbox.events")
    assert unlisted_transitions(history) == []


@pytest.mark.parametrize(
    ("kind", "counts"),
    [("nothing", {"unknown": 6}), ("dedupes", {"succeeded": 6}), ("lookup", {"succeeded": 6})],
)
async def test_effects_that_came_back_as_pending_are_not_applied_twice(app, back_up, kind, counts):
    with Provider(dedupes=kind == "dedupes") as provider:
        ship = contract(provider, kind)
        app.configure(lease="1s", ship=ship)
        app.enqueue_many("ship", 6, lambda n: "line" if n > 2 else None)
        restore = back_up()
        provider.script = lambda r: Response(422) if r.body == b'{"n":0}' else None
        await app.drain(ship=ship)
        provider.script = None
        restore()

        async with app.relay(lease="1s", ship=ship):
            await eventually(lambda: app.counts("ship") == counts)
    assert provider.duplicates == []
    assert len(provider.ledger) == (5 if kind == "nothing" else 6)


@pytest.mark.parametrize("kind", ["lookup", "lookup without settle"])
async def test_replays_of_erased_effects_are_looked_up_until_an_operator_ends_that(
    app, back_up, kind
):
    with Provider() as provider:
        ship = contract(provider, kind)
        app.configure(lease="1s", ship=ship)
        restore = back_up()
        app.enqueue("ship", "erased", ordering_key="line")
        await app.drain(ship=ship)
        restore()
        await app.drain(lease="1s", ship=ship)

        async with app.relay(lease="1s", ship=ship):
            app.enqueue("ship", "erased", ordering_key="line")
            app.enqueue("ship", "new", ordering_key="line")
            await eventually(lambda: app.counts("ship") == {"succeeded": 2})
        assert app.history("ship", "erased") == ["maybe_replayed", "found"]

        app.cli("restored", "--done", "--reason", "the job has caught up")
        app.enqueue("ship", "later")
        await app.drain(ship=ship)
    assert [request.json["key"] for request in provider.ledger] == ["erased", "new", "later"]
    assert app.history("ship", "later") == ["applied"]


async def test_harmless_repeats_and_effects_that_were_never_due_go_on(app):
    with Provider() as provider:
        settings = {"ship": contract(provider, "harmless"), "mail": contract(provider, "nothing")}
        app.configure(lease="1h", **settings)
        app.enqueue_many("ship", 3, lambda n: "line")
        app.enqueue("mail", "next week", delay="7d")
        app.cli("restored", "--reason", "backup")
        await asyncio.wait_for(app.drain(lease="1h", **settings), 30)
    assert app.counts("ship") == {"succeeded": 3}
    assert not app.box.get("mail", "next week").in_doubt


async def test_a_failed_effect_is_doubted_but_never_resent_by_itself(app):
    with Provider(lambda r: Response(422) if r.method == "POST" else None) as provider:
        ship = contract(provider, "lookup")
        ship["lookup"]["trust_absent"] = True
        app.configure(lease="200ms", ship=ship)
        app.enqueue("ship", "a")
        await app.drain(ship=ship)
        app.cli("restored", "--reason", "backup")
        assert app.state("ship", "a") == "unknown"
        async with app.relay(ship=ship):
            await eventually(lambda: app.state("ship", "a") == "failed")
    assert len(provider.writes) == 1


def test_cursor_runs_are_fenced_and_their_history_keeps_no_password(app):
    app.configure()
    with app.box.cursor("sync", source="crm", schema="id/1", start=0) as cursor:
        app.cli("restored", "--reason", "from https://ops:hunter22@backups.test")
        with pytest.raises(StaleRun), app.engine.begin() as tx:
            cursor.advance(tx, 1)
    assert app.box.cursors.show("sync").history[-1].reason == "from https://ops:***@backups.test"


def test_a_run_does_not_advance_past_effects_that_a_restore_to_its_own_step_erased(app, back_up):
    app.configure()
    with app.box.cursor("sync", source="crm", schema="id/1", start=0) as cursor:
        restore = back_up()
        app.enqueue("ship", "1")
        restore()
        with pytest.raises(StaleRun, match="restored"), app.engine.begin() as tx:
            cursor.advance(tx, 1)
    with app.box.cursor("sync", source="crm", schema="id/1", start=0) as cursor:
        assert (cursor.position, app.box.get("ship", "1")) == (0, None)


@only_postgresql
def test_a_run_goes_on_after_its_table_is_rewritten(app):
    with app.box.cursor("sync", source="crm", schema="id/1", start=0) as cursor:
        app.sql("CLUSTER outbox.cursor_steps USING cursor_steps_pkey")
        with app.engine.begin() as tx:
            cursor.advance(tx, 1)
        assert cursor.position == 1


@only_postgresql
@pytest.mark.parametrize("noticed_first", [False, True])
async def test_lossless_lifts_the_doubt_after_a_planned_move(app, noticed_first):
    with Provider() as provider:
        ship = contract(provider, "nothing")
        app.configure(ship=ship)
        assert "No move" in app.cli("restored", "--lossless", "--reason", "x", expect=1).stderr
        app.enqueue_many("ship", 1200, lambda n: f"k{n % 50}" if n % 2 else None)
        backup(app)()
        if noticed_first:
            app.cli("restored", "--reason", "taken for a restore")
            await app.drain(ship=ship)
            assert (app.counts("ship"), provider.requests) == ({"unknown": 1200}, [])
        app.cli("restored", "--lossless", "--reason", "moved with the application stopped")
        assert app.counts("ship") == {"pending": 1200}
        await app.drain(ship=ship)
    assert (app.counts("ship"), len(provider.ledger)) == ({"succeeded": 1200}, 1200)


def test_a_relay_that_lives_through_a_failover_to_a_stale_replica_repeats_nothing(tmp_path):
    hanging = threading.Event()
    with Postgres(fsync="off") as server, Provider() as provider:
        provider.script = lambda r: b"slow" in r.body and hanging.wait(60) and None
        app = App(server.url(), tmp_path)
        try:
            app.box.migrate()
            app.configure(lease="1s", ship=contract(provider, "nothing") | {"timeout": "60s"})
            app.enqueue_many("ship", 5)
            replica = server.folder / "replica"
            server.run("pg_basebackup", "-d", server.url(), "-D", replica, "-R", "-c", "fast", "-N")
            app.spawn("relay")
            app.enqueue("ship", "slow")
            wait_until(lambda: len(provider.requests) == 6)

            server.crash()
            shutil.rmtree(server.data)
            replica.rename(server.data)
            server.start()
            server.run("pg_ctl", "promote", "-w", "-D", server.data)
            app.engine.dispose()
            wait_until(lambda: app.counts("ship") == {"unknown": 5})

            # The erased effect's seq goes to a new one, which its late success must not settle.
            app.sql("SELECT setval(pg_get_serial_sequence('outbox.effects', 'seq'), 5)")
            app.enqueue("ship", "heir", delay="1h")
            hanging.set()
            app.cli("restored", "--done", "--reason", "no job replays anything")
            app.enqueue("ship", "after")
            wait_until(
                lambda: len(provider.ledger) == 7 and app.state("ship", "after") == "succeeded"
            )
            assert app.state("ship", "heir") == "pending"
        finally:
            app.close()
    assert provider.duplicates == []


async def test_a_destination_with_no_contract_is_held_until_the_restore_is_ended(
    app, back_up, caplog
):
    with Provider() as provider:
        ship = contract(provider, "nothing")
        app.configure(ship=ship)
        restore = back_up()
        app.enqueue("ship", "erased")
        await app.drain(ship=ship)
        restore()

        app.enqueue("ship", "erased")
        app.enqueue("ship", "new")
        app.enqueue("ship", "scheduled", delay="1ms")
        await app.drain(ship=ship)
        assert (app.counts("ship"), len(provider.writes)) == ({"pending": 3}, 1)
        status, shown = app.cli("status", expect=3), app.cli("show", "ship", "new")
        for text in (caplog.text, status.stdout, shown.stdout):
            assert "Held after a restore: ship" in text
            assert "outbox restored --done" in text

        app.write("export.csv", f"reference\n{provider.ledger[0].key}\n")
        app.cli("audit", "ship", "--file", "export.csv", "--apply", "--reason", "restored")
        async with app.relay(ship=ship):
            restore_actions.end(app.box.ledger, "ops", "audited")
            await eventually(lambda: app.counts("ship") == {"succeeded": 3})
    assert (len(provider.writes), app.operations.status().held) == (3, [])


@pytest.mark.parametrize(("backup_is_older", "sent"), [(False, 2), (True, 1)])
async def test_a_dedupe_window_catches_replays_only_while_it_covers_the_backup(
    app, backup_is_older, sent
):
    with Provider(dedupes=True) as provider:
        ship = contract(provider, "dedupes")
        app.enqueue("ship", "before")
        await app.drain(ship=ship)
        if backup_is_older:  # and a live relay has recorded that outcome since the restore
            app.sql("UPDATE outbox.effects SET created_at = created_at - 7200000000")
            app.sql("UPDATE outbox.marks SET at = at - 7200000000 WHERE token <> 0")
        restore_actions.declare(app.box.ledger, "ops", "a backup")
        app.enqueue("ship", "after")
        await app.drain(ship=ship)
    assert len(provider.writes) == sent
    assert app.operations.status().held == ["ship"] * backup_is_older
