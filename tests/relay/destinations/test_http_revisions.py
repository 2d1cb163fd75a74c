"""Revision-checked writes to a document server, whose list of changes judges the result."""

import threading
from collections import Counter

import pytest

from outbox import SettingsError
from relay.auditing.drill import Drill
from relay.destinations import build_destinations
from tests.relay.destinations.support import ONE_TRY
from tests.support.provider import HANG_UP, Response
from tests.support.waiting import wait_until

on_both_databases = pytest.mark.parametrize("url", ["postgresql", "sqlite"], indirect=True)


@pytest.fixture
def url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path}/app.db"
    return request.getfixturevalue("postgres").create_database()


class Document:
    """Takes the revision in If-Match, or in the body as Google Docs does."""

    def __init__(self, provider, style="etag"):
        self.provider, self.style, self.lock = provider, style, threading.Lock()
        self.revision, self.sent_with = 1, []
        self.before = self.after = self.on_read = lambda request: None
        provider.script = self.answer
        self.settings = {"url": provider.origin + "/doc", "method": "PATCH", "revision": {}}
        if style == "body":
            self.settings["revision"] = {
                "read_field": "revisionId",
                "write_field": "writeControl.requiredRevisionId",
                "conflict": [400],
            }
        self.lookup = {"url": provider.lookup_url, "settle": "10ms", "trust_absent": True}

    def edit(self, _=None):
        with self.lock:
            self.revision += 1

    def answer(self, request):
        if request.method == "GET":
            if request.path != "/doc":
                return None
            read = Response(200, {"revisionId": self.revision}, {"ETag": f'"{self.revision}"'})
            return self.on_read(request) or read
        if self.style == "body":
            named = request.json["writeControl"]["requiredRevisionId"]
        else:
            named = int(request.headers["If-Match"].strip('"'))
        self.sent_with.append(named)
        if instead := self.before(request):
            return instead
        with self.lock:
            if named != self.revision:
                return Response(400 if self.style == "body" else 412)
            self.revision += 1
            self.provider.apply(request)
        return self.after(request) or Response(200, {})


@pytest.fixture(params=["etag", "body"])
def document(provider, request):
    return Document(provider, request.param)


def first(action):
    return lambda request: action() if request.attempt == 1 else None


@on_both_databases
async def test_the_revision_is_committed_before_the_write(app, provider, document):
    seen = []
    document.before = lambda _: seen.extend(app.sql("SELECT revision FROM outbox.revisions"))
    app.enqueue("ship", "a", {"writeControl": {"other": 1.10}})
    await app.drain(ship=document.settings)

    assert seen == [("1" if document.style == "body" else r'"\"1\""',)]
    assert provider.ledger[0].json["writeControl"]["other"] == 1.1


async def test_a_conflict_with_no_doubt_reads_afresh(app, provider, document):
    document.before = first(document.edit)
    app.enqueue("ship", "a")
    await app.drain(ship=document.settings)

    assert (app.state("ship", "a"), document.sent_with) == ("succeeded", [1, 2])


async def test_a_lost_request_is_resent_with_its_revision(app, provider, document):
    document.before = first(lambda: HANG_UP)
    app.enqueue("ship", "a")
    await app.drain(ship=document.settings)

    assert (app.state("ship", "a"), document.sent_with) == ("succeeded", [1, 1])
    assert [request.method for request in provider.requests] == ["GET", "PATCH", "PATCH"]


@pytest.mark.parametrize("has_lookup", [True, False])
async def test_a_conflict_in_doubt_asks_the_lookup(app, provider, document, has_lookup):
    document.after = first(lambda: HANG_UP)
    app.enqueue("ship", "a")
    await app.drain(ship=document.settings | ({"lookup": document.lookup} if has_lookup else {}))

    assert app.state("ship", "a") == ("succeeded" if has_lookup else "unknown")
    assert (set(document.sent_with), len(provider.ledger)) == ({1}, 1)


