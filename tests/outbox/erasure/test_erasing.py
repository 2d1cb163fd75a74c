"""What an erasure does to each state, and what may not happen afterwards."""

import asyncio
import os
import signal
import sqlite3
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from idempotency import Job, ToolCall, once, tool
from outbox import (
    ABSENT,
    ActionRefused,
    CantTell,
    Found,
    Intent,
    JobErased,
    NotApplied,
    Outbox,
    OutcomeUnknown,
    Rejected,
    ResultPruned,
    StaleRun,
)
from outbox.model.states import Ending, State
from outbox.operations import Action, Filter, Operations, attention, erasure
from outbox.store.admin import erasure as stored_erasures
from outbox.store.delivery import claims
from outbox.store.handlers import runs
from outbox.store.recovery import restores, revisions
from relay import Relay
from tests.outbox.operations.support import stage, words
from tests.support.claims import DEDUPES, LOOKUP, HandRelay
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.planted import assert_absent
from tests.support.waiting import eventually, wait_until

LATE = "planted-after-the-erasure"


def erase(app, subject="jane"):
    return app.operations.erase(subject=subject, reason="asked")


def test_lists_tell_erased_effects_from_pruned_ones(app, cli):
    stage(app, "succeeded", "old")
    app.operations.prune(0)
    app.enqueue("ship", "hers", subject="jane")
    erase(app)
    listed = cli("list").out
    assert f"(pruned {app.box.get('ship', 'old').id})" in listed
    assert f"(erased {app.box.get('ship', 'hers').id})" in listed


async def test_a_destination_is_given_the_subject(app):
    given = {"plain": {}, "ordered": {"ordering_key": "line"}, "tenant's": {"tenant": "acme"}}
    for key, options in given.items():
        app.enqueue("ship", key, subject=f"of {key}", **options)
    app.enqueue("ship", "nobody's")
    seen = {}

    async def send(effect):
        seen[effect.key] = effect.destination, effect.subject

    await app.drain(ship={"type": "python", "call": send})
    assert seen == {key: ("ship", f"of {key}") for key in given} | {"nobody's": ("ship", None)}


def test_it_previews_then_settles_each_state_and_keeps_a_record(app, cli):
    for state in ("succeeded", "failed", "unknown", "running"):
        stage(app, state, state, subject=("user", 7))
    stage(app, "unknown", "resendable", contract=DEDUPES, subject=("user", 7))
    app.enqueue("ship", "pending", subject=("user", 7))
    app.enqueue("ship", "other", subject=("user", 70))
    command = "erase --subject user:7 --reason ticket-17 --by ann"

    preview = cli(f"{command} --dry-run --json")
    assert "1 failed, 2 pending, 1 running, 1 succeeded, 1 unknown will be erased" in preview.err
    assert all(name in preview.err for name in ("backups", "Kafka", "providers"))
    assert "Add --yes" in words(cli(command, expect=2).err)
    assert not app.box.get("ship", "pending").pruned and app.operations.erasures() == []

    done = cli(f"{command} --yes --json").json
    assert done == preview.json | {"dry_run": False}
    assert [done[name] for name in ("effects", "cancelled", "unknown", "running")] == [6, 2, 2, 1]
    expected = {"succeeded": 1, "cancelled": 2, "unknown": 2, "running": 1, "pending": 1}
    assert app.counts("ship") == expected
    assert HandRelay(app, DEDUPES).take()[1] == ["other"]
    last = app.operations.story("ship", "failed").history[-1]
    assert (last.kind, last.actor, last.detail) == ("erased", "ann", "ticket-17")
    assert "has been erased" in cli("show ship unknown").out
    [record] = cli("erasures --json").json
    assert [record[name] for name in ("effects", "by", "filters")] == [6, "ann", "subject"]
    assert record["ended_at"] and "ticket-17" in cli("erasures").out
    assert "Erased: 0." in cli(f"{command} --yes").out


