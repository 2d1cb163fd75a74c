"""Rolling a release back, rewinding to a time, and replaying a migration in a test."""

import json
import re
import shlex
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

from outbox import ActionRefused, AsyncOutbox, Migration, SchemaMismatch, SettingsError
from outbox.testing import replay_migration
from tests.support.command import in_process
from tests.support.cursors import open_job, page
from tests.support.marks import only_sqlite

REGION = Migration(
    "region",
    from_schema="id/1",
    to_schema="id/2",
    convert=lambda id: {"id": id, "region": "eu"},
    back=lambda position: position["id"],
)
NEST = Migration(
    "nest",
    from_schema="id/2",
    to_schema="id/3",
    convert=lambda position: {"after": position},
    back=lambda position: position["after"],
)
NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def cli(app, monkeypatch, capsys):
    app.configure()
    run = in_process(app, monkeypatch, capsys)
    return lambda *words, expect=0: "".join(run("cursor", *words, expect=expect))


def run(app, *positions, **options):
    """Run the job, and return the position that it started from."""
    with open_job(app, **options) as cursor:
        began = cursor.position
        for position in positions:
            page(app, cursor, position)
    return began


def mismatch(app, **options):
    with pytest.raises(SchemaMismatch) as caught:
        run(app, **options)
    return str(caught.value)


def commands(error):
    return [shlex.split(line) for line in re.findall(r"^ +outbox cursor (.*)", error, re.MULTILINE)]


def date_steps(app, *minutes):
    """Date the cursor's steps, from its creation on, at these minutes after noon."""
    for step, minute in enumerate(minutes):
        at = int((NOON.timestamp() + minute * 60) * 1e6)
        for table in ("cursor_steps", "cursor_changes"):
            app.sql(f"UPDATE outbox.{table} SET at = {at} WHERE step = {step}")


def preview(app, at):
    when = NOON + timedelta(minutes=at) if isinstance(at, int) else at
    return app.box.cursors.rewind("sync", at=when, dry_run=True)


@only_sqlite
@pytest.mark.parametrize(("way", "resumes_at"), [(0, 20), (1, 20), (2, 10)])
def test_each_way_back_works_as_the_error_words_it(app, cli, way, resumes_at):
    job = {"partition": "-it's eu"}
    run(app, 10, **job)
    app.box.cursors.migrate("sync", REGION, **job)
    assert "nothing is replayed" in mismatch(app, **job)
    run(app, {"id": 20, "region": "eu"}, schema="id/2", **job)

    error = mismatch(app, **job)
    assert "returns to 10, the position before the migration, and the job replays" in error
    filled = error.replace("=POSITION", "=20").replace("MODULE:NAME", f"{__name__}:REGION")
    told = cli(*commands(filled)[way])
    assert run(app, 30, **job) == resumes_at

    assert "'region' was taken back. Run it again" in mismatch(app, schema="id/2", **job)
    assert app.box.cursors.migrate("sync", REGION, **job).written
    assert run(app, schema="id/2", **job) == {"id": 30, "region": "eu"}
    told += cli("show", "sync", f"--partition={job['partition']}")
    assert not re.search(r"\b(act|verdict)s?\b", told)


@only_sqlite
@pytest.mark.parametrize(("way", "resumes_at"), [(1, 20), (2, 10)])
def test_one_command_goes_back_past_several_migrations(app, cli, way, resumes_at):
    cursors = app.box.cursors
    run(app, 10)
    for migration in (REGION, NEST, NEST.reversed(), NEST):
        assert cursors.migrate("sync", migration).written
    run(app, {"after": {"id": 20, "region": "eu"}}, schema="id/3")
    with pytest.raises(ActionRefused, match="restored to 'id/1', 'id/2'"):
        cursors.restore("sync", schema="id/0", dry_run=True)

    error = mismatch(app)
    assert "by 'region', then 'nest'." in error
    cli(*commands(error.replace("=POSITION", "=20"))[way])
    assert run(app) == resumes_at
    met_again = cursors.rewind("sync", to=10, dry_run=True).reprocessed
    assert str({"after": {"id": 20, "region": "eu"}}) in [each.key for each in met_again.effects]
    with pytest.raises(SchemaMismatch, match="starts from the schema 'id/2'"):
        cursors.migrate("sync", NEST)  # it has run before, but is no longer in force
    with pytest.raises(ActionRefused, match="already"):
        cursors.restore("sync", schema="id/1", dry_run=True)


@only_sqlite
def test_no_restore_is_offered_without_a_before_image(app, cli):
    run(app, start={"id": 5, "region": "us"}, schema="id/2")
    assert [words[0] for words in commands(mismatch(app))] == ["migrate"]
    with pytest.raises(ActionRefused, match="loses 'region'"):
        app.box.cursors.migrate("sync", REGION.reversed())
    with pytest.raises(SettingsError, match="no `back`"):
        replace(REGION, back=None).reversed()
    assert "--using" in cli("migrate", "sync", "--reverse", expect=2)
    app.box.cursors.migrate("sync", REGION.reversed(drops=["region"]))
    assert run(app) == 5


