"""Cursors and their runs."""

from typing import NamedTuple

from outbox.errors import SchemaMismatch, SourceChanged, StaleRun
from outbox.store.rows import this_process
from outbox.store.sql import BEGIN, Program, Sql

_THIS_CURSOR = "name = :name AND part = :part"
_OPEN = Sql("""
    INSERT INTO {cursors} AS c
        (name, part, source, position_schema, position, generation, step, run)
    VALUES (:name, :part, :source, :schema, :start, 1, 0, :run)
    ON CONFLICT (name, part) DO UPDATE SET generation = c.generation + 1, run = excluded.run
    RETURNING source, position_schema, position, generation, step
""")
_BEGIN_RUN = Sql("""
    INSERT INTO {cursor_runs} (run, name, part, generation, holder, start_position, started_at)
    VALUES (:run, :name, :part, :generation, :holder, :position, {now})
""")
_END_RUN = Sql("UPDATE {cursor_runs} SET ended_at = {now} WHERE run = :run")
# A step below one that the run saw committed means that the database went back in time.
_ADVANCE = Sql(f"""
    UPDATE {{cursors}}
    SET position = :position, step = step + 1, committed_run = run, advanced_at = {{now}}
    WHERE {_THIS_CURSOR} AND run = :run AND step BETWEEN :committed_step AND :written_step
    RETURNING step
""")
_READ = Sql(f"SELECT position, step, run FROM {{cursors}} WHERE {_THIS_CURSOR}")


class RunId(NamedTuple):
    name: str
    part: str
    run: int


class Opened(NamedTuple):
    position: str
    generation: int
    step: int


def open_run(run: RunId, source: str, schema: str, start: str) -> Program[Opened]:
    """Take the cursor over. This waits for an advance that is written but not yet committed."""
    yield BEGIN()
    [(stored_source, stored_schema, *state)] = yield _OPEN(
        **run._asdict(), source=source, schema=schema, start=start
    )
    if stored_source != source:
        raise SourceChanged(
            f"The cursor {run.name!r} holds a position in the source {stored_source!r}, which "
            f"means nothing in {source!r}. Open it on that source, or use a new cursor name."
        )
    if stored_schema != schema:
        raise SchemaMismatch(
            f"The cursor {run.name!r} holds a position of the schema {stored_schema!r}, not "
            f"{schema!r}. Run code that reads that schema, or use a new cursor name."
        )
    opened = Opened(*state)
    yield _BEGIN_RUN(
        **run._asdict(),
        generation=opened.generation,
        holder=this_process(),
        position=opened.position,
    )
    return opened


def advance(run: RunId, position: str, committed_step: int, written_step: int) -> Program[int]:
    rows = yield _ADVANCE(
        **run._asdict(), position=position, committed_step=committed_step, written_step=written_step
    )
    if not rows:
        raise StaleRun(
            f"This run no longer owns the cursor {run.name!r}: a newer run took it over, or the "
            "database was restored. The transaction is rolled back. Stop, or open it again."
        )
    return int(rows[0][0])


def read(run: RunId) -> Program[tuple[str, int, int] | None]:
    """The committed position, its step, and the run that owns the cursor."""
    rows = yield _READ(name=run.name, part=run.part)
    return tuple(rows[0]) if rows else None


def end_run(run: RunId) -> Program[None]:
    yield _END_RUN(run=run.run)