def test_filters_narrow_it_and_none_is_refused(app, cli):
    stage(app, "failed", "a:1", "b:1")
    app.enqueue("ship", "a:2")
    for arguments in ("", "ship", "--all"):
        assert "Give --subject" in words(cli(f"erase {arguments} --reason x --yes", expect=2).err)
    cli("erase --reason x --yes --subject", "", expect=2)
    assert "no destination" in cli("erase shop --all --reason x --yes", expect=1).err
    with pytest.raises(ActionRefused, match="Give a subject"):
        erase(app, None)
    assert app.operations.erase(Filter("ship", "failed", key_prefix="a:"), reason="x").effects == 1
    assert sorted(effect.key for effect in app.operations.each()) == ["", "a:2", "b:1"]
    assert app.operations.erasures()[0].filters == "destination=ship, state=failed, key_prefix"
    assert "Erased: 2." in cli("erase ship --all --reason x --yes").out


def test_nothing_that_comes_late_writes_content_back(app):
    run, layout = app.box.ledger.run, app.box.ledger.layout
    run(runs.declare("ship", ["succeeded"]))
    stage(app, "succeeded", "handled", subject="jane")
    [owed] = run(runs.claim(layout, runs.HandlerName("ship", State.SUCCEEDED), 1, 60))
    relay, _ = stage(
        app, "unknown", "found", "unsure", "confirmed", contract=LOOKUP, subject="jane"
    )
    found, unsure = relay.ask("found"), relay.ask("unsure")
    relay, claim = stage(app, "running", *(ending.value for ending in Ending), subject="jane")
    sending = app.box.get("ship", "applied")
    assert erase(app).handler_runs_skipped == 1

    assert not relay.finish_quickly(claim, "applied")
    for ending in Ending:
        relay.report(claim, ending.value, ending, detail=LATE, result=LATE)
    found(Found(LATE))
    unsure(CantTell(LATE))
    run(runs.record_failure(owed, LATE, 0))
    assert run(revisions.store(sending, LATE)) is None
    confirmed = app.box.get("ship", "confirmed")
    with app.engine.begin() as tx:
        app.box.confirm(tx, confirmed.id, result=LATE)
    assert_absent(app, LATE)
    assert app.counts("ship") == {"succeeded": 4, "cancelled": 3, "unknown": 3}
    assert not run(runs.end(layout, owed, 1))
    assert app.sql("SELECT * FROM outbox.handler_runs WHERE ended_at IS NULL") == []


async def test_an_erased_effect_in_doubt_is_never_sent_or_looked_up(app):
    keys = "resendable", "released", "absent", "lost"
    relay, claim = stage(app, "running", *keys, contract=DEDUPES, subject="jane")
    for key in keys[:3]:
        relay.report(claim, key, Ending.UNKNOWN)
    answer = HandRelay(app, LOOKUP).ask("absent")
    erase(app)
    relay.lose(claim)
    answer(ABSENT)
    app.operations.act(Action.NOT_APPLIED, "ship", "released", reason="checked", force=True)
    assert app.operations.story("ship", "released").history[-1].detail == "checked"
    with pytest.raises(ActionRefused):
        app.operations.act(Action.RETRY, "ship", "released", reason="x")
    app.box.ledger.run(restores.declare("ann", "a restore"))

    calls = []
    lookup = {"call": lambda effect: calls.append(effect) or ABSENT, "trust_absent": True}
    await app.drain(ship={"call": calls.append, "dedupes_for": "forever", "lookup": lookup})
    assert (calls, app.counts("ship")) == ([], {"unknown": 3, "cancelled": 1})


@only_sqlite
@pytest.mark.parametrize("tenant", [None, "acme"])
async def test_an_effect_that_is_erased_while_it_is_being_claimed_is_not_sent_empty(
    app, monkeypatch, tenant
):
    read_effects, sent = claims.queue.read_effects, []

    def erase_first(*arguments):
        app.operations.erase(subject="jane", reason="asked", vacuum=False)
        return read_effects(*arguments)

    monkeypatch.setattr(claims.queue, "read_effects", erase_first)
    app.enqueue("ship", "a", subject="jane", tenant=tenant)
    app.enqueue("ship", "b", tenant=tenant)
    await app.drain(ship={"call": lambda effect: sent.append(effect.key), "dedupes_for": "1h"})
    assert (sent, app.state("ship", "a")) == (["b"], "cancelled")


