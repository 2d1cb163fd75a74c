"""Runs a migration's folder of SQL files. Migration 0001 is frozen with its own copy of this.

The files directly in the folder run on every database, in order of name, and may hold several
statements. They have the macros of `Sql`, and two that migration 0001 established: [name] is an
index or constraint, and <name> is a type or clause from `WORDS` in the dialect's `migrations.py`.
Then the files in the subfolder named after the dialect run. Each of those is a single statement,
which may contain semicolons, and has only the macros of `Sql`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from alembic import context, op
from sqlalchemy import DDL

from outbox.db.dialects import Capability
from outbox.db.sql import Layout, Sql


def run_scripts(folder: Path) -> None:
    """Run the folder's files, and give roles the rights on new tables that they have on old."""
    layout = context.config.attributes["layout"]
    statements = list(_statements(folder, layout))
    if tables := re.findall(r"CREATE TABLE (\S+)", "\n".join(statements)):
        statements += layout.dialect.module("migrations").grants(layout, tables)
    for statement in statements:
        # Unlike plain text, DDL does not take a colon for the start of a parameter.
        op.execute(DDL(statement.replace("%", "%%")))  # type: ignore[no-untyped-call]


def _statements(folder: Path, layout: Layout) -> Iterator[str]:
    words = layout.dialect.module("migrations").WORDS
    has_schemas = layout.supports(Capability.SCHEMAS)
    for file in sorted(folder.glob("*.sql")):
        text = Sql(re.sub(r"--.*", "", file.read_text("utf-8"))).expand(layout)
        text = re.sub(r"<(\w+)>", lambda m: words[m[1]], text)
        text = re.sub(r"\[(\w+)\]", lambda m: m[1] if has_schemas else layout.table(m[1]), text)
        yield from filter(None, map(str.strip, text.split(";")))
    for file in sorted(folder.glob(f"{layout.dialect.name}/*.sql")):
        yield Sql(file.read_text("utf-8").strip().removesuffix(";")).expand(layout)
