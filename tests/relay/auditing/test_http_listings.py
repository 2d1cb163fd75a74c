"""Paged listings, and the ways in which one can seem to end."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.relay.auditing.support import FINDINGS, found, rows, run
from tests.support.marks import only_sqlite
from tests.support.provider import Provider, Response

pytestmark = only_sqlite
STYLES = {
    "link": {},
    "next": {"paging": "next", "next": "more.url"},
    "cursor": {"paging": "cursor", "next": "more.token", "param": "offset"},
    "after": {"paging": "after", "param": "after"},
    "page": {"paging": "page", "param": "page"},
    "offset": {"paging": "offset", "param": "offset"},
}


def paged(records, links=False, **envelope):
    def answer(request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        start = int(query.get("offset", 2 * int(query["page"])))
        if "after" in query:
            start = [record["id"] for record in records].index(query["after"]) + 1
        token = start + 2 if start + 2 < len(records) else None
        url = token and f"/things?page=0&offset={token}"
        link = {"Link": f'</x?a=1,2>; rel="prev", <{url}>; rel="next"'} if url and links else {}
        body = {"data": records[start : start + 2], "more": {"url": url, "token": token}}
        return Response(200, body | envelope, link)

    return answer


def ship(provider, **listing):
    url = provider.url + "?page=0&from={since}"
    listing = {"url": url, "items": "data"} | listing
    return {"url": provider.url, "headers": {"Authorization": "Bearer abcdefg"}, "listing": listing}


@pytest.mark.parametrize("style", STYLES)
def test_every_page_is_read(app, ids, provider, style):
    pages = paged(rows(ids), links=style == "link")
    provider.script = lambda r: Response(429) if len(provider.requests) == 2 else pages(r)
    report = run(app, ship=ship(provider, **STYLES[style]), since="2020-01-01 00:10")
    assert (found(report), report.complete) == (FINDINGS, True)
    assert "from=2020-01-01T00%3A00%3A00Z" in provider.requests[0].path
    assert {r.headers["Authorization"] for r in provider.requests} == {"Bearer abcdefg"}


@pytest.mark.parametrize(
    ("listing", "envelope", "reason"),
    [
        ({}, {}, "no `paging`"),
        ({"paging": "none"}, {"has_more": True}, "'has_more' set"),
        ({"paging": "link"}, {"meta": {"total": 6}}, "2 of 6"),
        ({"paging": "next", "next": "typo"}, {}, "misspelt"),
        ({"paging": "offset", "param": "typo"}, {}, "repeats the one before"),
        ({"paging": "next", "next": "to"}, {"to": "?page=1"}, "earlier one"),
        ({"items": "typo"}, {}, "no list"),
        ({}, {"errors": ["shard down"]}, "'errors' set"),
    ],
)
def test_a_false_end_proves_no_absence(app, ids, provider, listing, envelope, reason):
    provider.script = paged(rows(ids), **envelope)
    report = run(app, ship=ship(provider, **listing))
    assert reason in report.partial
    assert report.counts["missing"] == 0 < report.unverified


def test_a_failing_page_or_another_host_ends_the_listing(app, ids, provider):
    pages = paged(rows(ids), links=True)
    provider.script = lambda r: Response(403) if "offset=4" in r.path else pages(r)
    report = run(app, ship=ship(provider), complete=True)
    assert found(report) == [("applied_twice", "twice"), ("unrecorded", "lost")]
    assert "page 3, it answered HTTP 403" in report.partial

    with Provider() as other:
        provider.script = paged(rows(ids), to=other.url)
        assert "another host" in run(app, ship=ship(provider, paging="next", next="to")).partial
    assert other.requests == []
