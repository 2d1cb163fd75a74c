"""Walks each section of docs/guides/runbook.md, running its commands as the page gives them."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.outbox.operations.support import age
from tests.support import manual
from tests.support.app import App
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.postgres import Postgres
from tests.support.provider import Provider, Response
from tests.support.waiting import wait_until

SECTIONS = {block.section for block in manual.blocks("runbook", "sh")}


@contextmanager
def walk(app, title):
    """Gives the function that runs the section's next command. None may be left out."""
    lines = manual.code("runbook", "sh", title).split("\n")
    commands = [shlex.split(line)[1:] for line in lines if line]

    def step(name, expect=0):
        command = commands.pop(0)
        assert command[0] == name
        return app.spawn(*command) if name == "relay" else app.cli(*command, expect=expect).stdout

    yield step
    assert commands == []


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def enqueue_orders(app, *numbers):
    for number in numbers:
        app.enqueue("shipping", f"order:{number}")


def shipped(provider):
    return [request.json["key"] for request in provider.ledger]


def export(app, provider, but=None):
    ids = [request.key for request in provider.ledger if request.json["key"] != but]
    rows = [f"shp_{n};{id.upper()}\n" for n, id in enumerate(ids)]
    app.write("export.csv", "Shipments\n\nID;Reference\n" + "".join(rows))


def wait_for(app, **counts):
    wait_until(lambda: app.counts("shipping") == counts)


def test_every_section_with_commands_is_walked():
    source = Path(__file__).read_text()
    assert [title for title in SECTIONS if f'"{title}")' not in source] == []


@only_postgresql
def test_provider_outage(app, provider):
    provider.script = lambda request: Response(429 if b"order:1" in request.body else 503)
    lookup = {"url": provider.lookup_url, "settle": "0s"}
    retry = {"max_attempts": 1, "first_delay": "1h"}
    shipping = {"url": provider.url, "concurrency": 1, "breaker_after": 3, "retry": retry}
    app.configure(shipping=shipping)
    enqueue_orders(app, 1, 2, 3, 4, 5)
    relay = app.spawn("relay")
    wait_for(app, failed=1, unknown=2, pending=2)

    with walk(app, "Provider outage") as step:
        wait_until(lambda: "open" in str([r.breakers for r in app.operations.status().relays]))
        assert "open" in step("status", expect=3)
        assert re.findall(r"order:\d", step("list")) == ["order:3", "order:2"]
        step("pause")
        relay.terminate()  # or its next probe would be an hour away
        relay.wait()
        provider.script = None
        provider.apply(provider.writes[1])
        app.configure(shipping=shipping | {"lookup": lookup})
        step("resume")
        step("reconcile", expect=3)  # order:3 was sent under a contract with no `settle`
        age(app, days=3)  # as when the default retry budget has run out
        assert "1 failed" in step("retry")
        step("retry")
    app.cli("relay", "--drain")
    assert app.counts("shipping") == {"succeeded": 4, "unknown": 1}
    assert sorted(shipped(provider)) == ["order:1", "order:2", "order:4", "order:5"]


@only_postgresql
def test_relay_crash(app, provider):
    def hang(request):
        if request.method == "POST":
            if b"order:1" in request.body:
                provider.apply(request)
            provider.closed.wait()
            return Response(500)
        return None

    provider.script = hang
    shipping = {"url": provider.url, "concurrency": 2, "timeout": "3s"}
    app.configure(
        lease="1s", shipping=shipping | {"lookup": {"url": provider.lookup_url, "settle": "0s"}}
    )
    enqueue_orders(app, 1, 2, 3)
    relay = app.spawn("relay")
    wait_until(lambda: len(provider.writes) >= 2 and provider.ledger)
    relay.kill()
    provider.script = None
    wait_until(lambda: not app.operations.status().relays)
    wait_for(app, unknown=2, pending=1)

    with walk(app, "Relay crash") as step:
        assert "no live relay" in step("status", expect=3)
        assert re.findall(r"order:\d", step("list")) == ["order:2", "order:1"]
        step("relay")
        wait_for(app, succeeded=3)
        assert f":{relay.pid}" in step("show")
    assert sorted(shipped(provider)) == ["order:1", "order:2", "order:3"]


@only_sqlite
async def test_unknown_effects(app, provider):
    def lose_answers(request):
        if request.method == "GET":
            return Response(503) if request.key in hidden else None
        if request.json["key"] in ("order:0", "order:1", "order:2"):
            provider.apply(request)
        return Response(502)

    provider.script, shipping = lose_answers, {"url": provider.url, "breaker_after": 100}
    enqueue_orders(app, 0, 1, 2, 3, 4)
    hidden = [str(app.box.get("shipping", ("order", n)).id) for n in (1, 2)]
    await app.drain(shipping=shipping)
    app.configure(shipping=shipping | {"lookup": {"url": provider.lookup_url}})
    export(app, provider, but="order:2")

    with walk(app, "Unknown effects") as step:
        assert len(re.findall(r"order:\d", step("list"))) == 5
        assert hidden[0] in step("show")
        step("reconcile", expect=3)
        assert app.counts("shipping") == {"unknown": 5}
        step("reconcile", expect=3)
        assert "order:1" in step("audit", expect=3)
        assert app.counts("shipping") == {"unknown": 4, "succeeded": 1}
        for name in ("audit", "resolve", "resolve", "resolve"):
            step(name)
        provider.script = None
        await app.drain(shipping=shipping)
        step("status")
    assert app.counts("shipping") == {"succeeded": 4, "abandoned": 1}
    assert sorted(shipped(provider)) == ["order:0", "order:1", "order:2", "order:3"]


