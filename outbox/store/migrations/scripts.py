"""Runs a migration's folder of SQL files. Migration 0001 is frozen with its own copy of this.

The files directly in the folder run on both databases, in order of name, and may hold several
statements. In them {name} is a table, [name] an index or constraint, and <name> a type or clause
from `_WORDS`. After them come the files in postgresql/ or sqlite/. Each of those is a single
statement, which may contain semicolons, and in which only {name} and {schema} are replaced.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from alembic import context, op
from sqlalchemy import DDL

from outbox.db.sql import Layout
from outbox.store.migrations.versions.v0001_initial import _WORDS

# Default privileges cover only tables that the same role creates, and a DBA may run the upgrade as
# another. `events` is the model because a role that may only enqueue has no rights on it.
_COPY_GRANTS = """DO $$ DECLARE granted record; BEGIN
    FOR granted IN SELECT privilege_type, grantee
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = CAST('{events}' AS regclass)
    LOOP
        EXECUTE format('GRANT %s ON {tables} TO %s', granted.privilege_type,
            CASE granted.grantee WHEN 0 THEN 'PUBLIC'
            ELSE CAST(CAST(granted.grantee AS regrole) AS text) END);
    END LOOP;
END $$"""


def run_scripts(folder: Path) -> None:
    """On PostgreSQL, roles get the same rights on the new tables as they have on the old ones."""
    layout = context.config.attributes["layout"]
    statements = list(_statements(folder, layout))
    tables = re.findall(r"CREATE TABLE (\S+)", "\n".join(statements))
    if tables and layout.postgresql:
        model = layout.table("events")
        statements.append(_COPY_GRANTS.format(events=model, tables=", ".join(tables)))
    for statement in statements:
        # Unlike plain text, DDL does not take a colon for the start of a parameter.
        op.execute(DDL(statement.replace("%", "%%")))  # type: ignore[no-untyped-call]


def _statements(folder: Path, layout: Layout) -> Iterator[str]:
    def with_tables(text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda m: layout.table(m[1]), text)

    for file in sorted(folder.glob("*.sql")):
        text = with_tables(re.sub(r"--.*", "", file.read_text("utf-8")))
        text = re.sub(r"<(\w+)>", lambda m: _WORDS[m[1]][not layout.postgresql], text)
        text = re.sub(
            r"\[(\w+)\]", lambda m: m[1] if layout.postgresql else layout.table(m[1]), text
        )
        yield from filter(None, map(str.strip, text.split(";")))
    for file in sorted(folder.glob("postgresql/*.sql" if layout.postgresql else "sqlite/*.sql")):
        text = file.read_text("utf-8").strip().removesuffix(";")
        yield with_tables(text.replace("{schema}", layout.schema))
