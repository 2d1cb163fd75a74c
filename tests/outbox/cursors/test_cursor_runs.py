"""Runs of a job: overlap, crashes, restores, what they leave open, and which effects are theirs."""

import asyncio
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from sqlalchemy import create_engine

from outbox import (
    AsyncOutbox,
    CursorBusy,
    Outbox,
    Rejected,
    SchemaError,
    SourceChanged,
    StaleRun,
    UnsettledEffects,
)
from outbox.cursors.positions import without_password
from outbox.store.admin.actions import Action
from outbox.store.cursors import rows
from tests.support.cursors import JOB, backup, made_from, open_job, page
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.waiting import wait_until

# Sends records 1 to 6 in pages of two. On the second page it halts where it is told to.
HALTING_JOB = """
    import sys, threading
    from sqlalchemy import create_engine
    from outbox import Outbox

    engine = create_engine(sys.argv[1])
    box = Outbox(engine)

    def halt(point, last):
        if (point, last) == (sys.argv[2], 4):
            print("halted", flush=True)
            threading.Event().wait()  # until the test kills it

    with box.cursor("sync", source="crm@1", schema="id/1", start=0, lease="300ms") as cursor:
        for last in range(cursor.position + 2, 7, 2):
            halt("between pages", last)
            with engine.begin() as tx:
                box.enqueue(tx, "mail", {"n": last - 1}, key=str(last - 1))
                halt("effects ahead", last)
                cursor.advance(tx, last)
                halt("cursor ahead", last)
                box.enqueue(tx, "mail", {"n": last}, key=str(last))
"""


def halted_job(app, point):
    app.write("job.py", HALTING_JOB)
    url = app.url_for("psycopg", "pysqlite")
    job = app.spawn_python("job.py", url, point, stdout=subprocess.PIPE)
    assert job.stdout.readline() == b"halted\n"
    return job


@pytest.mark.parametrize("point", ["cursor ahead", "effects ahead"])
async def test_a_job_killed_with_one_ahead_of_the_other_skips_and_repeats_nothing(app, point):
    job = halted_job(app, point)
    job.kill()
    job.wait()
    assert made_from(app) == {"1": 0, "2": 0}

    with open_job(app) as cursor:
        assert cursor.position == 2
        page(app, cursor, 6, *range(cursor.position + 1, 7))
    with Provider() as provider:
        await app.drain(mail={"url": provider.url})
    assert (len(provider.applied), provider.duplicates) == (6, [])


def test_a_run_declines_while_another_lives_and_takes_over_once_that_is_killed(app):
    job = halted_job(app, "between pages")
    lease = "SELECT alive_until FROM outbox.cursor_runs"
    first_lease = app.sql(lease)
    wait_until(lambda: app.sql(lease) != first_lease)
    job.kill()
    job.wait()
    [stalled] = wait_until(app.box.cursors.stalled)
    assert f":{job.pid}, died" in stalled.stalled

    with open_job(app, on_overlap="decline") as cursor:
        with app.engine.begin() as tx:
            cursor.advance(tx, 4)
            with pytest.raises(CursorBusy, match=cursor.run_id):
                open_job(app, on_overlap="decline").__enter__()
        page(app, cursor, 6)
    with open_job(app, on_overlap="decline"):
        runs = app.box.cursors.show("sync").runs
    assert [(r.generation, r.state, bool(r.advanced_at), bool(r.ended_at)) for r in runs] == [
        (3, "running", False, False),
        (2, "finished", True, True),
        (1, "died", True, True),
    ]


def test_of_runs_that_start_together_and_would_decline_one_gets_the_cursor(app):
    together = threading.Barrier(4, timeout=30)

    def run(_):
        together.wait()
        try:
            with open_job(app, on_overlap="decline"):
                together.wait()
                return "ran"
        except CursorBusy:
            together.wait()
            return "declined"

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(run, range(4))) == ["declined"] * 3 + ["ran"]