def test_an_ordering_key_is_freed_unless_its_effect_may_yet_be_applied(app):
    for state in ("failed", "unknown", "running"):
        relay, claim = stage(app, state, state, ordering_key=f"line of {state}", subject="jane")
    for state in ("failed", "unknown", "running"):
        app.enqueue("ship", f"own after {state}", ordering_key=f"line of {state}", subject="jane")
        app.enqueue("ship", f"after {state}", ordering_key=f"line of {state}")
    assert erase(app).ordering_keys_kept == 2
    assert relay.take(ordered=True)[1] == ["after failed"]
    relay.report(claim, "running", Ending.APPLIED)
    assert relay.take(ordered=True)[1] == ["after running"]
    app.operations.act(Action.ABANDON, "ship", "unknown", reason="x")
    assert relay.take(ordered=True)[1] == ["after unknown"]
    assert app.sql("SELECT ordering_key FROM outbox.effects WHERE key = ''") == [(None,)] * 6


async def test_a_tenants_line_goes_on_and_the_tenant_can_be_erased_whole(app):
    def send(effect):
        if effect.key == "refused":
            raise Rejected(LATE)
        sent.append(effect.key)

    sent = []
    for key, subject in (("refused", "jane"), ("own", "jane"), ("other", "bob")):
        app.enqueue("ship", key, tenant="acme", subject=subject, ordering_key=LATE)
    await app.drain(ship={"call": send})
    erase(app)
    await app.drain(ship={"call": send})
    assert sent == ["other"]
    app.enqueue("ship", "later", tenant="acme", ordering_key=LATE, delay="1h")
    assert app.operations.erase(Filter(tenant="acme"), reason="left").effects == 2
    assert_absent(app, LATE)
    assert app.enqueue("ship", "own", tenant="acme", ordering_key=LATE).state == "cancelled"


async def test_an_encrypted_ledger_keeps_no_ciphertext_of_what_is_erased(app):
    keys = [b64encode(os.urandom(32)).decode()]
    send = {"call": lambda effect: 1 / effect.payload}
    settings = replace(app.settings(ship=send), encryption_keys=keys)
    with closing(Outbox(settings)) as box:
        box.migrate()

        def enqueue():
            with app.engine.begin() as tx:
                return [box.enqueue(tx, "ship", n, key=str(n), subject="jane") for n in (0, 1)]

        enqueue()
        await Relay(settings).run(drain=True)
        assert Operations(box.ledger).erase(subject="jane", reason="asked").effects == 2
        assert [receipt.state for receipt in enqueue()] == ["unknown", "succeeded"]
    assert app.sql("SELECT length(payload), options FROM outbox.effects") == [(0, None)] * 2
    for result, status in app.sql("SELECT result, standing FROM outbox.standings"):
        assert result is None and '"error"' not in (status or "")


def test_a_once_call_that_is_erased_while_it_runs_answers_its_caller_only(app):
    asked = []

    @once(app.box, "charge", key=lambda key: key, subject="jane", lookup=asked.append, settle="0s")
    def charge(key) -> str:
        erase(app)
        if key != "works":
            raise {"declined": Rejected, "crashes": OSError}[key](LATE)
        return LATE

    assert charge("works") == LATE
    for key in ("declined", "crashes"):
        with pytest.raises((Rejected, OSError), match=LATE):
            charge(key)
    assert_absent(app, LATE)
    with pytest.raises(OutcomeUnknown):
        charge("crashes")
    assert asked == []


def test_a_running_job_stores_nothing_more(app):
    def erased_meanwhile() -> str:
        erase(app)
        with pytest.raises(StaleRun), job.cursor(source="pages", schema="1", start=LATE):
            pass
        return LATE

    with pytest.raises(ResultPruned), Job(app.box, "a", key=LATE, subject="jane") as job:
        job.step("first", erased_meanwhile)

    job = Job(app.box, "b", key=LATE, subject="jane")
    job.step("first", str, "text")
    erase(app)
    app.operations.prune("0s")
    with pytest.raises(JobErased), job:
        job.step("second", str, LATE)
    assert_absent(app, LATE)
    assert app.operations.status().stalled_jobs == []


def test_a_job_about_many_people_goes_on_when_one_is_erased(app):
    with Job(app.box, "newsletter", key="june") as job:
        for name in ("jane", "bob", "jane"):
            job.with_options(subject=name).step("send", str, name)
            assert erase(app).effects == (name == "jane")
        assert job.with_options(subject="cy").step("send", str, "cy") == "cy"


