"""SQL statements that are written once for every database, and the type of a program.

A program is a generator that yields statements and is sent their rows. `programs.py` runs them.
"""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar

import msgspec

from outbox.common.redaction import brief, describe_error
from outbox.db.dialect import Capability, Dialect
from outbox.db.keyring import Keyring
from outbox.errors import DatabaseUnavailable, SettingsError

T = TypeVar("T")
Rows: TypeAlias = Sequence[Any]
Step: TypeAlias = tuple["Sql", dict[str, Any]]  # one statement with its parameters
Program: TypeAlias = Generator[Step, Rows, T]

_SCHEMA = re.compile(r"[a-z_][a-z0-9_]{0,39}")
_INNERMOST_MACRO = re.compile(r"\{([a-z_][\w.]*)(?::((?:[^{}]|\{\})*))?\}")
_RETURNS_ROWS = re.compile(r"\A\s*(SELECT|WITH)\b|\bRETURNING\b")


class StatementRefused(DatabaseUnavailable):
    """The database is up, but a statement's data is not acceptable. Repeating it won't help."""


def micros(seconds: float) -> int:
    return round(seconds * 1e6)


def check_schema(name: object) -> None:
    if not isinstance(name, str) or not _SCHEMA.fullmatch(name):
        raise SettingsError(f"{brief(name)} is not a valid schema. Use up to 40 of a-z, 0-9 and _.")


@dataclass(frozen=True)
class Layout:
    """Where a ledger's tables are (kind of database and schema), and its encryption keys."""

    dialect: Dialect
    schema: str
    keyring: Keyring = field(default_factory=Keyring, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_schema(self.schema)

    def table(self, name: str) -> str:
        return self.dialect.table(self.schema, name)

    def supports(self, capability: Capability) -> bool:
        return capability in self.dialect.capabilities


class Sql:
    """An SQL statement, written once for all databases. `:name` is a parameter, `{name}` a macro.

    `{effects}`         One of our tables. Any name that is not listed below is a table.
    `{given}`           A table of the rows in the parameter `given`, which a keyword argument
                        declares: `given="seq bigint, note text"`. Pass a list of tuples, or of
                        plain values if there is one column.
    `{schema}`          The name of our schema.
    `{now}`             The database's clock, in microseconds since 1970.
    `{durably}`         An expression that makes this transaction's commit survive a power cut.
    `{position: text; part}`
                        Where `part` starts in `text`, counting from 1, or else 0.
    `{probe: {effects} e; e.seq = wanted.seq}`, `{left_probe: ...}`
                        A join that looks up each row by an index. A plain join that is planned
                        while the table is tiny would go on reading all of it as it grows.
    `{topic.name}`, `{topic.name: first; second}`
                        The string or function `name` in the dialect's `statements/topic.py`.
                        It may be part of a statement or all of it, and may contain macros.

    A statement that `needs` a capability may be run only on the databases that have it.
    """

    def __init__(self, text: str, needs: Capability | None = None, /, **given: str) -> None:
        self._text, self.needs, self.given = text, needs, given
        self._rendered: dict[tuple[Dialect, str, str], tuple[str, list[str] | None]] = {}

    def __call__(self, **parameters: Any) -> Step:
        """Return what a program yields to run this statement with these parameters."""
        for name in self.given:
            try:
                parameters[name] = msgspec.json.encode(parameters[name]).decode()
            except (ValueError, OverflowError, TypeError) as error:
                raise StatementRefused(
                    f"A value can't be stored: {describe_error(error)}. Correct it."
                ) from None
        return self, parameters

    def bind(self, layout: Layout, driver: str, parameters: dict[str, Any]) -> tuple[str, Any]:
        """Return the text and the parameters in the form that the driver takes."""
        rendered = self._rendered.get(key := (layout.dialect, layout.schema, driver))
        if rendered is None:
            rendered = layout.dialect.placeholders(self.expand(layout), driver)
            self._rendered[key] = rendered
        text, names = rendered
        return text, parameters if names is None else tuple(parameters[name] for name in names)

    def expand(self, layout: Layout) -> str:
        """Return the statement's text with every macro replaced, the innermost first."""

        def replacement(match: re.Match[str]) -> str:
            name, arguments = match.groups()
            if name == "schema":
                return layout.schema
            if name in self.given:
                columns = dict(column.split() for column in self.given[name].split(","))
                return f"({layout.dialect.given_table(name, columns)}) AS {name}"
            macro = layout.dialect.macro(name)
            if arguments is not None:
                return str(macro(*map(str.strip, arguments.split(";"))))
            return layout.table(name) if macro is None else str(macro)

        text, count = self._text, 1
        while count:
            text, count = _INNERMOST_MACRO.subn(replacement, text)
        return text


class Verbatim(Sql):
    """A statement with no macros, for one that contains a name which the application chose."""

    def expand(self, layout: Layout) -> str:
        return self._text


@cache
def returns_rows(text: str) -> bool:
    """Tell from a statement's text whether running it returns rows.

    A driver in pipeline mode can't be asked, since it has not yet had the server's reply.
    """
    return bool(_RETURNS_ROWS.search(text))


def skipped_since(stamp: str) -> str:
    """Return SQL for the sum of the forward jumps of the database's clock since a given time.

    `stamp` is an SQL expression for that time. The time and the sum are in microseconds.
    """
    return f"""(SELECT CAST(coalesce(sum(size), 0) AS bigint) FROM {{clock_steps}} skipped
    WHERE size > 0 AND skipped.at >= {stamp})"""


# Our own connections autocommit. A program opens a transaction by yielding BEGIN or BEGIN_READ, and
# the transaction is committed when the program returns.
BEGIN = Sql("{begin}")
BEGIN_READ = Sql("{begin_read}")
_BEFORE_REPORT = Sql("{admin.before_report}")
COMMIT = Sql("COMMIT")
NOW = Sql("SELECT {now}")
# `ClockWatch` answers these two in place of the database. Without a watch, they run as written.
HAS_STEPPED = Sql("SELECT false")
STEADY_TIME = Sql("SELECT {now}")
CLOCK_QUESTIONS = (HAS_STEPPED, STEADY_TIME)


def begin_report() -> Program[None]:
    """Begin a read-only transaction for an operator's large queries, such as counts and trends.

    On PostgreSQL this turns JIT compilation off. The planner can only guess these queries' cost,
    and a high guess would make it spend time on compiling them.
    """
    yield BEGIN_READ()
    yield _BEFORE_REPORT()


def read_clock() -> Program[float]:
    """Return the database's time, in seconds since 1970."""
    [(now,)] = yield NOW()
    return float(now / 1e6)


def has_stepped(now: int) -> Program[bool]:
    """Return whether the database's clock has jumped, judging by the database time `now`.

    `now` is in microseconds, and must come from the program's latest statement. After a jump, base
    no decision on it: end the transaction, call `steady_time`, and repeat that statement.
    """
    [(stepped,)] = yield HAS_STEPPED(now=now)
    return bool(stepped)


def steady_time() -> Program[float]:
    """Return the database's time, after correcting stored times if its clock has jumped.

    Call this outside a transaction.
    """
    [(now,)] = yield STEADY_TIME()
    return float(now / 1e6)
