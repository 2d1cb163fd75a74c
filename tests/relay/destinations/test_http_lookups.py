"""A false "found" is a silent loss, and a false "absent" a duplicate."""

import pytest

from outbox import ABSENT, Found
from relay.destinations import build_destinations
from tests.support.provider import HANG_UP, Provider, Raw, Response
from tests.support.waiting import eventually

HTML = {"Content-Type": "text/html"}
LOOKUPS = {
    "record": ({}, lambda hits: Response(200, hits[0]) if hits else Response(404)),
    "search": ({}, lambda hits: Response(200, hits)),
    "envelope": ({"items": "hits.all"}, lambda hits: Response(200, {"hits": {"all": hits}})),
}


@pytest.mark.parametrize("kind", LOOKUPS)
async def test_a_lookup_confirms_what_landed_and_frees_what_did_not(app, provider, kind):
    settings, answer = LOOKUPS[kind]

    def script(request):
        if request.method == "GET":
            return answer([{"ref": key} for key in provider.applied if key == request.key])
        if request.attempt > 1:
            return None
        if request.json["n"] % 2:
            provider.apply(request)
        return HANG_UP

    provider.script = script
    ids = [str(receipt.id) for receipt in app.enqueue_many("ship", 6)]
    lookup = {"url": provider.lookup_url, "settle": "200ms", **settings}
    async with app.relay(ship={"url": provider.url, "lookup": lookup, "breaker_after": 100}):
        await eventually(lambda: app.counts("ship") == {"succeeded": 6})

    assert sorted(provider.applied) == sorted(ids)
    assert app.box.get("ship", "1").result == {"status": 200, "body": {"ref": ids[1]}}


@pytest.fixture
def ask(app, provider):
    """The lookup's answer about one effect, given the provider's for it and for any other."""
    effect_id = str(app.enqueue("ship", "order:1").id)

    async def ask(own, other=None, by="id", **lookup):
        def script(request):
            answer = own if request.key in (effect_id, "order%3A1") else other or Response(404)
            return answer(request.key) if callable(answer) else answer

        provider.script = script
        table = {"url": provider.url, "lookup": {"url": f"{provider.url}/{{{by}}}", **lookup}}
        destination = build_destinations(app.settings(ship=table))["ship"]
        [answer] = await destination.lookup.ask([app.box.get("ship", "order:1")])
        await destination.close()
        return answer

    return ask


async def test_a_record_is_found_whatever_it_holds(ask):
    for body in ({"state": "sent"}, {"items": [], "error": None}, "ok", True):
        assert await ask(Response(200, body)) == Found({"status": 200, "body": body})
    assert await ask(Response(200)) == Found({"status": 200, "body": None})
    assert await ask(Response(404)) is ABSENT


async def test_a_url_that_answers_200_for_anything_confirms_nothing(ask):
    for answer in (
        Response(200),
        Response(200, {"status": "ok"}),
        Response(200, {"object": "list", "id": "search-1", "shipments": []}),
        Response(200, b"<results/>"),
        Response(200, [{"id": "the only record, since the filter is ignored"}]),
        lambda key: Response(200, {"id": key, "found": False}),
        lambda key: Response(200, {"query": key, "result": {"rows": []}}),
    ):
        assert "also finds a made-up id" in (await ask(answer, answer)).reason
    assert "HTTP 503" in (await ask(Response(200), Response(503))).reason


async def test_errors_and_half_answers_tell_nothing(ask):
    for answer, reason in (
        *[(Response(s), f"HTTP {s}") for s in (202, 204, 302, 401, 410, 429, 500)],
        (HANG_UP, "Empty reply"),
        (lambda key: Response(200, f"<a href=/login?next={key}>".encode(), HTML), "web page"),
        (lambda key: Response(200, {"q": key, "pad": "x" * 2**21}), "cut off"),
        (Raw([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[]"]), "cut off"),
        (Response(200, {"ok": False, "error": "rate limited"}), "'error' set"),
        (Response(200, b"null"), "200 with None"),
        (Response(200, {}), "200 with {}"),
        (Response(200, [{"id": 1}, {"id": 2}]), "ignore the filter"),
    ):
        assert reason in (await ask(answer)).reason


async def test_only_a_complete_empty_list_is_absent(ask):
    assert await ask(Response(200, {"data": [], "has_more": False}), items="data") is ABSENT
    for answer, reason in (
        (Response(404), "HTTP 404"),
        (Response(200, {"results": []}), "no list at 'data'"),
        (Response(200, {"data": None}), "no list at 'data'"),
        (Response(200, {"data": [], "has_more": True}), "'has_more' set"),
        (Response(200, {"data": [], "errors": ["index offline"]}), "'errors' set"),
    ):
        assert reason in (await ask(answer, items="data")).reason


async def test_a_search_finds_the_record_that_names_the_effect(ask):
    near, exact = {"ref": "order:10"}, {"meta": {"ref": "order:1"}}
    assert "names this effect" in (await ask(Response(200, [near]), by="key")).reason
    assert (await ask(Response(200, [near, exact]), by="key")).result["body"] == exact
    marked = await ask(lambda key: Response(200, [near, {"n": 7, "text": f"<!-- {key} -->"}]))
    assert marked.result["body"]["n"] == 7
    assert (await ask(Response(200, [{"n": 7}]), Response(200, []))).result["body"] == {"n": 7}


async def test_the_destinations_headers_go_to_its_own_origin_only(app, provider):
    app.enqueue("ship", "a")
    with Provider() as other:
        for asked in (provider, other):
            lookup = {"url": asked.lookup_url, "headers": {"X-Own": "1"}}
            table = {"url": provider.url, "headers": {"Authorization": "x"}, "lookup": lookup}
            destination = build_destinations(app.settings(ship=table))["ship"]
            await destination.lookup.ask([app.box.get("ship", "a")])
            await destination.close()

    names = ("Authorization", "X-Own", "Cache-Control")
    seen = [[asked.requests[0].headers[name] for name in names] for asked in (provider, other)]
    assert seen == [["x", "1", "no-cache"], [None, "1", "no-cache"]]
