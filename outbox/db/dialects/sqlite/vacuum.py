"""Rewrites a SQLite file, whose free pages and write-ahead log can still hold deleted content."""

from secrets import token_hex

from outbox.db.sql import Layout, Program, Sql, Verbatim, read_clock

# An index of ours that is this many seconds old was left by a process that was killed.
_LEFT_OVER_AFTER = 86400

_TABLES_WITHOUT_INDEX = Sql("""SELECT name FROM sqlite_master t
    WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'
        AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
        AND NOT EXISTS (
            SELECT 1 FROM pragma_index_list(t.name) WHERE name NOT GLOB :any_of_ours
        )""")
_SPENT_INDEXES = Sql("""SELECT name FROM sqlite_master
    WHERE type = 'index' AND name GLOB :any_of_ours AND (name GLOB :mine OR name < :oldest_kept)""")
_VACUUM = Sql("VACUUM")
_EMPTY_LOG = Sql("PRAGMA wal_checkpoint(TRUNCATE)")


def rewrite(layout: Layout) -> Program[None]:
    """Rebuild the file with VACUUM, and keep the rowids of the application's tables.

    VACUUM renumbers the rows of a table that has neither a primary key nor an index (see
    `xferOptimization` in SQLite's insert.c). That would break a cursor or a full-text index that
    goes by rowid. So each such table has an empty index while VACUUM runs. Every rewrite makes its
    own, so that two at once don't drop each other's.
    """
    now, prefix = int((yield from read_clock())), layout.table("keeps_rowids_")
    mine = f"{prefix}{now}_{token_hex(4)}_"
    try:
        for n, (table,) in enumerate((yield _TABLES_WITHOUT_INDEX(any_of_ours=f"{prefix}*"))):
            yield Verbatim(f"CREATE INDEX {mine}{n} ON {_quoted(table)} ((0)) WHERE 0")()
        yield _VACUUM()
    finally:
        spent = yield _SPENT_INDEXES(
            any_of_ours=f"{prefix}*",
            mine=f"{mine}*",
            oldest_kept=f"{prefix}{now - _LEFT_OVER_AFTER}",
        )
        for (index,) in spent:
            yield Verbatim(f"DROP INDEX IF EXISTS {_quoted(index)}")()


def empty_log() -> Program[bool]:
    """Copy the write-ahead log into the database file, and truncate the log.

    Returns False if an open read transaction prevented that.
    """
    [(is_blocked, *_)] = yield _EMPTY_LOG()
    return not is_blocked


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
