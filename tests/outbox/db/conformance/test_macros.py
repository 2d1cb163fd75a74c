"""The macros that any statement may use mean the same on every database."""

import time

import pytest

from outbox.db.sql import read_clock

TEXTS = ["plain", "", 'a "quote", a \\ and a {brace}', "50% :name", "żółw 🐢", "12", None]


def test_the_clock_counts_microseconds_since_1970(database, query):
    before = time.time()
    [(now,)] = query("SELECT {now}")
    later = database.run(read_clock())
    assert isinstance(now, int)
    assert before - 0.01 <= now / 1e6 <= later <= time.time() + 0.01


@pytest.mark.parametrize(
    ("column", "values"), [("text", TEXTS), ("bigint", [0, -(2**62), 2**63 - 1]), ("text", [])]
)
def test_a_given_table_of_one_column_keeps_its_values(query, column, values):
    rows = query("SELECT v FROM {given}", {"given": values}, given=f"v {column}")
    assert rows == [(value,) for value in values]


def test_a_given_table_of_several_columns_keeps_its_values(query):
    rows = [(2**62 + n, text, n % 2 == 0) for n, text in enumerate(TEXTS)]
    columns = "n bigint, note text, flag boolean"
    assert query("SELECT n, note, flag FROM {given}", {"given": rows}, given=columns) == rows


def test_position_counts_from_one(query):
    found = query("SELECT {position: 'a:b'; ':'}, {position: 'a:b'; 'c'}")
    assert found == [(2, 0)]


@pytest.mark.parametrize(("join", "missing"), [("probe", []), ("left_probe", [("b", None)])])
def test_probes_are_joins(query, join, missing):
    query("INSERT INTO {relays} VALUES ('a', 7, 0, ''), ('c', 8, 0, '')")
    text = f"""SELECT wanted.name, r.started_at FROM {{wanted}}
        {{{join}: {{relays}} r; r.name = wanted.name}} ORDER BY 1"""
    assert query(text, {"wanted": ["a", "b"]}, wanted="name text") == [("a", 7), *missing]


def test_a_parameter_may_be_used_twice(query):
    assert query("SELECT :a + :b, :a + 1", {"a": 1, "b": 4}) == [(5, 2)]