@only_sqlite
async def test_a_job_takes_its_tools_and_wrapped_steps_along_but_no_shared_call(app):
    def echo(text: str) -> str:
        return text

    note = tool(app.box, "note")(echo)
    plan = once(app.box, "plan", key="gold")(echo)
    charge = once(app.box, "charge", key="7")(lambda card: plan("shared") + card)

    def agent(effect):
        with Job(app.box, "agent", key=effect.key) as job:
            note(ToolCall("chat", 0), LATE)
            job.step("charge", charge, LATE)

    app.enqueue("agents", "1", subject="jane")
    await app.drain(agents={"call": agent, "dedupes_for": "forever"})
    Job(app.box, "agent", key="2", subject="jane").step(
        "turn", lambda: note(ToolCall("chat", 1), LATE).value
    )
    assert erase(app).effects == 6
    assert_absent(app, LATE)
    assert plan("shared") == "shared"


def signal_job(app, key, name, **options):
    with app.engine.begin() as tx:
        app.box.signal(tx, "report", key, name, {"text": LATE}, **options)


async def test_a_relayed_job_is_erased_with_its_effect_and_so_are_its_signals(app):
    def report(effect):
        with Job(app.box, "report", key=effect.key) as job:
            job.step("write", str, job.wait_for("brief", timeout="1h"))
            job.wait_for("review", timeout="1h")

    app.enqueue("reports", LATE, subject="jane")
    for name in ("brief", "never-read"):
        signal_job(app, LATE, name)
    ship = {"call": report, "dedupes_for": "forever"}
    await app.drain(reports=ship)
    assert erase(app).effects == 4
    signal_job(app, LATE, "review")
    await app.drain(reports=ship)
    assert_absent(app, LATE)
    assert (app.state("reports", LATE), attention(app.operations.status())) == ("cancelled", [])


async def test_an_effect_ends_with_its_erased_job_unless_it_has_other_work(app):
    done = []

    def report(effect, name, key):
        with Job(app.box, "report", key=key, subject=name) as job:
            if effect.key == "running":
                job.step("write", lambda: erase(app, name).effects)
            job.wait_for("review", timeout="1h")

    def run(effect):
        if effect.key == "asleep" and effect.status.attempts == 0:
            raise ConnectionError("this doubt must end when the job reaches its wait")
        if effect.key == "everyone":
            with suppress(JobErased):
                report(effect, "jane", "one-of-many")
        elif not effect.key.startswith("after"):
            key = effect.key if effect.key == LATE else f"job-of-{effect.key}"
            report(effect, "bob" if effect.key == "running" else "jane", key)
        done.append(effect.key)

    for n, key in enumerate([LATE, "asleep", "running", "everyone"]):
        app.enqueue("reports", key, ordering_key=str(n))
        app.enqueue("reports", f"after-{n}", ordering_key=str(n))
    reports = {"call": run, "dedupes_for": "forever"}
    await app.drain(reports=reports)
    erase(app)
    await app.drain(reports=reports)
    assert sorted(done) == ["after-0", "after-1", "after-2", "after-3", "everyone"]
    assert app.counts("reports") == {"cancelled": 3, "succeeded": 5}
    assert attention(app.operations.status()) == []
    assert_absent(app, LATE)


async def test_a_filter_that_erases_a_relayed_effect_erases_its_job(app):
    def report(effect):
        with Job(app.box, "report", key=effect.key) as job:
            job.step("write", str, effect.key)
            job.with_options(tenant=effect.tenant).step("own", str, effect.key)
            job.with_options(tenant="partner").step("tell", str, "text")
            job.sleep("rest", "1h")

    app.enqueue("reports", LATE, tenant="acme")
    app.enqueue("reports", "other", tenant="other")
    await app.drain(reports={"call": report, "dedupes_for": "forever"})
    for dry_run in (True, False):
        assert app.operations.erase(Filter(tenant="acme"), reason="x", dry_run=dry_run).effects == 4
    assert [job.key for job in app.operations.jobs.list().jobs] == ["other"]
    assert app.operations.erase(Filter(tenant="partner"), reason="x").effects == 2
    assert_absent(app, LATE)


