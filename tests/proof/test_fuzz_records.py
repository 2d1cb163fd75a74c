"""A provider's exports and listings read back, or are refused with our own error."""

import asyncio
import csv
import json
from contextlib import suppress
from urllib.parse import urlsplit

from hypothesis import given
from hypothesis import strategies as st

from outbox.audit.listings import canonical_id
from outbox.model.keys import effect_id
from relay.auditing import Export, PartialListing, UnreadableRecords
from relay.destinations.http import curl
from relay.destinations.http.listing import HttpListingSettings, Pager
from tests.support.fuzzing import thorough, words

IDS = [effect_id("test", "ship", str(n)) for n in range(4)]
notes = st.text(",;|\t\"'\n\r #{}[a1é", max_size=6)
tables = st.lists(st.tuples(st.sampled_from(IDS), notes, notes), min_size=1, max_size=4)


def ids_in(file, **fields):
    return [record.id and canonical_id(record.id) for record in Export(file, **fields)]


@thorough
@given(
    rows=tables,
    columns=st.permutations(["ref", "note", "more"]),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    id_field=st.sampled_from([None, "ref"]),
)
def test_a_csv_export_reads_back(tmp_path, rows, columns, delimiter, quoting, id_field):
    with (file := tmp_path / "export").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, columns, delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows({"ref": ref, "note": note, "more": more} for ref, note, more in rows)
    assert ids_in(file, id_field=id_field) == [ref for ref, *_ in rows]


NAMES = ["data", "next", "id", "ref", "total", "meta", "has_more", "status", "a.b", ""]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.sampled_from(IDS),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3)
    ),
    max_leaves=6,
)


@thorough
@given(rows=st.lists(st.tuples(st.sampled_from(IDS), json_values), min_size=1, max_size=3))
def test_a_json_export_reads_back_unless_a_record_looks_failed(tmp_path, rows):
    lines = [json.dumps({"our": {"ref": ref}, "their": other}) for ref, other in rows]
    (file := tmp_path / "export").write_text("\n".join(lines))
    try:
        assert ids_in(file, id_field="our.ref") == [ref for ref, _ in rows]
    except UnreadableRecords as error:
        assert "status is" in str(error)


EXPORTS = [
    "id,ref,note\n" + "".join(f's{n},{id},"a, b"\n' for n, id in enumerate(IDS)),
    "".join(json.dumps({"id": n, "meta": {"ref": id}}) + "\n" for n, id in enumerate(IDS)),
]


@thorough
@given(
    whole=st.sampled_from(EXPORTS).map(str.encode),
    at=st.integers(0, 280),
    cut=st.integers(0, 9),
    put=st.binary(max_size=3) | notes.map(str.encode) | st.sampled_from([b"9" * 5000, b"[" * 5000]),
)
def test_a_damaged_export_is_refused_or_loses_only_the_damaged_lines(tmp_path, whole, at, cut, put):
    (file := tmp_path / "export").write_bytes(damaged := whole[:at] + put + whole[at + cut :])
    intact = b"".join(set(whole.splitlines()) & set(damaged.splitlines())).decode()
    with suppress(UnreadableRecords):
        found = ids_in(file)
        assert all(found.count(id) == 1 for id in IDS if id in intact)


PAGING = [
    {},
    {"paging": "next", "next": "next"},
    {"paging": "cursor", "next": "next", "param": "p"},
    *({"paging": style, "param": "p"} for style in ("after", "page", "offset")),
]
places = words | st.sampled_from(
    ["?p=2", "/b", "//localhost/b", "https://127.0.0.1/b", "/a b", "/é"]
)
items = st.lists(
    st.fixed_dictionaries({"ref": st.sampled_from(IDS), "id": json_values}) | json_values,
    max_size=2,
)
pages = st.fixed_dictionaries(
    {"data": items}, optional={"next": places | json_values, "total": json_values}
)


@thorough
@given(st.sampled_from(PAGING), st.lists(st.tuples(pages | json_values, places), max_size=3))
def test_any_listing_ends_on_its_own_host_or_is_called_partial(paging, answers):
    replies = (
        curl.Response(
            200,
            json.dumps(body).encode(),
            True,
            True,
            headers={"link": link and f"<{link}>; rel=next"},
        )
        for body, link in answers
    )

    asked = []

    class Client:
        async def request(self, url, headers):
            asked.append(url)
            assert urlsplit(url)[:2] == ("http", "127.0.0.1")
            assert url.isascii() and url.isprintable()  # else pycurl raises
            return next(replies, curl.Response(404, b"", True, True))

    async def read():
        listing = HttpListingSettings(url="http://127.0.0.1/a?p=1", items="data", **paging)
        return [r async for page in Pager(listing, Client(), []).records(None) for r in page]

    with suppress(PartialListing, UnreadableRecords):
        assert len(asyncio.run(read())) == sum(
            len(body["data"]) for body, _ in answers[: len(asked)]
        )
