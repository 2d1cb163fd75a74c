"""Runs a migration's folder of SQL files. Migration 0001 is frozen with its own copy of this.

The files directly in the folder run on every database, in order of name, and may hold several
statements. They have the macros of `Sql`, and two more: [name] is an index or constraint, and
<name> a type or clause from the dialect's `migrations.WORDS`.
Then the files in the subfolder named after the dialect run. Each of those is a single statement,
which may contain semicolons, and has only the macros of `Sql`.
"""

import logging
import re
from pathlib import Path

from alembic import context, op
from sqlalchemy import DDL

from outbox.db.dialects import Capability
from outbox.db.sql import Layout, Sql

log = logging.getLogger("outbox.migrate")


def run_scripts(folder: Path) -> None:
    """Run the folder's SQL files, then grant roles the same rights on new tables as on old ones."""
    layout = context.config.attributes["layout"]
    files = [*sorted(folder.glob("*.sql")), *sorted(folder.glob(f"{layout.dialect.name}/*.sql"))]
    tables = []
    for number, file in enumerate(files, 1):
        if context.config.attributes.get("is_upgrade"):
            log.info(
                "Version %s, step %d of %d: %s", folder.name[1:], number, len(files), file.stem
            )
        for statement in _statements(file, layout, is_portable=file.parent == folder):
            tables += re.findall(r"\ACREATE TABLE (\S+)", statement)
            _execute(statement)
    if tables:
        for statement in layout.dialect.module("migrations").grants(layout, tables):
            _execute(statement)


def _execute(statement: str) -> None:
    # Unlike plain text, DDL does not take a colon for the start of a parameter.
    op.execute(DDL(statement.replace("%", "%%")))  # type: ignore[no-untyped-call]


def _statements(file: Path, layout: Layout, is_portable: bool) -> list[str]:
    text = file.read_text("utf-8")
    if not is_portable:
        return [Sql(text.strip().removesuffix(";")).expand(layout)]
    dialect = layout.dialect.module("migrations")
    has_schemas = layout.supports(Capability.SCHEMAS)
    text = Sql(re.sub(r"--.*", "", text)).expand(layout)
    text = re.sub(r"<(\w+)>", lambda m: dialect.WORDS[m[1]], text)
    text = re.sub(r"\[(\w+)\]", lambda m: m[1] if has_schemas else layout.table(m[1]), text)
    return [dialect.adapted(part.strip()) for part in text.split(";") if part.strip()]
