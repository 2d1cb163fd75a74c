"""What every database must provide. The databases themselves are the folders in dialects/."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sqlalchemy import URL

_PACKAGE = "outbox.db.dialects"
_import = cache(import_module)


class Capability(Enum):
    """A feature that only some databases have. Code checks for these, not for a database's name."""

    # A WITH clause may insert, update and delete, so that a change fits in one atomic statement.
    WRITABLE_CTES = auto()
    # Transactions write side by side and lock rows. Without this, BEGIN takes the one write lock.
    CONCURRENT_WRITERS = auto()
    # The database is a server, which can have standbys and fail over. Without this, it is a file.
    SERVER = auto()
    # Our tables have a schema of their own. Without this, the schema's name is their prefix.
    SCHEMAS = auto()
    # A statement can read its transaction's id, and ask whether another id has committed.
    TRANSACTION_IDS = auto()
    # A parameter can be an array of any type, including bytes.
    ARRAYS = auto()
    # After a statement has failed, its transaction can only be rolled back.
    ERRORS_ABORT_TRANSACTIONS = auto()


class Dialect(ABC):
    """Describes one kind of database: its URLs, its SQL syntax and its capabilities."""

    name: str  # the name of its folder, which is also SQLAlchemy's name for the database
    title: str  # its name in messages
    aliases: tuple[str, ...] = ()  # other names that its URLs may start with
    example_url: str
    capabilities: frozenset[Capability]
    drivers: tuple[str, ...]  # the SQLAlchemy drivers that an application may use, the best first
    begins_lazily = False  # whether its drivers put off BEGIN until a write, as sqlite3 does

    @abstractmethod
    def own_url(self, url: URL) -> URL:
        """Check a URL of this database, and rewrite it for the driver that we use."""

    def parse_url(self, text: str) -> URL | None:
        """Parse a connection string in the database's native format, such as libpq's.

        Returns None if the text is in another format, which SQLAlchemy then parses.
        """
        return None

    def path(self, url: URL) -> Path | None:
        """Return the path of the file that the URL names, or None if the database is a server."""
        return None

    @abstractmethod
    def table(self, schema: str, name: str) -> str:
        """Return the full name of one of our tables."""

    @abstractmethod
    def given_table(self, parameter: str, columns: dict[str, str]) -> str:
        """Return a SELECT that reads the JSON list in the SQL parameter `parameter` as a table.

        `columns` maps each column's name to its SQL type.
        """

    @abstractmethod
    def placeholders(self, text: str, driver: str) -> tuple[str, list[str] | None]:
        """Return the statement with each `:name` rewritten in the driver's parameter style.

        The second value lists the names in order if the driver takes a tuple, and is otherwise
        None.
        """

    def module(self, name: str) -> Any:
        """Import a module from this dialect's folder."""
        return _import(f"{_PACKAGE}.{self.name}.{name}")

    def macro(self, name: str) -> Any:
        """Return this database's SQL for the macro `{name}`, as a string or a function.

        Returns None if there is no such macro. `Sql` then takes `name` for the name of a table.
        """
        topic, _, member = name.rpartition(".")
        if topic:
            return getattr(self.module(f"statements.{topic}"), member)
        return getattr(self.module("macros"), name, None)


@cache
def dialects() -> dict[str, Dialect]:
    """Return the dialect of every folder in dialects/, by name."""
    names = [folder.name for folder in iter_modules(import_module(_PACKAGE).__path__)]
    return {name: import_module(f"{_PACKAGE}.{name}").DIALECT for name in names}