async def test_a_rewind_to_a_time(app, cli):
    run(app, 10, 20, 30)
    with open_job(app) as cursor, app.engine.begin() as tx:
        cursor.advance(tx, 40)
        cursor.advance(tx, 50)
    date_steps(app, 0, 10, 20, 30, 40, 50)

    positions = [preview(app, minute).after.position for minute in (0, 19, 20, 45, 50, 99)]
    assert positions == [0, 10, 20, 30, 50, 50]
    quarter_past = NOON + timedelta(minutes=15)
    for spelling in (
        "2020-01-01 12:15",
        "2020-01-01T07:15-05:00",
        quarter_past.astimezone(timezone(timedelta(hours=9))),
        datetime.now(UTC) - quarter_past,
    ):
        found = preview(app, spelling)
        assert [effect.key for effect in found.reprocessed.effects] == ["20", "30"]
    for bad, told in [
        (-1, "began at 0, at 2020-01-01T12:00:00"),
        ("0001-01-01T00:00+14:00", "did not exist"),
        ("9999-12-31T23:59-14:00", "in the future"),
        (NOON.replace(tzinfo=None), "no time zone"),
        ("yesterday", "not a time"),
        (None, "either"),
    ]:
        with pytest.raises(ActionRefused, match=told):
            preview(app, bad)
    assert "either" in cli("rewind", "sync", "--to=1", "--at=1h", "--dry-run", expect=2)

    assert "--at" in cli("rewind", "sync", "--to=1h", "--dry-run", expect=2)

    told = cli("rewind", "sync", "--at=2020-01-01T12:25", "--expect-generation=2", "--reason=r")
    assert "reached:    2020-01-01 12:20:00 UTC" in told
    with pytest.raises(ActionRefused, match="--skip-ahead"):
        preview(app, 35)
    box = AsyncOutbox(app.url)
    await box.cursors.rewind("sync", at=quarter_past, expect_generation=3, reason="r")
    await box.close()
    assert run(app) == 10


@only_sqlite
def test_a_time_in_a_history_with_a_clock_step_or_pruned_advances(app, cli):
    run(app, 10, 20, 30, 40)
    date_steps(app, 0, 10, 30, 15, 35)
    found = preview(app, 20)
    assert (found.after.position, found.time.clock_went_back) == (10, True)
    assert "clock was set back" in cli("rewind", "sync", "--at=2020-01-01T12:20", "--dry-run")
    assert not preview(app, 31).time.clock_went_back

    with open_job(app) as cursor:
        for position in (50, 60, 70):
            with app.engine.begin() as tx:
                cursor.advance(tx, position)
    date_steps(app, 0, 10, 20, 30, 40, 50, 60, 70)
    app.operations.prune("1d")
    with pytest.raises(ActionRefused, match="pruned") as caught:
        preview(app, 65)
    offered = re.findall(r"at (\d+) at (\S+00)", str(caught.value))
    assert [position for position, _ in offered] == ["40", "70"]
    assert [preview(app, time).after.position for _, time in offered] == [40, 70]


@only_sqlite
def test_a_time_never_gives_a_position_of_another_schema_or_source(app, cli):
    cursors = app.box.cursors
    run(app, 10, start=None)
    cursors.migrate("sync", REGION)
    date_steps(app, 0, 10, 20)
    with pytest.raises(
        ActionRefused, match=r"'id/1', not 'id/2'.*T12:20:00.*--schema=id/1"
    ) as caught:
        preview(app, 15)
    cli(*shlex.split(re.search(r"`outbox cursor (.*)`", str(caught.value))[1]))
    assert preview(app, 15).after.position == 10
    cursors.migrate("sync", REGION)
    cursors.migrate("sync", REGION.reversed())
    assert [preview(app, minute).after.position for minute in (5, 15)] == [None, 10]
    cursors.change_source("sync", source="crm@2", start=0, expect_generation=5, reason="r")
    with pytest.raises(ActionRefused, match="source 'crm@1', not 'crm@2'"):
        preview(app, 15)


@only_sqlite
def test_a_migration_is_replayed_from_its_before_image(app, cli):
    run(app, 10)
    assert replay_migration(REGION, app.box.cursors.show("sync")) == {"id": 10, "region": "eu"}
    app.box.cursors.migrate("sync", REGION)
    run(app, {"id": 20, "region": "eu"}, schema="id/2")
    saved = app.folder / "sync.json"
    saved.write_text(cli("show", "sync", "--json"))

    for story in (saved, str(saved), json.loads(saved.read_text()), app.box.cursors.show("sync")):
        assert replay_migration(REGION, story) == {"id": 10, "region": "eu"}
    assert replay_migration(REGION.reversed(), saved) == 20
    for change, told in [
        ({"convert": lambda id: {"id": id, "region": "us"}}, 'now turns 10 into .*"us"'),
        ({"convert": lambda id: id["id"]}, "TypeError"),
        ({"back": lambda _: 0}, "loses"),
        ({"name": "renamed"}, "nothing to replay"),
    ]:
        with pytest.raises(AssertionError, match=told):
            replay_migration(replace(REGION, **change), saved)
    for wrong in ("sync", {}, app.box.cursors.list()[0]):
        with pytest.raises(SettingsError, match="cursor show NAME --json"):
            replay_migration(REGION, wrong)
