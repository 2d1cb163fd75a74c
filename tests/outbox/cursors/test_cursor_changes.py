"""Rewinding, migrating, fencing and pruning."""

import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from outbox import ActionRefused, CursorNotFound, Migration, SchemaError, SchemaMismatch, StaleRun
from outbox.cursors.rewind_range import RewindRange
from outbox.db.sql import BEGIN
from outbox.store.cursors import pruning
from outbox.store.cursors.changes import fence_all
from outbox.store.cursors.history import Step
from tests.support.command import in_process
from tests.support.cursors import made_from, open_job, page
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import Provider

WRAP = Migration("wrap", from_schema="id/1", to_schema="id/2", convert=lambda id: {"id": id})


def run_pages(app, *positions, **options):
    with open_job(app, **options) as cursor:
        for position in positions:
            page(app, cursor, position)


def rewind(app, to, **options):
    generation = app.box.cursors.show("sync").generation
    return app.box.cursors.rewind(
        "sync", to=to, expect_generation=generation, reason="r", **options
    )


def in_range(app, to):
    found = app.box.cursors.rewind("sync", to=to, dry_run=True).reprocessed
    return [effect.key for effect in found.effects], found.exact


@pytest.fixture
def cli(app, monkeypatch, capsys):
    app.configure()
    run = in_process(app, monkeypatch, capsys)
    return lambda command, *more, expect=0: "".join(run(f"cursor {command}", *more, expect=expect))


async def test_a_rewind_is_no_undo(app, cli):
    with Provider() as provider:
        run_pages(app, 10, 20, 30)
        await app.drain(mail={"url": provider.url})
        run_pages(app, 40)

        preview = cli("rewind sync --to 10 --dry-run")
        assert "2  succeeded  already happened; the same keys send nothing" in preview
        assert "A new key is sent, even if its rows were sent before" in preview
        assert "1  pending" in preview
        cli("rewind sync --to 10 --expect-generation 2 --by on-call --reason", "bad template")
        with open_job(app) as cursor:
            assert cursor.position == 10
            page(app, cursor, 40, 20, 30, 40, "20:corrected")
        await app.drain(mail={"url": provider.url})
    assert (len(provider.applied), provider.duplicates) == (5, [])

    shown = json.loads(cli("show sync --json"))
    assert (shown["position"], shown["generation"]) == (40, 4)
    created, act = shown["history"]
    assert (created["kind"], act["kind"], act["by"]) == ("created", "rewind", "on-call")
    assert (act["before"]["position"], act["after"]["position"]) == (40, 10)
    assert act["reason"] == "bad template"
    assert act["effects_in_range"] == {"pending": 1, "succeeded": 2}


def test_a_rewind_fences_the_live_run_and_cannot_be_repeated(app):
    with open_job(app) as old:
        page(app, old, 10)
        app.box.cursors.rewind("sync", to=0, dry_run=True)
        page(app, old, 20)
        app.box.cursors.rewind("sync", to=10, expect_generation=1, reason="r")
        with pytest.raises(StaleRun):
            page(app, old, 30)
    run_pages(app, 25)
    with pytest.raises(ActionRefused, match="generation 3, not 1"):
        app.box.cursors.rewind("sync", to=10, expect_generation=1, reason="r")
    assert made_from(app) == {"10": 0, "20": 10, "25": 10}


def test_a_rewind_that_is_probably_a_slip_is_refused(app):
    run_pages(app, 10, 20)
    cursors = app.box.cursors
    with pytest.raises(ActionRefused, match="reason is empty"):
        cursors.rewind("sync", to=0, expect_generation=1, reason=" ")
    with pytest.raises(ActionRefused, match="--expect-generation"):
        cursors.rewind("sync", to=0, reason="r")
    with pytest.raises(CursorNotFound, match="Did you mean 'sync'"):
        cursors.rewind("snyc", to=0, dry_run=True)
    for wrong_form in ("10", None, False, {"id": 10}):
        with pytest.raises(ActionRefused, match="is a number"):
            rewind(app, wrong_form)
    with pytest.raises(ActionRefused, match="--skip-ahead"):
        rewind(app, 100)
    assert rewind(app, 100, skip_ahead=True).generation == 2


def test_the_range_of_a_rewind_follows_positions_through_earlier_rewinds(app):
    run_pages(app, 10, 20, 30)
    assert in_range(app, 30) == ([], True)
    assert in_range(app, 15) == in_range(app, 10) == (["20", "30"], True)
    rewind(app, 0)
    run_pages(app, 5, 25, 35)
    assert in_range(app, 20) == (["30", "25", "35"], True)

    with open_job(app) as cursor, app.engine.begin() as tx:
        for position in (40, 50, 60):
            app.box.enqueue(tx, "mail", {}, key=str(position))
            cursor.advance(tx, position)
    assert in_range(app, 50) == (["40", "50", "60"], True)

    app.box.cursors.migrate("sync", WRAP)
    keys, exact = in_range(app, {"id": 50})
    assert (len(keys), exact) == (9, False)


