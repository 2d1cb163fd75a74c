"""`outbox drill`, against providers that keep their promises and ones that don't."""

import json
import time

import pytest

from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response

pytestmark = only_sqlite


def drill(app, *options, expect, **ship):
    app.configure(ship=ship)
    report = json.loads(app.cli("drill", "ship", "--yes", "--json", *options, expect=expect).stdout)
    return report, [check["result"] for check in report["checks"]]


def numbering(provider):
    def answer(request):
        if request.method == "GET":
            return None
        provider.apply(request)
        number = max(n for n, key in enumerate(provider.applied, 1) if key == request.key)
        return Response(201, {"id": f"shp_{number}"})

    return answer


def test_nothing_is_sent_without_confirmation(app, provider):
    app.configure(ship={"url": provider.url})
    for typed in ("", "y\n"):
        assert "Not confirmed" in app.cli("drill", "ship", input=typed, expect=1).stderr
    assert provider.requests == []
    assert provider.url in app.cli("drill", "ship", input="ship\n").stderr
    assert (len(provider.writes), app.counts("ship")) == (3, {})


@pytest.mark.parametrize(("dedupes", "result", "code"), [(True, "held", 0), (False, "broken", 3)])
def test_a_repeat_is_judged_by_what_the_provider_made(app, dedupes, result, code):
    with Provider(dedupes=dedupes) as provider:
        provider.script = numbering(provider)
        lookup = {"url": provider.lookup_url, "settle": "30s"}
        report, results = drill(app, expect=code, url=provider.url, dedupes_for="1h", lookup=lookup)
    assert results == ["held"] * 5 + [result]
    assert set(provider.applied) == set(report["ids"])


def test_an_answer_that_only_echoes_the_id_proves_nothing(app, provider):
    assert drill(app, expect=3, url=provider.url, dedupes_for="1h")[1][-1] == "unproven"
    provider.script = lambda r: r.method == "GET" and Response(200, provider.applied)
    listing = {"url": provider.url, "paging": "none"}
    assert (
        drill(app, expect=3, url=provider.url, dedupes_for="1h", listing=listing)[1][-1] == "broken"
    )


def test_a_lookup_that_lags_past_settle_is_caught(app, provider):
    def lag(request):
        asked = [r.at for r in provider.requests if r.method == "GET" and r.key == request.key]
        if asked and (len(asked) < 3 or time.monotonic() < asked[0] + 0.3):
            return request.method == "GET" and Response(404)
        return None

    provider.script = lag
    lookup = {"url": provider.lookup_url, "settle": "10ms"}
    report, results = drill(app, expect=3, url=provider.url, lookup=lookup)
    assert results == ["held", "held", "held", "broken", "broken", "not declared"]
    assert report["visibility_lag"] >= 0.3


def test_a_catch_all_lookup_and_a_refused_payload_are_reported(app, provider):
    provider.script = lambda r: (
        Response(200, {"ok": True}) if b"drill" not in r.body else Response(422)
    )
    ship = {"url": provider.url, "lookup": {"url": provider.lookup_url}}
    assert drill(app, expect=3, **ship)[1] == ["broken"]
    results = drill(app, "--payload", "{}", "--wait", "0s", expect=3, **ship)[1]
    assert results[:3] == ["held", "broken", "broken"]