async def test_two_runs_that_pass_the_same_not_done_yet_check_send_once(app):
    checked = threading.Barrier(2, timeout=30)

    def run(_):
        with open_job(app) as cursor:
            assert (cursor.position, app.box.get("mail", "1")) == (0, None)
            checked.wait()
            with suppress(StaleRun):
                page(app, cursor, 1, 1, f"by generation {cursor.generation}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))
    assert made_from(app) == {"1": 0, "by generation 2": 0}
    with Provider() as provider:
        await app.drain(mail={"url": provider.url})
    assert (len(provider.applied), provider.duplicates) == (2, [])


def test_an_old_run_cannot_overwrite_a_new_one(app):
    with open_job(app) as old, app.engine.connect() as olds_connection:
        page(app, old, 1)
        with open_job(app) as new:
            page(app, new, 50)
        with pytest.raises(StaleRun):
            old.advance(olds_connection, 2)
    story = app.box.cursors.show("sync")
    assert (story.position, story.last_committed_run) == (50, new.run_id)
    assert [run.state for run in story.runs] == ["finished", "fenced"]


def test_an_old_run_is_refused_after_a_restore_although_its_generation_comes_again(app):
    with open_job(app) as first:
        page(app, first, 1)
    restore = backup(app)
    with open_job(app) as old:
        restore()
        with open_job(app) as new:
            assert (new.generation, new.position) == (old.generation, old.position)
            with pytest.raises(StaleRun):
                page(app, old, 2)
            page(app, new, 3)
    assert made_from(app) == {"1": 0, "3": 1}


@only_sqlite
def test_a_restore_does_not_revive_a_run_that_knows_it_was_fenced(app):
    with open_job(app) as old:
        restore = backup(app)
        with open_job(app), pytest.raises(StaleRun):
            page(app, old, 1)
        restore()
        with pytest.raises(StaleRun):
            page(app, old, 1)


def test_after_a_server_crash_a_run_goes_on_only_from_the_position_that_it_reads():
    with Postgres(fsync="off") as server:
        box = Outbox(server.url())
        box.migrate()
        with box.cursor("a", **JOB) as careful, box.cursor("b", **JOB) as careless:
            doomed = psycopg.connect(server.url())
            careful.advance(doomed, 1)
            careless.advance(doomed, 1)
            server.crash()
            doomed.close()
            server.start()
            with psycopg.connect(server.url()) as tx:
                careful.advance(tx, careful.position + 1)
                tx.commit()
                with pytest.raises(StaleRun):
                    careless.advance(tx, 2)
        assert [cursor.position for cursor in box.cursors.list()] == [1, 0]
        box.close()


@only_postgresql
def test_a_takeover_that_a_frozen_transaction_blocks_says_so(app, monkeypatch):
    with open_job(app) as old, app.engine.begin() as tx:
        old.advance(tx, 1)
        monkeypatch.setattr(rows, "LOCK_PATIENCE", 0.05)
        with pytest.raises(CursorBusy, match="may yet commit"):
            open_job(app).__enter__()
    assert old.position == 1


@only_postgresql
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_refused_opening_leaves_no_transaction_and_no_password_behind(app, driver):
    engine = create_engine(app.url_for(driver, ""))
    box = Outbox(engine)
    with box.cursor("sync", **JOB | {"source": "https://app:hunter22@crm.test/a"}):
        with pytest.raises(SourceChanged) as refusal:
            box.cursor("sync", **JOB | {"source": "https://app:hunter22@crm.test/b"}).__enter__()
        assert app.sql("SELECT source FROM outbox.cursors FOR UPDATE NOWAIT") == [
            ("https://app:***@crm.test/a",)
        ]
    assert "hunter22" not in str(refusal.value)
    box.close()
    engine.dispose()


@pytest.mark.parametrize(
    "source", ["https://crm.test:8080/users/a@b", "https://[::1]/a@b", "crm://contacts:eu/all"]
)
def test_a_source_with_no_password_is_stored_as_it_is(source):
    assert without_password(source) == source


@pytest.mark.parametrize("password", ["hunter[22", "hunter/22", "2hunter?2", "hunter#22"])
def test_a_password_is_masked_in_a_source_that_is_no_valid_url(app, password):
    source = f"postgresql://app:{password}@crm.test/a"  # SQLAlchemy accepts these
    with open_job(app, source=source):
        assert app.box.cursors.show("sync").source == "postgresql://app:***@crm.test/a"
    # An earlier release stored such a source as it was given, and its cursor must still open.
    app.sql("UPDATE outbox.cursors SET source = :source", source=source)
    with open_job(app, source=source) as cursor:
        page(app, cursor, 1)
        assert cursor.position == 1


def test_a_refused_source_fences_nobody_and_partitions_are_separate(app):
    with open_job(app, partition=0) as zero, open_job(app, partition="eu:1", start=7) as other:
        with pytest.raises(SourceChanged, match=r"'crm@1'.*'crm@2'.*change-source"):
            open_job(app, partition="0", source="crm@2").__enter__()
        page(app, zero, 1)
        page(app, other, 8)
    found = [(c.partition, c.position, c.generation) for c in app.box.cursors.list("sync")]
    assert found == [("0", 1, 1), ("eu:1", 8, 1)]


async def test_opening_reports_what_earlier_runs_left_and_can_refuse(app, caplog):
    def send(effect):
        if effect.key != "fine":
            raise Rejected("no") if effect.key == "bad" else TimeoutError

    with open_job(app) as cursor:
        page(app, cursor, 1, "fine", "lost", "bad")
    with open_job(app, "other") as cursor:
        page(app, cursor, 1, "another job's")
    await app.drain(mail={"call": send})

    with open_job(app) as live:
        assert [(e.key, e.state) for e in live.unsettled] == [
            ("lost", "unknown"),
            ("bad", "failed"),
        ]
        assert "1 unknown and 1 failed" in caplog.text
        with pytest.raises(UnsettledEffects, match="the first being mail 'lost'"):
            open_job(app, on_unsettled="refuse").__enter__()
        page(app, live, 2)
    app.operations.act(Action.APPLIED, "mail", "lost", reason="it arrived")
    app.operations.act(Action.CANCEL, "mail", "bad", reason="no such address")
    with open_job(app, on_unsettled="refuse") as cursor:
        assert cursor.unsettled == []

    app.sql("UPDATE outbox.standings SET state = 'quarantined' WHERE state = 'cancelled'")
    with pytest.raises(SchemaError, match="quarantined"):
        open_job(app).__enter__()


@only_postgresql
def test_an_effect_of_a_killed_relay_is_reported_before_anyone_recovers_it(app):
    with open_job(app) as cursor:
        page(app, cursor, 1)
    app.write("mail.py", "import os\ndef send(effect): os.kill(os.getpid(), 9)")
    app.configure(lease="1s", mail={"call": "mail:send"})
    assert app.spawn("relay").wait() == -9
    wait_until(lambda: app.state("mail", "1") == "unknown")

    with open_job(app) as cursor:
        assert [(effect.key, effect.state) for effect in cursor.unsettled] == [("1", "unknown")]
    assert app.box.cursors.rewind("sync", to=0, dry_run=True).reprocessed.counts == {"unknown": 1}


def test_jobs_that_stopped_advancing_are_found(app):
    for name, patience in {
        "one-off": None,
        "daily": None,
        "hourly": "1h",
        "quiet": "never",
    }.items():
        for _ in range(1 if name == "one-off" else 2):
            with open_job(app, name, stalled_after=patience) as cursor:
                page(app, cursor, 1)
    with suppress(KeyError), open_job(app, "broken"):
        raise KeyError

    def stalled_after(hours):
        app.sql("UPDATE outbox.cursor_steps SET at = at - :age", age=hours * 3600 * 10**6)
        return {cursor.name: cursor.overdue for cursor in app.box.cursors.stalled()}

    assert stalled_after(hours=0) == {"broken": False}
    assert stalled_after(hours=2) == {"hourly": True, "broken": False}
    assert stalled_after(hours=24) == {
        "hourly": True,
        "broken": False,
        "daily": False,
        "one-off": False,
    }


def pass_minutes(app, minutes):
    age = minutes * 60 * 10**6
    app.sql("UPDATE outbox.cursor_steps SET at = at - :age", age=age)
    shift = "started_at = started_at - :age, ended_at = ended_at - :age"
    app.sql(f"UPDATE outbox.cursor_runs SET {shift}", age=age)
    return [cursor.name for cursor in app.box.cursors.stalled()]


@pytest.mark.parametrize(("period", "patience"), [(1, 10), (60, 120), (7 * 1440, 14 * 1440)])
def test_by_default_a_job_is_stalled_once_it_breaks_its_own_rhythm(app, period, patience):
    for position in (1, 2, 3):
        pass_minutes(app, period)
        with open_job(app) as cursor:
            page(app, cursor, position)
    assert (pass_minutes(app, patience - 3), pass_minutes(app, 6)) == ([], ["sync"])


def test_by_default_a_run_that_hangs_is_stalled_and_one_that_finds_nothing_is_not(app):
    with open_job(app, "hung"):
        pass
    pass_minutes(app, 7 * 1440)
    with open_job(app, "hung") as hung:
        page(app, hung, 1)
        for _ in range(3):
            with open_job(app, "caught-up"):
                pass
            stalled = pass_minutes(app, 5)
    assert stalled == ["hung"]


def test_effects_belong_to_the_cursor_that_their_transaction_advances(app):
    with open_job(app, "a", start=10) as a, open_job(app, "b", start=20) as b:
        page(app, a, 11)
        page(app, b, 21)
        with app.engine.begin() as tx:
            app.box.enqueue(tx, "mail", {}, key="21")  # a repeat stays b's
            app.box.enqueue(tx, "mail", {}, key="before a")
            a.advance(tx, 12)
            app.box.enqueue(tx, "mail", {}, key="before b")
            b.advance(tx, 22)
        with app.engine.begin() as tx:
            a.advance(tx, 13)
            app.box.enqueue(tx, "mail", {}, key="after a")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(page, app, a, 14).result()
            pool.submit(app.enqueue, "mail", "unrelated thread").result()
    app.enqueue("mail", "afterwards")

    assert made_from(app) == {
        "11": 10,
        "before a": 11,
        "after a": 12,
        "14": 13,
        "21": 20,
        "before b": 21,
        "unrelated thread": "no run",
        "afterwards": "no run",
    }
    origin = app.box.cursors.origin("mail", "14")
    assert (origin.cursor, origin.run) == ("a", a.run_id)


@only_postgresql
def test_on_psycopg_an_advance_adopts_nothing_of_an_earlier_transaction(app):
    def work(a):
        with psycopg.connect(app.url) as tx:
            app.box.enqueue(tx, "mail", {}, key="earlier")
            tx.commit()
            app.box.enqueue(tx, "mail", {}, key="with it")
            a.advance(tx, 1)
            tx.commit()
            app.box.enqueue(tx, "mail", {}, key="later")

    with open_job(app) as a, ThreadPoolExecutor(1) as pool:
        pool.submit(work, a).result()
    assert made_from(app) == {"earlier": "no run", "with it": 0, "later": "no run"}


@only_postgresql
def test_a_stale_run_dooms_a_pipeline_too(app):
    with open_job(app) as old, open_job(app), psycopg.connect(app.url, autocommit=True) as tx:
        with suppress(psycopg.Error), tx.pipeline(), tx.transaction():
            app.box.enqueue(tx, "mail", {}, key="1")
            with pytest.raises(StaleRun), tx.transaction():
                old.advance(tx, 1)
        assert made_from(app) == {}


def test_only_a_cursor_of_the_same_outbox_claims_an_effect(app):
    same, other = Outbox(app.url), Outbox(app.owner.url, schema="other")
    other.migrate()
    with same.cursor("sync", **JOB), other.cursor("sync", **JOB | {"start": 5}):
        app.enqueue("mail", "ours")
    with other.cursor("sync", **JOB):
        app.enqueue("mail", "nobody's")
    assert made_from(app) == {"ours": 0, "nobody's": "no run"}
    assert app.sql("SELECT count(run) FROM outbox.effects") == [(1,)]
    same.close()
    other.close()


@only_postgresql
async def test_tasks_keep_their_own_runs(app):
    box, both_open = AsyncOutbox(app.url), asyncio.Barrier(2)

    async def run(name, start):
        async with box.cursor(name, **JOB | {"start": start}) as cursor:
            await both_open.wait()
            async with await psycopg.AsyncConnection.connect(app.url) as tx:
                await box.enqueue(tx, "mail", {}, key=name)
            assert await cursor.read_position() == start

    await asyncio.gather(run("a", 1), run("b", 2))
    assert made_from(app) == {"a": 1, "b": 2}
    await box.cursors.rewind("b", to=0, expect_generation=1, reason="again")
    assert [cursor.position for cursor in await box.cursors.list()] == [1, 0]
    await box.close()
