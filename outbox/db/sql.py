"""Statements for both databases, and programs made of them.

A program is a generator that yields statements and is sent their rows. It never waits itself,
so one program serves sync and async connections of every driver.
"""

import re
from collections.abc import Awaitable, Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec

from outbox.common.redaction import brief, describe_error
from outbox.db.probes import expand_probes
from outbox.errors import DatabaseUnavailable, SettingsError

T = TypeVar("T")
Rows: TypeAlias = Sequence[Any]
Step: TypeAlias = tuple["Sql", dict[str, Any]]
Program: TypeAlias = Generator[Step, Rows, T]
Driver: TypeAlias = Literal["sqlite", "psycopg", "psycopg2", "asyncpg"]

_SCHEMA = re.compile(r"[a-z_][a-z0-9_]{0,39}")
_MACRO = re.compile(r"\{(\w+)\}")
_RETURNS_ROWS = re.compile(r"\A\s*(SELECT|WITH)\b|\bRETURNING\b")
_PARAMETER = re.compile(r"(?<![:\w]):(\w+)(?=( AS \w+\[\])?)")
# Times are stored as microseconds since the epoch, read from the database's clock.
_POSTGRESQL_NOW = "CAST(date_part('epoch', clock_timestamp()) * 1000000 AS bigint)"
_SQLITE_NOW = "(CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS integer) * 1000)"


class StatementRefused(DatabaseUnavailable):
    """The database is up, but a statement's data is not acceptable. Repeating it won't help."""


def micros(seconds: float) -> int:
    return round(seconds * 1e6)


def check_schema(name: object) -> None:
    if not isinstance(name, str) or not _SCHEMA.fullmatch(name):
        raise SettingsError(f"{brief(name)} is not a valid schema. Use up to 40 of a-z, 0-9 and _.")


@dataclass(frozen=True)
class Layout:
    """Where the tables are: in a PostgreSQL schema, or behind that prefix on SQLite."""

    postgresql: bool
    schema: str

    def __post_init__(self) -> None:
        check_schema(self.schema)

    def table(self, name: str) -> str:
        return f'"{self.schema}".{name}' if self.postgresql else f"{self.schema}_{name}"


class Sql:
    """One statement, shared or written per database.

    `:name` is a parameter, `{now}` the clock, `{schema}` our schema's name, and any other
    `{name}` one of our tables. A keyword such as `given="seq bigint, note text"` declares a table
    `{given}` that is filled from the parameter of that name: a list of tuples, or of plain values
    for one column.
    """

    def __init__(self, shared: str = "", *, postgresql: str = "", sqlite: str = "", **given: str):
        self._texts = {True: postgresql or shared, False: sqlite or shared}
        self.given = given
        # Known ahead on PostgreSQL, since a pipelined connection can't tell in time.
        self.returns_rows = bool(_RETURNS_ROWS.search(self._texts[True]))
        self._rendered: dict[tuple[str, Driver], tuple[str, list[str]]] = {}

    def __call__(self, **parameters: Any) -> Step:
        for name in self.given:
            try:
                parameters[name] = msgspec.json.encode(parameters[name]).decode()
            except (ValueError, OverflowError, TypeError) as error:
                raise StatementRefused(
                    f"A value can't be stored: {describe_error(error)}. Correct it."
                ) from None
        return self, parameters

    def bind(self, layout: Layout, driver: Driver, parameters: dict[str, Any]) -> tuple[str, Any]:
        """The text and the parameters in the form that the driver takes."""
        rendered = self._rendered.get((layout.schema, driver))
        if rendered is None:
            rendered = self._rendered[layout.schema, driver] = self._render(layout, driver)
        text, names = rendered
        return text, tuple(parameters[n] for n in names) if driver == "asyncpg" else parameters

    def _render(self, layout: Layout, driver: Driver) -> tuple[str, list[str]]:
        names: list[str] = []

        def macro(match: re.Match[str]) -> str:
            name = match[1]
            if name == "now":
                return _POSTGRESQL_NOW if layout.postgresql else _SQLITE_NOW
            if name == "schema":
                return layout.schema
            if name in self.given:
                return _given_table(name, self.given[name], layout.postgresql)
            return layout.table(name)

        def placeholder(match: re.Match[str]) -> str:
            name, is_array = match.groups()
            if driver != "asyncpg":
                return f"%({name}){'b' if is_array and driver == 'psycopg' else 's'}"
            if name not in names:
                names.append(name)
            return f"${names.index(name) + 1}"

        text = _MACRO.sub(macro, expand_probes(self._texts[layout.postgresql], layout.postgresql))
        return (text if driver == "sqlite" else _PARAMETER.sub(placeholder, text)), names


