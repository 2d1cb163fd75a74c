"""PostgreSQL, through psycopg. The application may also use psycopg2 or asyncpg."""

import re

from outbox.db.dialects import Capability, Dialect
from outbox.db.dialects.postgresql.urls import for_psycopg, parse_as_libpq

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
_INDENT = re.compile(r"\n +")


class PostgreSQL(Dialect):
    name = "postgresql"
    title = "PostgreSQL"
    aliases = ("postgres",)
    example_url = "postgresql://user:password@host:5432/name"
    capabilities = frozenset(Capability)
    drivers = ("psycopg", "psycopg2", "asyncpg")
    own_url = staticmethod(for_psycopg)
    parse_url = staticmethod(parse_as_libpq)

    def table(self, schema: str, name: str) -> str:
        return f'"{schema}".{name}'

    def given_table(self, parameter: str, columns: dict[str, str]) -> str:
        if len(columns) == 1:
            [(name, kind)] = columns.items()
            source = f"json_array_elements_text(CAST(:{parameter} AS json))"
            return f"SELECT CAST(value AS {kind}) AS {name} FROM {source}"
        values = (f"CAST(value ->> {n} AS {columns[c]}) AS {c}" for n, c in enumerate(columns))
        return f"SELECT {', '.join(values)} FROM jsonb_array_elements(CAST(:{parameter} AS jsonb))"

    def placeholders(self, text: str, driver: str) -> tuple[str, list[str] | None]:
        # psycopg parses a statement of over 4,096 bytes anew on every run.
        text = _INDENT.sub("\n", text)
        if driver == "asyncpg":
            names = list(dict.fromkeys(_PARAMETER.findall(text)))
            return _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", text), names
        return _PARAMETER.sub(r"%(\1)s", text), None


DIALECT = PostgreSQL()
