"""A database's site: what tells it from its copies, although they hold the same rows.

On PostgreSQL that is the system identifier, the timeline, and the object ids of the database and
of one table. On SQLite it is the file's inode. `installation.site` has the site that was last
accepted, and nothing is claimed while the real one differs.
"""

from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

# Migration 0001 stores this. Amazon Aurora has no WAL files, and refuses to name one.
SITE = """concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
    CASE WHEN to_regproc('aurora_version') IS NULL
        THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END,
    (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()),
    CAST(CAST('{installation}' AS regclass) AS oid))"""
# Neon's branches agree in all of the above. Each has a storage timeline, and a restore is a branch.
NEON_BRANCH = "nullif(current_setting('neon.timeline_id', true), '')"
SITE_ON_POSTGRESQL = f"concat_ws('/', {SITE}, {NEON_BRANCH})"
_TIMELINE = 1  # its place among the parts of a site


class Move(Enum):
    NONE = auto()
    PROMOTED = auto()  # only the timeline is new: a failover, or a point-in-time recovery
    COPIED = auto()  # loaded from a dump or copied, as a restore or as a second database


def file_site(file: Path | None) -> str:
    """The site of a SQLite file. Its path and device differ between containers that share it."""
    if file is not None:
        with suppress(OSError):
            return f"inode {file.stat().st_ino}"
    return "no file"


def classify(accepted: str, real: str) -> Move:
    """A SQLite database that was migrated by a script has accepted no site yet."""
    if accepted in ("", real):
        return Move.NONE
    before, now = accepted.split("/"), real.split("/")
    # On Aurora the database's id stands where the timeline would, and there are only three parts.
    if len(before) == len(now) > 3:
        del before[_TIMELINE], now[_TIMELINE]
    return Move.PROMOTED if before == now else Move.COPIED
