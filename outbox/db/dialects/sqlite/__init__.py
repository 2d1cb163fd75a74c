"""SQLite, through sqlite3. The application may also use aiosqlite."""

from pathlib import Path

from sqlalchemy import URL

from outbox.db.dialects import Dialect
from outbox.errors import SettingsError


class SQLite(Dialect):
    name = "sqlite"
    title = "SQLite"
    example_url = "sqlite:///outbox.db"
    capabilities = frozenset()
    drivers = ("pysqlite", "aiosqlite")
    begins_lazily = True

    def own_url(self, url: URL) -> URL:
        if not url.database or ":memory:" in url.database or url.query.get("mode") == "memory":
            raise SettingsError(
                "An in-memory SQLite database is not durable, and no relay could see it. "
                f'Use a file, as in "{self.example_url}".'
            )
        try:
            return url.set(drivername="sqlite", database=str(self.path(url).resolve()), query={})
        except (ValueError, OSError, RuntimeError) as error:
            raise SettingsError(
                f"The database's path can't be used: {error}. Correct it."
            ) from None

    def path(self, url: URL) -> Path:
        return Path((url.database or "").removeprefix("file:"))

    def table(self, schema: str, name: str) -> str:
        return f"{schema}_{name}"

    def given_table(self, parameter: str, columns: dict[str, str]) -> str:
        values = [f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(columns)]
        selected = ", ".join(values) if len(values) > 1 else f"value AS {next(iter(columns))}"
        return f"SELECT {selected} FROM json_each(:{parameter})"

    def placeholders(self, text: str, driver: str) -> tuple[str, list[str] | None]:
        return text, None


DIALECT = SQLite()