async def test_a_signal_is_erased_by_its_own_subject_and_an_erased_wait_ends(app):
    for name in ("taken", "unread"):
        signal_job(app, "1", name, subject="jane")
    assert Job(app.box, "report", key="1").wait_for("taken", timeout="1s") == {"text": LATE}
    job = Job(app.box, "report", key="2", subject="jane")
    waiting = asyncio.create_task(asyncio.to_thread(job.wait_for, "reply", timeout="60s"))
    await eventually(lambda: len(app.sql("SELECT 1 FROM outbox.job_waits")) == 2)
    assert erase(app).effects == 2
    with pytest.raises(JobErased):
        await waiting
    assert_absent(app, LATE)
    assert app.counts("report/reply") == {"cancelled": 1}


def test_what_a_reset_step_had_received_is_erased_with_its_job(app):
    signal_job(app, "1", "brief")
    with suppress(OSError), Job(app.box, "report", key="1", subject="jane") as job:
        job.wait_for("brief", timeout="1s")
        raise OSError
    app.operations.jobs.reset("report", "1", 1, reason=LATE)
    assert erase(app).cancelled == 1
    with pytest.raises(ActionRefused):
        app.operations.jobs.reset("report", "1", 1, reason=LATE)
    assert_absent(app, LATE)


def test_the_saved_files_of_a_job_are_deleted(app):
    with Job(app.box, "report", key="1", subject="jane") as job:
        notes = job.workspace(app.folder / "work") / "notes"
        job.step("write", lambda: notes.write_bytes(os.urandom(100_000)))
    assert app.sql("SELECT 1 FROM outbox.job_files")
    erase(app)
    assert app.sql("SELECT 1 FROM outbox.job_files") == []


def test_an_effect_that_awaits_approval_is_cancelled(app):
    app.enqueue("ship", LATE, subject="jane", approval=True, ordering_key=LATE)
    app.enqueue("ship", "denied", subject="jane", approval=True)
    app.operations.approvals.deny("ship", "denied", reason=LATE)
    assert erase(app).cancelled == 1
    assert_absent(app, LATE)
    assert app.sql("SELECT * FROM outbox.approvals") == []


@only_postgresql
async def test_it_waits_for_a_running_handler_and_erases_what_that_adds(app):
    started = asyncio.Event()
    loop = asyncio.get_running_loop()
    waiting = """SELECT 1 FROM pg_stat_activity
        WHERE wait_event_type = 'Lock' AND datname = current_database()"""

    def shipped(tx, effect):
        loop.call_soon_threadsafe(started.set)
        wait_until(lambda: app.sql(waiting))
        app.box.enqueue(tx, "mail", {"text": LATE}, key="shipped", subject="jane")

    app.enqueue("ship", "a", subject="jane")
    async with app.relay(ship={"call": lambda effect: None, "on_succeeded": shipped}):
        await started.wait()
        assert (await asyncio.to_thread(erase, app)).effects == 2
    assert_absent(app, LATE)


