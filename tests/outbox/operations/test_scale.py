"""What each question costs in a large ledger, in rows read rather than in time."""

from contextlib import contextmanager

import pytest

from outbox.db.programs import run
from outbox.db.sql import BEGIN, BEGIN_READ
from outbox.operations import Action, Filter
from outbox.store.admin import trends
from tests.support.many import add_many

MANY = 30_000
_ROWS_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'outbox'::regnamespace"""
_STEPS_A_ROW = 5  # of SQLite's virtual machine, at the least


@pytest.fixture
def large(app):
    ledger = app.owner.box.ledger
    add_many(ledger, "rare", "succeeded", 3, days_ago=50)
    for state, count in (("unknown", 5), ("failed", 5), ("succeeded", MANY), ("pending", 5)):
        add_many(ledger, "ship", state, count, days_ago=40)
    if app.on_postgresql:
        app.sql("ANALYZE")
    return app


@contextmanager
def metered(app, monkeypatch):
    """Runs the store's programs in one transaction. Gives a function: a call's rows read."""
    connection, layout = app.engine.raw_connection(), app.box.ledger.layout
    raw, steps = connection.driver_connection, []

    def execute(sql, parameters):
        if sql in (BEGIN, BEGIN_READ):
            return ()
        driver = "psycopg" if app.on_postgresql else "sqlite"
        cursor = raw.execute(*sql.bind(layout, driver, parameters))
        return cursor.fetchall() if cursor.description else ()

    def so_far():
        if app.on_postgresql:
            return raw.execute(_ROWS_READ).fetchone()[0]
        return len(steps) * 100 // _STEPS_A_ROW

    def cost(call, *arguments):
        before = so_far()
        call(*arguments)
        return so_far() - before

    if app.on_postgresql:
        raw.execute("SET max_parallel_workers_per_gather = 0")
    else:
        raw.set_progress_handler(lambda: steps.append(None), 100)
    monkeypatch.setattr(app.box.ledger.database, "run", lambda program: run(program, execute))
    try:
        yield cost
    finally:
        connection.invalidate()


def test_questions_read_about_what_they_answer_or_else_the_ledger_once(large, monkeypatch):
    operations = large.operations
    by_index = [
        Filter(),
        Filter("rare"),
        Filter("nowhere"),
        Filter("rare", "succeeded"),
        Filter("ship", "unknown", key_prefix="nothing"),
        Filter(error="nothing"),
        Filter(run=7),
        Filter(id="00000000-0000-0000-0000-000000000000"),
        *(Filter(state=state) for state in ("pending", "running", "failed", "cancelled")),
    ]
    by_scan = [Filter(key_prefix="nothing"), Filter("ship", since="1s")]
    with metered(large, monkeypatch) as cost:
        for which in by_index:
            assert cost(operations.page, which) < MANY / 5, which
        assert cost(operations.select, Action.RETRY, Filter()) < MANY / 5
        assert cost(operations.incidents) < MANY / 5
        for incident in operations.incidents():
            assert cost(operations.page, incident.filter) < MANY / 5
        for which in by_scan:
            assert MANY / 2 < cost(operations.page, which) < MANY * 2, which


def test_status_and_charts_read_no_finished_effects(large, monkeypatch):
    ledger = large.owner.box.ledger
    add_many(ledger, "ship", "batched", MANY, days_ago=40)
    add_many(ledger, "ship", "cancelled", MANY // 3, days_ago=40)
    add_many(ledger, "charge", "failed", MANY // 3, days_ago=40, by_caller=True)
    large.sql("ANALYZE")
    status = large.operations.status()
    assert (status.destinations["ship"]["succeeded"], status.rejected) == (
        2 * MANY,
        {"charge": MANY // 3},
    )
    with metered(large, monkeypatch) as cost:
        assert cost(large.operations.status) < MANY / 15
        assert cost(large.box.ledger.run, trends.past(None, 3600)) < MANY / 15


def test_a_prune_reads_what_is_new_since_the_last(large, monkeypatch):
    assert large.operations.prune("30d", failed=True).effects == MANY + 3 + 5  # and the failed ones
    add_many(large.owner.box.ledger, "ship", "succeeded", 10, days_ago=35)
    with metered(large, monkeypatch) as cost:
        assert cost(large.operations.prune, "30d") < MANY / 5
        assert large.operations.page(Filter(), limit=1).effects[0].pruned
