"""SQLite, through sqlite3. The application may also use aiosqlite."""

from outbox.db.dialects import Dialect


class SQLite(Dialect):
    name = "sqlite"
    capabilities = frozenset()

    def table(self, schema: str, name: str) -> str:
        return f"{schema}_{name}"

    def given_table(self, parameter: str, columns: dict[str, str]) -> str:
        values = [f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(columns)]
        selected = ", ".join(values) if len(values) > 1 else f"value AS {next(iter(columns))}"
        return f"SELECT {selected} FROM json_each(:{parameter})"

    def placeholders(self, text: str, driver: str) -> tuple[str, list[str] | None]:
        return text, None


DIALECT = SQLite()
