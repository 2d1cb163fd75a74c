"""`outbox migrate` on a database that an older release left in the middle of its work."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from outbox import SchemaError
from outbox.operations import Action, Filter
from outbox.store.schema import upgrade
from tests.formats import provider
from tests.formats.busy import IN_DOUBT, SERVED
from tests.formats.make import FOLDER
from tests.formats.test_formats import FORMATS, code_in, load
from tests.outbox.enqueue.test_migrations import described
from tests.support.app import App
from tests.support.command import in_process
from tests.support.marks import only_postgresql, only_sqlite

BEHIND = ("behind-unknown-lost", "behind-running-lost")


@pytest.fixture
def cli(empty_app, monkeypatch, capsys):
    empty_app.configure(**provider.DESTINATIONS)
    return in_process(empty_app, monkeypatch, capsys)


def keys(app, destination, state):
    return {effect.key for effect in app.operations.each(Filter(destination, state))}


@pytest.mark.parametrize("version", FORMATS)
async def test_every_effect_is_delivered_once_after_an_upgrade(
    empty_app, cli, version, monkeypatch
):
    app = empty_app
    load(app, f"{version}-busy")
    app.write("ledger", (FOLDER / f"{version}-busy.ledger").read_text())
    monkeypatch.setenv(provider.LEDGER, str(app.folder / "ledger"))
    # The upgrade comes so soon after the relay's death that its claims have not lapsed.
    app.sql("UPDATE outbox.claims SET lease_until = lease_until + :by", by=2**52)
    assert upgrade.VERSION in cli("migrate").out

    for name in SERVED:
        assert keys(app, name, "succeeded") == {"done"}
        assert keys(app, name, "running") == {"running-landed", "running-lost"}
        assert all(app.box.get(name, key).in_doubt for key in ("unknown-landed", "unknown-lost"))
        assert keys(app, name, "pending") >= {"pending", *BEHIND}
    assert app.operations.story("bare", "behind-unknown-lost").held_by.key == "unknown-lost"
    assert app.operations.story("paused", "held").pause.reason == "maintenance"
    assert "bare: 2 unknown (TimeoutError)" in cli("status", expect=3).out

    app.sql("UPDATE outbox.claims SET lease_until = lease_until - :by", by=2**52)
    await app.drain(**provider.DESTINATIONS)
    assert app.counts("dedupes") == app.counts("lookup") == {"succeeded": 8}
    assert keys(app, "bare", "unknown") == {*IN_DOUBT}
    assert keys(app, "bare", "pending") == {*BEHIND}
    assert app.counts("paused") == {"pending": 1}

    for key in IN_DOUBT:
        verdict = Action.APPLIED if key.endswith("landed") else Action.NOT_APPLIED
        app.operations.act(verdict, "bare", key, reason="by the provider's ledger")
    app.operations.resume("paused", reason="done")
    await app.drain(**provider.DESTINATIONS)
    effects = list(app.operations.each())
    assert [effect.state for effect in effects] == ["succeeded"] * 25
    assert sorted(provider.lines()) == sorted(f"{e.destination} {e.key} {e.id}" for e in effects)


def run_script(app, script):
    if app.on_postgresql:
        with psycopg.connect(app.url, autocommit=True) as connection:
            connection.execute(script)
    else:
        with closing(sqlite3.connect(app.folder / "app.db")) as connection:
            connection.executescript(script)


def test_the_printed_upgrade_gives_the_schema_of_a_new_database(empty_app, cli, request):
    app = empty_app
    load(app, "0001-busy")
    assert "`outbox migrate --sql --from 0001`" in cli("status", expect=1).err
    script = cli("migrate --sql --from 0001").out
    with pytest.raises(SchemaError):
        app.box.get("bare", "done")
    run_script(app, script)
    assert "already" in cli("migrate").out
    assert app.state("bare", "unknown-lost") == "unknown"

    url = f"sqlite:///{app.folder}/new.db"
    if app.on_postgresql:
        url = request.getfixturevalue("postgres").create_database()
    with closing(App(url, app.folder)) as new:
        new.box.migrate()
        assert described(app.url) == described(url)
        assert code_in(app) == code_in(new)


@only_sqlite
def test_an_upgrade_from_no_older_version_is_refused(cli):
    for version in ("1", upgrade.VERSION):
        assert "only from 0001" in cli("migrate --sql --from", version, expect=1).err
    assert "goes with --sql" in cli("migrate --from 0001", expect=2).err


@only_postgresql
@pytest.mark.parametrize("by_hand", [False, True])
def test_roles_get_the_rights_on_new_tables_that_they_had_on_the_old(empty_app, cli, by_hand):
    app, prefix = empty_app, empty_app.url.rpartition("/")[2]
    load(app, "0001")
    rights = {"App": "SELECT, INSERT, UPDATE, DELETE", "monitor": "SELECT", "writer": None}
    for role, granted in rights.items():
        app.sql(f'CREATE ROLE "{prefix}_{role}" LOGIN')
        app.sql(f'GRANT USAGE ON SCHEMA outbox TO "{prefix}_{role}"')
        if granted:
            app.sql(f'GRANT {granted} ON ALL TABLES IN SCHEMA outbox TO "{prefix}_{role}"')
    old_tables = described(app.url).keys()
    app.sql(f"""GRANT SELECT ON outbox.version, outbox.installation, outbox.effects,
        outbox.standings, outbox.claims TO {prefix}_writer""")
    app.sql(f"GRANT INSERT ON outbox.effects, outbox.queue, outbox.lines TO {prefix}_writer")
    if by_hand:
        run_script(app, cli("migrate --sql --from 0001").out)
    else:
        cli("migrate")

    new_tables = described(app.url).keys() - old_tables - {"backlog"}  # the queue, renamed
    assert new_tables
    for table in new_tables:
        held = app.sql(
            """SELECT grantee, privilege_type FROM information_schema.role_table_grants
            WHERE table_schema = 'outbox' AND table_name = :table AND grantee <> 'postgres'
                AND (grantee, table_name) <> ('PUBLIC', 'encryption_keys')""",
            table=table,
        )
        rights["writer"] = "SELECT" if table in ("successes", "evidence") else None  # for `get`
        assert sorted(held) == sorted(
            (f"{prefix}_{role}", right)
            for role, granted in rights.items()
            for right in (granted.split(", ") if granted else ())
        )
    with closing(App(app.url.replace("postgres@", f"{prefix}_writer@"), app.folder)) as writer:
        assert writer.enqueue("ship", "by a role with the old grants").created
        assert writer.state("ship", "by a role with the old grants") == "pending"
        assert writer.sql("SELECT outbox.enqueue('ship', '1', 'in SQL')")
