"""Exports as people save them."""

import json
import os

import pytest

from outbox.audit.listings import canonical_id
from outbox.model.keys import effect_id
from relay.auditing import Export, UnreadableRecords
from tests.relay.auditing.support import FINDINGS, found, rows, run
from tests.support.marks import only_sqlite

A, B = effect_id("test", "ship", "a"), effect_id("test", "ship", "b")
CLEAN = f'id,reference,name\ns1,{A},Zoë\ns2,{B},"Smith, J"\ns3,,Other\n'
LINES = "".join(
    json.dumps(record) + "\n"
    for record in ({"id": "s1", "meta": {"ref": A}}, {"id": "s2", "meta": {"ref": B}}, {"id": "s3"})
)
SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Shipments, January\nExported,2027-01-02,by ops\n,,\n" + CLEAN,
    "upper case": CLEAN.replace(A, A.upper()).replace("id,reference", "ID,Reference"),
    "braces and no dashes": CLEAN.replace(A, "{" + A + "}").replace(B, B.replace("-", "")),
    "spaces": CLEAN.replace(f",{A},", f" , {A} , "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "footer": CLEAN + "Total,3,\n",
    "header again": CLEAN.replace("s2,", "\ufeffid,reference,name\ns2,"),
    "line break in a cell": CLEAN.replace("Smith, J", "Smith\nJ"),
    "null": CLEAN.replace("s3,,", "s3,NULL,"),
    "windows-1252": CLEAN.encode("cp1252"),
    "json lines": LINES,
    "json lines with a comment and NaN": "# January\n" + LINES.replace('"s3"', '"s3", "n": NaN'),
    "json lines, saved on Windows": "\ufeff" + LINES.upper().replace("\n", "\r\n\r\n"),
}
REFUSED = {
    "empty": ("\n", "empty"),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8"),
    "array": (json.dumps([{"id": A}], indent=1), "one JSON document"),
    "cut json": (LINES[:-5], "Line 3 is not one JSON object"),
    "open quote": (CLEAN.replace('J"', "J"), "line 3 is not valid CSV"),
    "shifted": (CLEAN.replace("s2,", "s,2,"), "Line 3 has 4 cells"),
    "two id columns": (CLEAN.replace("Zoë", B), "Several fields.*reference, name"),
    "no ids": ("order;total\n1;2\n", "No field.*order, total"),
}


def read(folder, content, **fields):
    file = folder / "export"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(canonical_id(r.id) if r.id else r.key, r.ref.lower()) for r in Export(file, **fields)]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(tmp_path, form, named):
    name = "meta.ref" if "json" in form else "reference"
    records = read(tmp_path, SAME[form], id_field=name if named else None)
    assert records == [(A, "s1"), (B, "s2"), (None, "")]


@pytest.mark.parametrize("form", REFUSED)
def test_an_unclear_export_is_refused_with_its_cause(tmp_path, form):
    with pytest.raises(UnreadableRecords, match=REFUSED[form][1]):
        read(tmp_path, REFUSED[form][0])


@only_sqlite
@pytest.mark.parametrize("state", ["unknown", "succeeded"])
def test_the_ledgers_own_list_is_no_evidence(app, ids, state):
    file = app.folder / "asked.csv"
    app.configure()
    header, *lines = app.cli("list", "--state", state, "--csv").stdout.splitlines()
    file.write_text("\n".join([header, *lines]), encoding="utf-8")
    for export in (Export(file), Export(file, where={"state": state})):
        with pytest.raises(UnreadableRecords, match="from `outbox list`"):
            run(app, export, apply=True)
    assert app.state("ship", "lost") == "unknown"

    answered = [f"{header},arrived", *(f"{line},yes" for line in lines)]
    file.write_text("\n".join(answered), encoding="utf-8")
    assert run(app, Export(file, where={"arrived": "yes"})).matched == len(lines) > 0


def test_fields_can_be_named(tmp_path):
    assert read(tmp_path, f"ref,Status\n{A},paid\n{B},Failed\n", where={"status": "PAID"}) == [
        (A, "")
    ]
    assert read(tmp_path, "Order;n\n#1001;7\n", key_field="order", ref_field="n") == [
        ("#1001", "7")
    ]
    assert read(tmp_path, f"note,n\nParcel [{A}],1\n", id_field="note") == [(A, "")]
    assert read(tmp_path, f"{A}\n{B}\n") == [(A, ""), (B, "")]
    for fields in ({"id_field": "typo"}, {"ref_field": "typo"}, {"where": {"typo": "x"}}):
        for content in (CLEAN, LINES):
            with pytest.raises(UnreadableRecords, match="no field 'typo'"):
                read(tmp_path, content, **fields)


@only_sqlite
def test_an_export_speaks_only_for_its_time_and_a_broken_one_settles_nothing(app, ids):
    file = app.folder / "export.jsonl"
    lines = "".join(json.dumps(row) + "\n" for row in [*rows(ids), rows(ids)[0]])
    file.write_text(lines + "{")
    with pytest.raises(UnreadableRecords):
        run(app, file, apply=True)
    assert app.state("ship", "lost") == "unknown"

    file.write_text(lines)
    assert found(run(app, file, complete=True)) == FINDINGS
    os.utime(file, (1e9, 1e9))
    report = run(app, file, complete=True)
    assert (report.counts["missing"], report.too_recent) == (0, 1)


@only_sqlite
def test_a_column_that_is_merely_called_id_hides_no_duplicate(app, ids):
    file = app.folder / "export.csv"
    file.write_text(f"id,reference,parcel\n42,{ids['twice']},p1\n42,{ids['twice']},p2\n")
    assert found(run(app, file)) == [("applied_twice", "twice")]
    assert found(run(app, Export(file, ref_field="id"))) == []