def _given_table(name: str, declaration: str, postgresql: bool) -> str:
    columns = [column.split() for column in declaration.split(",")]
    if not postgresql:
        values = [f"json_extract(value, '$[{n}]')" for n in range(len(columns))]
        values, source = values if len(columns) > 1 else ["value"], f"json_each(:{name})"
    elif len(columns) > 1:
        values = [f"CAST(value ->> {n} AS {kind})" for n, (_, kind) in enumerate(columns)]
        source = f"jsonb_array_elements(CAST(:{name} AS jsonb))"
    else:
        values = [f"CAST(value AS {columns[0][1]})"]
        source = f"json_array_elements_text(CAST(:{name} AS json))"
    selected = ", ".join(f"{v} AS {c}" for v, (c, _) in zip(values, columns, strict=True))
    return f"(SELECT {selected} FROM {source}) AS {name}"


# Our own connections autocommit. A program that yields one of these is committed when it returns.
BEGIN = Sql(postgresql="BEGIN ISOLATION LEVEL READ COMMITTED", sqlite="BEGIN IMMEDIATE")
BEGIN_READ = Sql(postgresql="BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", sqlite="BEGIN")
COMMIT = Sql("COMMIT")
_LIMIT_IDLING = Sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
_SERIALIZATION_FAILURE = "40001"
NOW = Sql("SELECT {now}")
# Questions that clock_watch.py answers. Where nothing watches the clock, they run as written.
HAS_STEPPED = Sql("SELECT false")
STEADY_TIME = Sql("SELECT {now}")
# What forward steps of the clock have added to the age of a time that was stored as <stamp>.
SKIPPED_SINCE = """(SELECT CAST(coalesce(sum(size), 0) AS bigint) FROM {clock_steps} skipped
    WHERE size > 0 AND skipped.at >= <stamp>)"""
# A claim that a power cut can erase would let a call be made twice.
DURABLY = """CASE current_setting('synchronous_commit') WHEN 'off'
    THEN set_config('synchronous_commit', 'on', true) END"""


def sqlstate(error: BaseException) -> str:
    """PostgreSQL's code for an error of psycopg or psycopg2, or "" for any other."""
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""


def committed(program: Program[T]) -> Program[T]:
    """Add the COMMIT if the program leaves a transaction open."""
    began = False
    try:
        step = next(program)
        while True:
            began = step[0] in (BEGIN, BEGIN_READ) or (began and step[0] is not COMMIT)
            try:
                rows = yield step
            except Exception as error:
                if began or step[0] is COMMIT or sqlstate(error) != _SERIALIZATION_FAILURE:
                    raise
                # A lone statement runs at the default isolation level, which we can't set on
                # a pooled or borrowed connection. It was rolled back, so it is safe to repeat.
                yield BEGIN()
                yield _LIMIT_IDLING()
                rows = yield step
                yield COMMIT()
            step = program.send(rows)
    except StopIteration as done:
        result: T = done.value
    if began:
        yield COMMIT()
    return result


def read_clock() -> Program[float]:
    [(now,)] = yield NOW()
    return float(now / 1e6)


def has_stepped(now: int) -> Program[bool]:
    """Whether the time that the last statement read shows a step of the database's clock.

    If so, decide nothing by it: end the transaction, use `steady_time`, and read again.
    """
    [(stepped,)] = yield HAS_STEPPED(now=now)
    return bool(stepped)


def steady_time() -> Program[float]:
    """The time, once stored times have been moved along with any step. Not in a transaction."""
    [(now,)] = yield STEADY_TIME()
    return float(now / 1e6)


def run(program: Program[T], execute: Callable[[Sql, dict[str, Any]], Rows]) -> T:
    """A statement's error is raised inside the program, which may undo what it has written."""
    try:
        step = next(program)
        while True:
            try:
                rows = execute(*step)
            except BaseException as error:
                step = program.throw(error)
            else:
                step = program.send(rows)
    except StopIteration as done:
        result: T = done.value
        return result


async def run_async(
    program: Program[T], execute: Callable[[Sql, dict[str, Any]], Awaitable[Rows]]
) -> T:
    try:
        step = next(program)
        while True:
            try:
                rows = await execute(*step)
            except GeneratorExit:
                raise
            except BaseException as error:
                step = program.throw(error)
            else:
                step = program.send(rows)
    except StopIteration as done:
        result: T = done.value
        return result