def test_a_killed_erasure_is_finished_by_the_next(app, monkeypatch):
    intents = [Intent({"to": LATE}, str(n), subject="jane", ordering_key="line") for n in range(5)]
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", intents)
    app.write(
        "killed.py",
        f"""
        import os, signal
        from outbox.operations import Filter, Operations, erasure
        erasure.BATCH = 2
        for _ in Operations({app.url!r}).erase_in_steps(Filter(subject="jane"), reason="x"):
            os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    assert app.spawn_python("killed.py").wait() == -signal.SIGKILL
    assert [effect.key for effect in app.operations.each()] == ["", "", "2", "1", "0"]
    [killed] = app.operations.erasures()
    assert (killed.ended_at, killed.filters) == (None, "subject")
    assert app.operations.status().interrupted_erasures == []  # it may still be running
    monkeypatch.setattr(stored_erasures, "SILENCE", -1.0)
    erase(app, "somebody else")
    assert app.operations.status().interrupted_erasures == [killed]
    assert erase(app).effects == 3
    assert app.operations.status().interrupted_erasures == []
    records = [(r.effects, bool(r.ended_at)) for r in app.operations.erasures()]
    assert records == [(2, True), (0, True), (3, True)]
    assert app.sql("SELECT DISTINCT filters, scope FROM outbox.erasures") == [("subject", None)]
    assert_absent(app, LATE)


def test_an_erasure_that_stops_needs_attention_until_a_rerun_covers_it(app, cli, monkeypatch):
    monkeypatch.setattr(erasure, "BATCH", 1)
    monkeypatch.setattr(erasure, "_NOTE_EVERY", 0.0)
    stage(app, "succeeded", "a", "b", "c", "d")

    def start():
        steps = iter(app.operations.erase_in_steps(Filter("ship", until="2100-01-01"), reason="x"))
        assert next(steps).effects == 1
        return steps

    first = start()
    app.sql("UPDATE outbox.erasures SET progressed_at = 1")  # as after a long silence
    next(first)
    cli("status")
    first.close()
    assert "interrupted" in cli("status", expect=3).out
    assert "Run `outbox erase` again" in words(cli("doctor", expect=3).out)
    rerun = start()
    cli("status")
    rerun.close()
    app.operations.erase(Filter("ship", until="2020-01-01"), reason="narrower")
    assert len(app.operations.status().interrupted_erasures) == 1
    app.operations.erase(Filter("ship", until="2100-01-02"), reason="wider")
    cli("status")


@only_sqlite
def test_it_says_so_if_a_reader_keeps_erased_bytes_in_the_file(app, cli, monkeypatch):
    monkeypatch.setattr(erasure, "READER_PATIENCE", 0)
    app.enqueue("ship", LATE, subject="jane")
    with closing(sqlite3.connect(app.box.ledger.sqlite_file, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM outbox_effects").fetchall()
        assert "may still have" in cli("erase --subject jane --reason x --yes", expect=3).out
    assert "may still have" not in cli("erase --subject jane --reason x --yes").out
    assert_absent(app, LATE)


@only_sqlite
def test_rewriting_the_file_keeps_the_rowids_of_the_applications_tables(app):
    tables = ["plain", '"a ""{now}"" :b"', "left_by_a_kill"]
    with closing(sqlite3.connect(app.box.ledger.sqlite_file, isolation_level=None)) as own:
        for table in tables:
            own.execute(f"CREATE TABLE {table} (x)")
            own.execute(f"INSERT INTO {table} (rowid, x) VALUES (5, 1), (9, 2)")
        own.execute("CREATE VIRTUAL TABLE search USING fts5(x)")
        schema = set(own.execute("SELECT name FROM sqlite_master"))
        own.execute("CREATE INDEX outbox_keeps_rowids_1700000000_0 ON left_by_a_kill (x) WHERE 0")
        app.enqueue("ship", LATE, subject="jane")
        app.operations.erase(subject="jane", reason="asked")
        for table in tables:
            assert own.execute(f"SELECT rowid FROM {table}").fetchall() == [(5,), (9,)]
        assert set(own.execute("SELECT name FROM sqlite_master")) == schema
    assert_absent(app, LATE)


async def test_erasing_beside_a_busy_relay_sends_nothing_empty_twice_or_out_of_order(app):
    async def send(effect):
        await asyncio.sleep(0.001)
        if effect.payload["n"] % 7 == 0 and effect.attempts == 1:
            raise NotApplied(effect.payload["text"])
        sent.append(effect.payload["n"])
        return effect.payload["text"]

    sent, people = [], [f"planted-person-{n}" for n in range(5)]
    intents = [
        Intent({"n": n, "text": who}, (who, n), ordering_key=line, subject=who)
        for n in range(400)
        for who, line in [(people[n % 5], ["a", "b", None][n % 3])]
    ]
    with app.engine.begin() as tx:
        app.box.enqueue_many(tx, "ship", intents)
    async with app.relay(ship={"call": send, "dedupes_for": "1h", "breaker_after": 400}):
        await eventually(lambda: sent)
        for who in people[1:]:
            await asyncio.to_thread(app.operations.erase, subject=who, reason="x", vacuum=False)
        await eventually(lambda: app.counts("ship").keys() <= {"succeeded", "cancelled"})
    assert len(sent) == len(set(sent)) == app.counts("ship")["succeeded"]
    assert set(range(0, 400, 5)) <= set(sent)
    for line in (0, 1):
        assert (order := [n for n in sent if n % 3 == line]) == sorted(order)
    erase(app, "nobody")  # which rewrites the SQLite file
    assert_absent(app, *people[1:])