@given(
    history=st.lists(st.integers(0, 30) | st.lists(st.integers(1, 5), min_size=1, max_size=3)),
    target=st.integers(0, 40),
)
def test_a_range_has_just_the_transactions_that_went_past_the_target(history, target):
    """A number is a rewind to there, and a list is one transaction's strides."""
    steps, ends = [Step(0, None, 0)], {}
    for transaction, entry in enumerate(history):
        base = steps[-1].number
        if isinstance(entry, int):
            steps.append(Step(len(steps), None, entry))
            continue
        for stride in entry:
            steps.append(Step(len(steps), transaction, steps[-1].position + stride))
        ends[base] = steps[-1].position
    replay = RewindRange(target)
    for step in steps:
        replay.visit(step)
    for base, end in ends.items():
        assert sum(base in steps for steps in replay.ranges()) == (end > target)


@only_sqlite
def test_positions_without_an_order_are_placed_by_the_history(app):
    run_pages(app, "q7", "b2", "x1", start=None)
    assert in_range(app, "b2") == (["x1"], True)
    assert in_range(app, None) == (["q7", "b2", "x1"], True)
    assert in_range(app, "zz") == (["q7", "b2", "x1"], False)


def test_a_migration_shuts_out_old_code_and_can_be_taken_back(app):
    cursors = app.box.cursors
    with open_job(app) as old:
        page(app, old, 10)
        assert not cursors.migrate("sync", WRAP, dry_run=True).written
        assert cursors.migrate("sync", WRAP).verdict.moved == {".": "id"}
        with pytest.raises(StaleRun):
            page(app, old, 11)
        assert not isinstance(old.position, dict)
    with pytest.raises(SchemaMismatch, match="migrated by 'wrap'"):
        open_job(app).__enter__()
    with pytest.raises(SchemaMismatch, match="cursor migrate"):
        open_job(app, schema="id/3").__enter__()

    with open_job(app, schema="id/2") as new:
        assert new.position == {"id": 10}
        assert not cursors.migrate("sync", WRAP).written
        with app.engine.begin() as tx:
            app.box.enqueue(tx, "mail", {}, key="20")
            new.advance(tx, {"id": 20})
    back = cursors.restore("sync", expect_generation=3, reason="release withdrawn")
    assert [effect.key for effect in back.reprocessed.effects] == ["20"]
    with open_job(app) as cursor:
        assert cursor.position == 10
    with pytest.raises(ActionRefused, match="no migration"):
        cursors.restore("sync", dry_run=True)
    assert [act.kind for act in cursors.show("sync").history] == ["created", "migration", "restore"]


@pytest.mark.parametrize(
    ("before", "after", "compatibility", "lost"),
    [
        ({"last": 5}, {"after": {"id": 5}, "region": "eu"}, "lossless", {}),
        ({"a": 1, "b": 2}, {"a": 2, "b": 1}, "lossless", {}),
        ({"ms": 5001}, {"ms": "5001"}, "converted", {}),
        ({"id": 5, "page": 5}, {"id": 5}, "lossy", {"page": 5}),
        ({"id": 5, "etag": "x"}, {"id": 5, "etag": None}, "lossy", {"etag": "x"}),
        ({"a": 1, "b": 2}, {"a": 2}, "lossy", {"a": 1}),
        ({"done": False}, {"count": 0}, "lossy", {"done": False}),
        ({"seen": [1, 2]}, {"seen": [1]}, "lossy", {"seen.1": 2}),
        ({"a.b": 1, "a": {"b": 2}}, {"a": {"b": 2}}, "lossy", {"a\\.b": 1}),
    ],
)
def test_a_migrations_verdict(before, after, compatibility, lost):
    def migration(**options):
        return Migration("m", from_schema="1", to_schema="2", convert=lambda _: after, **options)

    verdict = migration(drops=list(lost)).apply(before)[1]
    assert (verdict.compatibility, verdict.lost) == (compatibility, lost)
    if lost:
        with pytest.raises(ActionRefused, match="loses"):
            migration().apply(before)


