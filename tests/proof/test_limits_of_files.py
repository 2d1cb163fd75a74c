"""The limits of exports and settings: input at one works, and past it is refused cheaply."""

from contextlib import closing
from itertools import chain, repeat

import pytest

from outbox import Outbox, OutboxError, Settings
from outbox.model.keys import effect_id
from relay import Relay
from relay.auditing import Export
from tests.support.budgets import (
    HUGE,
    KIB,
    MIB,
    at_the_limit,
    budget,
    in_subprocess,
    refused,
)
from tests.support.marks import only_sqlite

ID = effect_id("test", "ship", "k")


def export(folder, head, body, times=1):
    with (file := folder / "export").open("w") as stream:
        stream.writelines(chain([head], repeat(body, times)))
    return Export(file)


@pytest.mark.parametrize("form", ["{ID},{note}\n", '{{"ref": "{ID}", "note": "{note}"}}\n'])
@in_subprocess
def test_a_line_of_an_export(tmp_path, form):
    def line(size):
        return form.format(ID=ID, note="x" * (size - len(form.format(ID=ID, note=""))))

    for size, times, megabytes in ((16 * MIB - 1, 1, 400), (256 * KIB, 300, 60)):
        records = export(tmp_path, "", line(size), times)
        with budget(megabytes=megabytes, seconds=10):
            assert [record.id for record in records] == [ID] * times
    records = export(tmp_path, "", line(HUGE))
    with refused("Line 1 has over 16,777,216 characters. Put one record on a line"):
        list(records)


@pytest.mark.parametrize(
    ("head", "body", "refusal"),
    [
        ('ref,note\n{ID},"', "x" * 63 + "\n", "from line 2 is not valid CSV.* Check its quotes"),
        ("ref,note\n{ID},x\n{ID}", "," * 8, "Line 3 has over 20,000 columns. Put one record"),
        ('{{"ref": "{ID}", "a": ', "[", "Line 1 is not one JSON object.* Correct it"),
    ],
    ids=["open quote", "columns", "nesting"],
)
@in_subprocess
def test_a_row_of_an_export_that_does_not_end(tmp_path, head, body, refusal):
    records = export(tmp_path, head.format(ID=ID), body * KIB, KIB)
    with refused(refusal):
        list(records)


DATABASE = 'database = "sqlite:///app.db"\n'
SHIP = '[destinations.ship]\ntype = "http"\nurl = "http://127.0.0.1:1"\n'


@in_subprocess
def test_a_settings_file(tmp_path):
    file = tmp_path / "outbox.toml"
    tables = "".join(SHIP.replace("ship", f"d{n}") for n in range(10_000))
    file.write_text((DATABASE + tables).ljust(4 * MIB))
    with at_the_limit():
        assert len(Settings.load(file).destinations) == 10_000
    for size in (4 * MIB + 1, 2**36):
        with file.open("a") as stream:
            stream.truncate(size)
        with refused("over 4,194,304 bytes. Is it the right file"):
            Settings.load(file)


@pytest.mark.parametrize(
    "line",
    ["headers = " + "[" * 5000, "headers" + ".a" * 2000 + " = 1", "timeout = " + "9" * 5000],
    ids=["lists", "tables", "digits"],
)
@in_subprocess
def test_a_setting_that_does_not_end(tmp_path, line):
    (file := tmp_path / "outbox.toml").write_text(DATABASE + SHIP + line)
    with refused("not valid TOML|destinations.ship nests tables too deeply"):
        Relay(Settings.load(file))


KAFKA = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t"}
NUMBERS = {
    "concurrency": (10_000, lambda n: {"url": "http://127.0.0.1:1", "concurrency": n}),
    "max_response_bytes": (2**19, lambda n: {"url": "http://127.0.0.1:1", "max_response_bytes": n}),
    "batch": (10_000, lambda n: {"call": print, "lookup": {"call": print, "batch": n}}),
    "batch_bytes": (2**24, lambda n: KAFKA | {"batch_bytes": n}),
}


@only_sqlite
@pytest.mark.parametrize("name", NUMBERS)
@in_subprocess
async def test_a_number_in_the_settings(app, name):
    limit, table = NUMBERS[name]
    with at_the_limit():
        await app.drain(ship=table(limit))
    for number in (limit + 1, 2**62):
        with refused(f"{name}: .* <= {limit}"):
            await app.drain(ship=table(number))


def test_a_schemas_name(empty_app):
    with closing(Outbox(empty_app.engine, schema="s" * 40)) as box:
        box.migrate()
        with empty_app.engine.begin() as tx:
            assert box.enqueue(tx, "ship", 1, key="k").created
    with pytest.raises(OutboxError, match="40"):
        Outbox(empty_app.engine, schema="s" * 41)