def by_dump(app, server):
    dump = server.folder / "dump"
    server.run("pg_dump", "-Fc", "-f", dump, app.url)
    return lambda: server.run("pg_restore", "--clean", "-1", "-d", app.url, dump)


def by_replica(app, server, promote=True):
    copy = server.folder / "replica"
    standby = ["-R"] if promote else []
    server.run("pg_basebackup", "-d", server.url(), "-D", copy, *standby, "-c", "fast", "-N")

    def fail_over():
        server.crash()
        shutil.rmtree(server.data)
        copy.rename(server.data)
        server.start()
        if promote:
            server.run("pg_ctl", "promote", "-w", "-D", server.data)
        app.engine.dispose()
        app.box.close()

    return fail_over


def by_snapshot(app, server):
    return by_replica(app, server, promote=False)


def by_sqlite_file(app, _):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as a, closing(sqlite3.connect(target)) as b:
            a.backup(b)

    copy(app.engine.url.database, app.folder / "backup.db")
    return lambda: copy(app.folder / "backup.db", app.engine.url.database)


@pytest.fixture(scope="module")
def own_server():
    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture
def restorable(own_server, back_up, tmp_path):
    on_sqlite = back_up is by_sqlite_file
    url = f"sqlite:///{tmp_path}/app.db" if on_sqlite else own_server.create_database()
    with closing(App(url, tmp_path)) as app:
        app.box.migrate()
        yield app
    if not on_sqlite:
        own_server.drop_database(url)


async def deliver_and_go_back(app, server, provider, back_up):
    """Orders 1 and 2 come back as pending, and order 3 is erased."""
    app.configure(shipping={"url": provider.url})
    enqueue_orders(app, 1, 2)
    restore = back_up(app, server)
    enqueue_orders(app, 3)
    await app.drain(shipping={"url": provider.url})
    restore()
    assert app.counts("shipping") == {"pending": 2}


@pytest.mark.parametrize("back_up", [by_snapshot, by_sqlite_file])
async def test_restore_that_is_not_noticed(restorable, own_server, provider, back_up):
    app = restorable
    await deliver_and_go_back(app, own_server, provider, back_up)
    assert not app.operations.status().has_moved
    with walk(app, "Declaring a restore") as step:
        step("restored")
    await app.drain(shipping={"url": provider.url})
    assert (app.counts("shipping"), len(provider.requests)) == ({"unknown": 2}, 3)


@pytest.mark.parametrize("back_up", [by_dump, by_replica])
async def test_restored_database(restorable, own_server, provider, back_up):
    app, shipping = restorable, {"url": provider.url}
    await deliver_and_go_back(app, own_server, provider, back_up)
    if back_up is by_dump:
        app.cli("restored", "--reason", "the dump replaces the original")
    await app.drain(shipping=shipping)
    enqueue_orders(app, 4)  # the job runs again, and has not reached order 3 yet
    await app.drain(shipping=shipping)
    with walk(app, "What follows") as step:
        assert "Held after a restore: shipping" in step("status", expect=3)
        export(app, provider)
        step("audit")
        step("restored")
    enqueue_orders(app, 3, 5)
    await app.drain(shipping=shipping)
    assert app.counts("shipping") == {"succeeded": 5}
    assert sorted(shipped(provider)) == [f"order:{n}" for n in range(1, 6)]


@pytest.mark.parametrize("back_up", [by_dump])
async def test_copy_for_staging(restorable, own_server, provider, back_up):
    app = restorable
    app.configure(shipping={"url": provider.url, "dedupes_for": "forever"})
    enqueue_orders(app, 1)
    back_up(app, own_server)()
    with walk(app, "A copy for staging") as step:
        assert "Closed 1 unfinished" in step("detach")
    settings = app.folder / "outbox.toml"
    settings.write_text(settings.read_text().replace('"test"', '"staging"'))
    app.cli("relay", "--drain")
    app.cli("status")
    assert provider.requests == []


@pytest.mark.parametrize("back_up", [by_dump])
async def test_planned_move(restorable, own_server, provider, back_up):
    app, shipping = restorable, {"url": provider.url}
    app.configure(shipping=shipping)
    enqueue_orders(app, 1)
    back_up(app, own_server)()
    with walk(app, "After a planned move") as step:
        step("restored")
    await app.drain(shipping=shipping)
    assert shipped(provider) == ["order:1"]


@only_sqlite
async def test_stuck_ordering_key(app, provider):
    provider.script = lambda r: re.search(rb"[78]:paid", r.body) and Response(422, b"bad address")
    shipping = {"url": provider.url, "concurrency": 1}
    app.configure(shipping=shipping)
    for order in (7, 8, 9):
        for event in ("paid", "shipped"):
            app.enqueue("shipping", f"order:{order}:{event}", ordering_key=f"order:{order}")
    await app.drain(shipping=shipping)
    assert shipped(provider) == ["order:9:paid", "order:9:shipped"]

    with walk(app, "Stuck ordering key") as step:
        assert "Held behind 'order:7:paid'" in step("show")
        assert "bad address" in step("show")
        provider.script = None
        step("retry")
        step("cancel")
    await app.drain(shipping=shipping)
    assert [key for key in shipped(provider) if ":7:" in key] == ["order:7:paid", "order:7:shipped"]
    assert app.counts("shipping") == {"succeeded": 5, "cancelled": 1}