@pytest.mark.parametrize("settles", [True, False])
async def test_only_proof_of_absence_lets_an_effect_in_doubt_read_afresh(app, document, settles):
    document.before = first(lambda: document.edit() or HANG_UP)
    app.enqueue("ship", "a")
    lookup = document.lookup if settles else {"url": document.lookup["url"]}
    await app.drain(ship=document.settings | {"lookup": lookup})

    expected = ("succeeded", {1, 2}) if settles else ("unknown", {1})
    assert (app.state("ship", "a"), set(document.sent_with)) == expected


async def test_a_bad_request_is_not_taken_for_a_conflict(app, provider):
    document = Document(provider, "body")
    document.before = lambda _: Response(400, {"error": "no such index"})
    app.enqueue("ship", "a")
    app.enqueue("ship", "own", {"writeControl": {"requiredRevisionId": 7}})
    await app.drain(ship=document.settings)

    assert (app.counts("ship"), document.sent_with) == ({"failed": 2}, [1])
    assert "Leave it out" in app.box.get("ship", "own").error


@pytest.mark.parametrize(
    ("answer", "ending", "message"),
    [
        (Response(500), "not_applied", "reading the revision failed: HTTP 500"),
        (Response(404), "rejected", "HTTP 404"),
        (Response(200, {}), "not_applied", "no ETag"),
        (Response(200, {}, {"ETag": "*"}), "not_applied", "names no revision"),
        (None, "not_applied", "within the timeout"),
    ],
)
async def test_nothing_is_written_without_a_revision(app, provider, answer, ending, message):
    document = Document(provider)
    document.on_read = lambda _: answer or (provider.closed.wait() and HANG_UP)
    app.enqueue("ship", "a")
    await app.drain(ship=document.settings | ONE_TRY | {"timeout": 9 if answer else 0.2})

    assert (app.history("ship", "a")[0], provider.writes) == (ending, [])
    assert message in app.box.get("ship", "a").error


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_kills_at_every_point_apply_each_write_once(app, provider):
    """Each relay is killed while the provider holds its read, its write, or its write's answer."""
    document = Document(provider, "body")
    table = document.settings | {"lookup": document.lookup, "timeout": "1s"}
    app.configure(lease="1s", ship=table)
    app.enqueue_many("ship", 4)
    for point in ("on_read", "before", "after"):
        relay, killed = app.spawn("relay"), threading.Event()

        def kill(_, relay=relay, killed=killed):
            relay.kill()
            relay.wait()
            killed.set()

        setattr(document, point, kill)
        assert killed.wait(30)
        setattr(document, point, lambda _: None)
    app.spawn("relay")
    wait_until(lambda: app.counts("ship") == {"succeeded": 4}, 60)

    assert list(Counter(provider.applied).values()) == [1] * 4


@on_both_databases
async def test_pruning_deletes_the_revisions_of_settled_effects(app, provider):
    document = Document(provider)
    document.after = lambda request: request.json["key"] == "lost" and HANG_UP
    for key in ("lost", "done"):
        app.enqueue("ship", key)
        await app.drain(ship=document.settings)
    app.operations.prune("0s")

    kept = [id for (id,) in app.sql("SELECT id FROM outbox.revisions")]
    assert kept == [str(app.box.get("ship", "lost").id)]


@pytest.mark.parametrize("checks", [True, False])
async def test_a_drill_shows_whether_the_provider_checks(app, provider, checks):
    document = Document(provider)
    document.before = lambda _: None if checks else Response(200)
    destination = build_destinations(app.settings(ship=document.settings))["ship"]
    drill = Drill("ship", destination, b"{}", {}, wait=0, repeat_after=0, on_check=id)
    last = (await drill.run()).checks[-1]

    assert (last.promise, last.result) == (
        "refuses a stale revision",
        "held" if checks else "broken",
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"dedupes_for": "1h"}, "Leave dedupes_for out"),
        ({"method": "POST"}, "revision.url is needed"),
        ({"headers": {"If-Match": "*"}}, "Remove the header"),
        ({"revision": {"write_field": "a..b"}}, "empty name"),
        ({"revision": {"conflict": [500]}}, "499"),
    ],
)
def test_bad_settings_are_refused_at_the_start(empty_app, table, message):
    with pytest.raises(SettingsError, match=message):
        empty_app.relay(ship={"url": "http://127.0.0.1/", "method": "PUT", "revision": {}, **table})
