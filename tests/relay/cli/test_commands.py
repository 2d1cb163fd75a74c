"""The commands that an operator uses on effects."""

import pytest

from tests.outbox.operations.support import stage
from tests.support import manual
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response


def answer_by_key(request):
    if request.method == "GET":
        return None
    return {"bad": Response(422), "broken": Response(500)}.get(request.json["key"])


@pytest.fixture
def provider():
    with Provider(answer_by_key) as provider:
        yield provider


def as_json(cli, *arguments, expect=0):
    return cli(*arguments, "--json", expect=expect).json


def test_from_enqueue_to_resolving(app, cli, provider):
    app.configure(ship={"url": provider.url})
    assert cli("status").out.splitlines()[1].split()[:2] == ["ship", "0"]
    for key in ("fine", "bad", "broken"):
        app.enqueue("ship", key)
    assert "no live relay" in cli("status", expect=3).out

    app.cli("relay", "--drain")
    counts = as_json(cli, "status", expect=3)["destinations"]["ship"]
    assert {s: n for s, n in counts.items() if n} == {"succeeded": 1, "failed": 1, "unknown": 1}
    assert [e["key"] for e in as_json(cli, "list")] == ["broken", "bad", "fine"]
    assert [e["error"] for e in as_json(cli, "list", "ship", "--state", "failed")] == ["HTTP 422"]
    assert "may have been applied" in cli("show", "ship", "broken").out
    assert "no lookup" in cli("reconcile", expect=3).out

    assert "only a failed one" in cli("retry", "ship", "broken", "--reason", "x", expect=1).err
    cli("resolve", "ship", "broken", "--applied", "--result", '{"n": 1}', "--reason", "seen")
    cli("cancel", "ship", "bad", "--reason", "wrong address")
    shown = as_json(cli, "show", "ship", "broken")
    assert (shown["state"], shown["result"]) == ("succeeded", {"n": 1})
    assert [event["kind"] for event in shown["history"]] == ["unknown", "resolved_applied"]
    cli("status")


def test_reconcile_settles_what_it_can_and_a_dry_run_changes_nothing(app, cli, provider):
    def lose_the_answer(request):
        if request.method != "GET" and request.attempt == 1:
            if request.json["key"] == "landed":
                provider.apply(request)
            return Response(502)
        return Response(503) if request.method == "GET" and not lookups_work else None

    provider.script, lookups_work = lose_the_answer, False
    app.configure(
        ship={"url": provider.url, "lookup": {"url": provider.lookup_url, "settle": "0s"}}
    )
    app.enqueue("ship", "landed")
    app.enqueue("ship", "dropped")
    app.cli("relay", "--drain")
    assert as_json(cli, "reconcile", expect=3)["destinations"]["ship"]["cant_tell"] == 2

    lookups_work = True
    dry = as_json(cli, "reconcile", "ship", "--dry-run", expect=3)["destinations"]["ship"]
    assert (dry["applied"], dry["absent"], app.counts("ship")) == (1, 1, {"unknown": 2})
    cli("reconcile")
    assert app.counts("ship") == {"succeeded": 1, "pending": 1}
    app.cli("relay", "--drain")
    assert sorted(request.json["key"] for request in provider.ledger) == ["dropped", "landed"]


@only_sqlite
def test_keys_stay_text_in_the_terminal(app, cli, provider):
    app.configure(ship={"url": provider.url})
    key = "[bold]\x1b[2J\n'; DROP TABLE--"
    app.enqueue("ship", key)
    for output in (cli("list").out, cli("show", "ship", key).out):
        assert "[bold]\\x1b[2J\\n'; DROP TABLE--" in output
        assert "\x1b" not in output
    assert as_json(cli, "list")[0]["key"] == key


@only_sqlite
@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("show ship nope", 1, "no effect with the key 'nope'"),
        ("reconcile shp", 1, "Did you mean 'ship'?"),
        ("relay --only shp", 1, "Did you mean 'ship'?"),
        ("resolve ship a --reason x", 2, "exactly one of"),
        ("resolve ship a --applied --result nope --reason x", 2, "not JSON"),
    ],
)
def test_mistakes_get_a_message_and_an_exit_code(app, cli, provider, arguments, code, message):
    app.configure(ship={"url": provider.url})
    assert message in cli(arguments, expect=code).err


@only_sqlite
def test_the_examples_in_the_manual(app, cli):
    stage(app, "failed", "order:3", destination="shipping", error="address not found")
    stage(app, "unknown", "order:5", destination="shipping")
    manual.run("operations", app.folder)
    assert app.counts("shipping") == {"pending": 1, "succeeded": 1}
    assert app.box.get("shipping", "order:5").result == {"tracking": "1Z999"}
