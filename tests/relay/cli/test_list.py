"""`outbox list` and `outbox show`."""

import csv
import io
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.outbox.operations.support import words
from tests.support.cursors import open_job, page
from tests.support.marks import only_sqlite


def test_filters_on_the_command_line(app, mixed, cli):
    def keys(*arguments):
        return [effect["key"] for effect in cli("list --json", *arguments).json]

    two_days_ago = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    assert keys("--until", "2d") == keys("--until", two_days_ago) == ["a:old"]
    assert keys("--since", "2h", "--state", "Succeeded") == ["b:1", "a:1"]
    assert keys("--error", '"bad" 100%') == ["b:2", "a:2"]
    assert keys("--error", "target") == keys("--error", "_") == keys("--key-prefix", "%") == []
    assert keys("--key-prefix", "A:") == []
    assert keys("--id", app.box.get("ship", "a:3").id_text.upper()) == ["a:3"]
    assert keys("lined") == keys("--destination", "lined") == ["a:8", "a:7"]
    assert "newest 3. Add --all" in cli("list --limit 3").err
    assert cli("list --all").err == ""
    assert "Did you mean 'ship'?" in cli("list shp").err


def test_effects_of_a_run(app, cli):
    with open_job(app) as cursor:
        page(app, cursor, 1)
    with open_job(app) as later:
        page(app, later, 2)
    [effect] = cli("list --json --run", cursor.run_id).json
    assert (effect["key"], effect["run"]) == ("1", cursor.run_id)


@only_sqlite
def test_csv_stays_text_in_a_spreadsheet(app, cli):
    changed = ["=1+1", " @SUM(A1)", "-2", "+49", "007", "1e5", "12:30", "1/2", "MAR1", "TRUE"]
    changed += ["'quoted", "12345678901234567890", "1.50"]
    kept = ["42", "order:42", 'a,"b"', "größe", "e", "march"]
    for key in [*changed, *kept, "\t=x\n"]:
        app.enqueue("ship", key)
    output = cli("list --csv").out
    assert output.startswith("\ufeff")
    rows = list(csv.DictReader(io.StringIO(output[1:])))
    assert [row["key"] for row in rows[::-1]] == [*(f"'{k}" for k in changed), *kept, "\\t=x\\n"]
    assert (rows[0]["state"], rows[0]["in_doubt"], rows[0]["error"]) == ("pending", "false", "")


@only_sqlite
def test_csv_holds_no_formula_where_cells_end_at_semicolons(app, cli):
    app.enqueue("ship", 'a;=1+1;@b;"+c;-d; e')
    [_, row] = csv.reader(io.StringIO(cli("list --csv").out), delimiter=";")
    assert [cell[:2] for cell in row[1:]] == ["'=", "'@", "'\"", "'-", " e"]


@only_sqlite
def test_a_long_table_keeps_every_row(app, cli):
    app.enqueue_many("ship", 2100)
    lines = cli("list --all").out.splitlines()
    assert [line.split()[1] for line in lines[1:]] == [str(n) for n in reversed(range(2100))]


@only_sqlite
def test_show_says_why_and_what_would_move_it(app, mixed, cli):
    for address, said in {
        "ship a:2": "an attempt was rejected. `outbox retry` sends it again",
        "ship a:3": "has no lookup, so check at the provider and run `outbox resolve`",
        "ship b:3": "`outbox resolve --applied` records it",
        "ship a:5": "Attempt 1 is under way",
        "ship a:6": "which the provider would drop as a repeat",
        "lined a:8": "see `outbox show lined a:7`",
        "ship a:9": "is due in ",
    }.items():
        assert said in cli(f"show {address} --json").json["why"]
    timeline = cli("show ship b:5").out.split("\n\n")[1].splitlines()[1:]
    assert [line.split()[2:4] for line in timeline] == [
        ["0", "enqueued"],
        ["1", "not"],
        ["2", "began"],
    ]
    assert cli("show --json --id", app.box.get("mail", "b:1").id_text).json["key"] == "b:1"


@only_sqlite
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("list --since yesterday", "not a time"),
        ("list --json --csv", "not both"),
        ("list a --destination b", "one destination"),
        ("show ship", "DESTINATION and KEY, or --id"),
        ("reconcile --rate fast", "not a rate"),
        ("prune", "Give --older-than"),
        ("prune --older-than 30", "not a duration"),
        ("cancel ship --reason x", "either one KEY, or filters or --all"),
        ("cancel ship a --all --reason x", "either one KEY, or filters or --all"),
        ("cancel ship a --dry-run --reason x", "not with KEY"),
        ("cancel ship --key-prefix= --yes --reason x", "is empty"),
        ("retry ship --all --attempt 1 --reason x", "one KEY"),
        ("resolve ship --all --applied --result 1 --reason x", "one KEY"),
    ],
)
def test_usage_errors(app, cli, command, message):
    assert message in words(cli(command, expect=2).err)


@only_sqlite
def test_a_narrow_locale_and_a_reader_that_leaves_early(app):
    app.configure()
    app.enqueue_many("ship", 3000)
    app.enqueue("ship", "größe")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = app.spawn("list", "--all", **pipes, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"gr\xf6\xdfe" in process.stdout.read(200)
    process.stdout.close()
    assert process.stderr.read() == b""
