"""Resuming from one read, and recording quick repeatable steps in one commit."""

import pytest
from tenacity import Retrying, stop_after_attempt

from idempotency import Job, current_effect
from idempotency.jobs import replays, unclaimed
from outbox import AsyncOutbox, NotApplied, PayloadMismatch, Rejected, StepMismatch
from outbox.db.sql import Sql
from outbox.errors import AwaitingApproval, JobErased
from tests.idempotency.support import Script
from tests.support.marks import only_postgresql, only_sqlite


@pytest.fixture
def programs(app, monkeypatch):
    """The names of the store's programs that the application's box has run."""
    names, run = [], app.box.ledger.database.run
    monkeypatch.setattr(
        app.box.ledger.database, "run", lambda p: names.append(p.__name__) or run(p)
    )
    return names


@pytest.fixture(autouse=True)
def _any_step_is_quick(monkeypatch):
    """After one claimed step, the next of its name needs no claim, however slow this machine is."""
    for name, value in {"QUICK": 100, "STREAK": 1, "CLAIM_LASTS": 100}.items():
        monkeypatch.setattr(unclaimed, name, value)


def read(job, function, *args, **options):
    return job.step("read", function, *args, repeatable=True, **options)


def warmed_up(app, key="k", **options):
    job = Job(app.box, "report", key=key, **options)
    read(job, lambda: "first")
    return job


def test_a_resume_of_a_thousand_steps_takes_three_statements(app, monkeypatch):
    def run(function):
        with Job(app.box, "report", key="k") as job:
            return [read(job, function, number) for number in range(1000)]

    first, statements, bind = run(lambda number: -number), [], Sql.bind
    monkeypatch.setattr(Sql, "bind", lambda sql, *rest: statements.append(sql) or bind(sql, *rest))
    assert run(lambda number: "ran again") == first
    assert len(statements) == 3  # the job's start, one read, and the job's end


def test_a_resume_reads_many_steps_at_once_up_to_a_limit_of_bytes(app, programs, monkeypatch):
    script = Script(*(str(n) * 1000 for n in range(10)))

    def run():
        programs.clear()
        with Job(app.box, "report", key="k") as job:
            return [job.step("page", script, n) for n in range(10)]

    first = run()
    assert (run(), programs) == (first, ["save", "read_ahead", "save"])
    monkeypatch.setattr(replays, "_MOST_BYTES", 4000)
    assert (run(), programs.count("read_ahead"), len(programs)) == (first, 3, 5)
    monkeypatch.setattr(replays, "_MOST_STEPS", 2)
    assert (run(), programs.count("read_ahead"), len(programs)) == (first, 5, 7)


def test_a_quick_repeatable_step_is_one_commit_before_it_returns(app, programs):
    job = warmed_up(app, tenant="acme", subject="ann")
    programs.clear()
    id = read(job, lambda: str(current_effect().id))
    assert programs == ["add_succeeded"]
    effect = app.box.get("report/read", "k:2")
    assert (effect.result, str(effect.id), effect.attempts, effect.tenant) == (id, id, 1, "acme")
    assert app.counts("report/read") == {"succeeded": 2}
    assert app.sql("SELECT subject FROM outbox.effects") == [("ann",)] * 2
    assert read(warmed_up(app, tenant="acme"), Script()) == id


def test_of_two_runs_that_make_the_same_step_both_get_the_first_result(app):
    one, other = warmed_up(app), warmed_up(app)
    assert read(one, lambda: read(other, lambda: "early") and "late") == "early"
    read(other, lambda text: text, "a")
    with pytest.raises(PayloadMismatch):
        read(one, lambda text: text, "b")
    ahead, behind = warmed_up(app, "second"), warmed_up(app, "second")
    ahead.step("send", Script("sent"))
    with pytest.raises(StepMismatch):
        read(behind, lambda: "never recorded")
    assert app.box.get("report/read", "second:2") is None


@only_sqlite
def test_an_unclaimed_steps_error_or_large_result_is_recorded_as_usual(app):
    script = Script(Rejected("no"), NotApplied(), "retried", "x" * 100_000)
    for _ in range(2):
        with pytest.raises(Rejected, match="no"):
            read(warmed_up(app, "a"), script)
        retry = Retrying(stop=stop_after_attempt(2))
        assert read(warmed_up(app, "b"), script, retry=retry) == "retried"
        assert read(warmed_up(app, "c"), script) == "x" * 100_000
    assert app.history("report/read", "b:2") == ["not_applied", "applied"]


@only_sqlite
def test_a_step_is_claimed_if_it_was_slow_or_its_last_claim_is_old(app, monkeypatch, capsys):
    def is_claimed(job):
        return read(job, lambda: bool(app.sql("SELECT 1 FROM outbox.claims")))

    job = warmed_up(app)
    assert not is_claimed(job)
    held = warmed_up(app, "held").with_options(repeatable=True)
    with pytest.raises(AwaitingApproval):
        held.with_options(approval=True).step("read", print)
    assert [is_claimed(job) for _ in range(2)] == [True, False]
    with pytest.raises(AwaitingApproval):
        held.step("read", print)
    assert capsys.readouterr().out == ""
    monkeypatch.setattr(unclaimed, "QUICK", 0)
    assert [is_claimed(job) for _ in range(3)][1:] == [True, True]
    monkeypatch.setattr(unclaimed, "QUICK", 100)
    assert [is_claimed(job) for _ in range(2)] == [True, False]
    app.operations.pause("report/read", reason="incident")
    monkeypatch.setattr(unclaimed, "CLAIM_LASTS", 0)
    with pytest.raises(NotApplied, match="paused"):
        read(job, Script())


def test_an_erased_job_stores_no_further_step(app):
    with pytest.raises(JobErased), Job(app.box, "report", key="k", subject="ann") as job:
        read(job, lambda: "first")
        app.sql("UPDATE outbox.jobs SET key = ''")
        with pytest.raises(JobErased):
            read(job, lambda: "personal")
        job.step("send", Script())
    assert app.sql("SELECT count(*) FROM outbox.effects") == [(1,)]


@only_sqlite
async def test_an_async_step_goes_unclaimed_too(app):
    async def is_claimed():
        return bool(app.sql("SELECT 1 FROM outbox.claims"))

    async with Job(AsyncOutbox(app.url), "report", key="k") as job:
        assert [await read(job, is_claimed) for _ in range(2)] == [True, False]


@only_postgresql
def test_both_shortcuts_are_durable_even_where_commits_are_not_by_default(app, programs):
    app.sql(f"ALTER DATABASE {app.engine.url.database} SET synchronous_commit = off")
    app.sql("""CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NEW;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON outbox.places FOR EACH ROW EXECUTE FUNCTION note()""")
    app.box.ledger.database.close()  # only a new session takes the setting
    with Job(app.box, "report", key="k") as job:
        assert [read(job, str, number) for number in range(2)] == ["0", "1"]
    assert (programs.count("find_or_claim"), programs.count("add_succeeded")) == (1, 1)
    assert app.sql("SELECT setting FROM seen") == [("on",), ("on",)]