def test_a_way_back_proves_that_nothing_is_lost():
    seconds = Migration(
        "seconds",
        from_schema="1",
        to_schema="2",
        convert=lambda old: {"s": old.pop("ms") // 1000},
        back=lambda new: {"ms": new["s"] * 1000},
    )
    assert seconds.apply({"ms": 5000})[1].compatibility == "lossless"
    with pytest.raises(ActionRefused, match="loses 'ms'"):
        seconds.apply({"ms": 5001})
    with pytest.raises(ActionRefused, match="KeyError"):
        seconds.apply({})


def test_a_migration_that_does_not_read_back_changes_nothing(app):
    run_pages(app, 10)
    spoil = "UPDATE outbox.cursor_steps SET position = '0' WHERE step = NEW.step"
    if app.on_postgresql:
        body = f"$$ BEGIN {spoil}; RETURN NULL; END $$"
        app.sql(f"CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS {body}")
    action = "EXECUTE FUNCTION spoil()" if app.on_postgresql else f"BEGIN {spoil}; END"
    app.sql(f"CREATE TRIGGER spoil AFTER INSERT ON outbox.cursor_steps FOR EACH ROW {action}")
    with pytest.raises(ActionRefused, match="did not read back"):
        app.box.cursors.migrate("sync", WRAP)
    story = app.box.cursors.show("sync")
    assert (story.schema, story.position, story.generation, len(story.history)) == (
        "id/1",
        10,
        1,
        1,
    )


class Phase(StrEnum):
    LIVE = "live"

    @classmethod
    def _missing_(cls, value):
        return cls.LIVE


@dataclass
class Plain:
    id: int
    phase: Literal["live"]


@dataclass
class Rounding:
    id: int
    phase: Phase


class Model(pydantic.BaseModel):
    id: int
    phase: Literal["live"]


@only_sqlite
@pytest.mark.parametrize("kind", [Plain, Rounding, Model])
def test_an_old_reader_cannot_drop_new_meaning(app, kind):
    known = {"id": 1, "phase": "live"}
    with open_job(app, start=known, position_type=kind) as cursor:
        assert cursor.position == kind(**known)
    with open_job(app) as newer:
        for position in (known | {"region": "eu"}, known | {"phase": "backfill"}):
            with app.engine.begin() as tx:
                newer.advance(tx, position)
            with pytest.raises(SchemaMismatch, match=r"region|phase"):
                open_job(app, start=None, position_type=kind).__enter__()


def test_records_of_a_newer_onceward_are_refused(app):
    run_pages(app, 10)
    app.sql("UPDATE outbox.cursor_runs SET ending = 'suspended'")
    with pytest.raises(SchemaError, match="suspended"):
        open_job(app).__enter__()
    app.sql("UPDATE outbox.cursor_runs SET ending = 'finished'")
    app.sql("UPDATE outbox.cursor_changes SET change = replace(change, 'created', 'frozen')")
    with pytest.raises(SchemaError, match="frozen"):
        open_job(app).__enter__()


def test_the_commands_that_change_a_cursors_meaning(app, cli):
    app.write(
        "cursor_changes.py",
        """
        from outbox import Migration
        BARE = Migration("bare", from_schema="id/1", to_schema="id/2", convert=lambda p: p["id"])
        """,
    )
    run_pages(app, start={"id": 5, "etag": "x"}, partition=3)
    assert "partitions: '3'" in cli("show sync", expect=1)
    migrate = "migrate sync --partition 3 --using cursor_changes:BARE"
    assert "loses 'etag'" in cli(migrate, expect=1)
    assert 'bare: lossy, drops {"etag":"x"}' in cli(f"{migrate} --drop etag")
    cli("restore sync --partition 3 --expect-generation 2 --reason withdrawn")
    by_hand = "--migration pair --from-schema id/1 --to-schema id/3 --expect-generation 3"
    assert "lossless" in cli(f"migrate sync --partition 3 {by_hand} --reason r --to", '[5, "x"]')
    change = "change-source sync --partition 3 --source crm@2 --schema id/1 --to 0"
    cli(change, expect=2)
    cli(f"{change} --expect-generation 4 --reason", "new CRM\x1b[2J")

    shown = cli("show sync --partition 3")
    assert '[5,"x"] as id/3 in crm@1 -> 0 as id/1 in crm@2' in shown
    assert "new CRM\\x1b[2J" in shown
    assert cli("list").splitlines()[1].split() == ["sync", "3", "0", "5", "-", "-", "crm@2"]
    with open_job(app, source="crm@2", partition=3, start=99) as cursor:
        assert cursor.position == 0


def test_fencing_all_stops_every_run_and_keeps_every_position(app):
    def restored():
        yield BEGIN()
        return (yield from fence_all("on-call", "restored from Tuesday"))

    with open_job(app) as one, open_job(app, "other") as other:
        page(app, one, 10)
        assert app.box.ledger.run(restored()) == 2
        for cursor in (one, other):
            with pytest.raises(StaleRun):
                page(app, cursor, 20)
    story = app.box.cursors.show("sync")
    assert (story.history[-1].kind, story.last_committed_run) == ("fence", one.run_id)
    with open_job(app, on_overlap="decline") as cursor:
        assert (cursor.position, cursor.generation) == (10, 3)


def test_pruning_keeps_the_lineage_the_position_and_what_effects_point_to(app):
    def prune(older_than):
        so_far = pruning.PruneProgress()
        while not so_far.done:
            so_far = app.box.ledger.run(pruning.prune(older_than, so_far, batch=3))
        return so_far.runs, so_far.advances

    def run_quietly(*positions, name="sync", **options):
        with open_job(app, name, **options) as cursor:
            for position in positions:
                with app.engine.begin() as tx:
                    cursor.advance(tx, position)

    run_quietly(1, 2, 3)
    run_pages(app, 4, 5)
    run_quietly(6, 7)
    rewind(app, 6)
    app.box.cursors.migrate("sync", WRAP)
    app.box.cursors.change_source("sync", source="crm@2", start=0, expect_generation=5, reason="r")
    run_quietly(8, 9, source="crm@2", schema="id/2")
    run_quietly(1, 2, name="other")
    before = app.box.cursors.show("sync")

    assert prune(older_than=3600) == (0, 0)
    assert prune(older_than=-1) == (2, 6)
    after = app.box.cursors.show("sync")
    assert [advance.position for advance in after.advances] == [9, 5, 4, 3]
    assert (after.history, after.advanced_at) == (before.history, before.advanced_at)
    assert made_from(app) == {"4": 3, "5": 4}
    run_pages(app, 10, source="crm@2", schema="id/2")
    assert [cursor.position for cursor in app.box.cursors.list()] == [2, 10]


def test_a_dry_run_after_pruning_shows_no_more_than_the_range_and_admits_what_is_gone(app, cli):
    run_pages(app, 10, 20, 30, 40)

    def prune(*keys):
        for key in keys:
            app.cli("cancel", "mail", key, "--reason=settled")
        app.operations.prune("0s")
        return cli("rewind sync --to 25 --dry-run")

    assert "pruned" not in prune()
    told = prune("20", "30", "40")
    assert "were pruned" in told
    assert "has no effect" not in told
    assert in_range(app, 25) == ([], True)
    assert in_range(app, 5) == (["10"], True)


def cost_of_an_advance(app, cursor):
    """Its statements, and the buffers (PostgreSQL) or bytecode steps (SQLite) that they take."""
    buffers = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
        WHERE relnamespace = CAST('outbox' AS regnamespace)"""
    statements, steps = [], []
    with app.engine.begin() as tx:
        app.box.enqueue(tx, "mail", {}, key=str(cursor.position))
        driver = tx.connection.driver_connection
        event.listen(tx, "before_cursor_execute", lambda *call: statements.append(call[2]))
        if app.on_postgresql:
            [(before,)] = driver.execute(buffers)
            cursor.advance(tx, cursor.position + 1)
            return len(statements), driver.execute(buffers).fetchone()[0] - before
        driver.set_progress_handler(lambda: steps.append(1), 1)
        cursor.advance(tx, cursor.position + 1)
        driver.set_progress_handler(None, 1)
        return len(statements), len(steps)


def test_advance_is_one_statement_that_costs_no_more_after_a_million(app):
    with open_job(app) as cursor:
        statements, early = [cost_of_an_advance(app, cursor) for _ in range(3)][-1]
    app.sql(
        """INSERT INTO outbox.cursor_steps
        WITH RECURSIVE n (step) AS (SELECT 4 UNION ALL SELECT step + 1 FROM n WHERE step < 1000000)
        SELECT 1, step, 0, 1, step, CAST(step AS text) FROM n"""
    )
    with open_job(app) as cursor:
        assert cursor.position == 1_000_000
        costs = [cost_of_an_advance(app, cursor) for _ in range(12)]  # past being prepared
    assert {statements, *(count for count, _ in costs)} == {1}
    assert early > 0
    assert sorted(cost for _, cost in costs)[-3] <= early + 8  # two more levels of an index


@only_postgresql
def test_an_old_snapshot_does_not_slow_advance(app):
    pinning = app.engine.execution_options(isolation_level="REPEATABLE READ")
    with pinning.connect() as reader, open_job(app) as cursor:
        reader.exec_driver_sql("SELECT 1")
        costs = [cost_of_an_advance(app, cursor)[1] for _ in range(3)]
        for position in range(1000):
            with app.engine.begin() as tx:
                cursor.advance(tx, position)
        assert min(cost_of_an_advance(app, cursor)[1] for _ in range(2)) <= costs[-1] + 4
