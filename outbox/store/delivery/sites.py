"""A database's site: an identity that differs between the database and its copies.

On PostgreSQL that is the system identifier, the timeline, and the object ids of the database and
of one table. On SQLite it is the file's inode. `installation.site` has the site that was last
accepted, and nothing is claimed while the real one differs.
"""

from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

_TIMELINE = 1  # the index of the timeline among the parts of a site


class Move(Enum):
    """How the database has moved since its site was last accepted."""

    NONE = auto()
    PROMOTED = auto()  # only the timeline is new: a failover, or a point-in-time recovery
    COPIED = auto()  # loaded from a dump or copied, as a restore or as a second database


def file_site(file: Path | None) -> str:
    """Return a database file's site. Path and device are left out: containers see other ones."""
    if file is not None:
        with suppress(OSError):
            return f"inode {file.stat().st_ino}"
    return "no file"


def classify(accepted: str, real: str) -> Move:
    """Compare the last accepted site with the real site, and say how the database has moved."""
    if accepted in ("", real):  # a file that a script has migrated has no site yet
        return Move.NONE
    before, now = accepted.split("/"), real.split("/")
    # On Aurora the database's id stands where the timeline would, and there are only three parts.
    if len(before) == len(now) > 3:
        del before[_TIMELINE], now[_TIMELINE]
    return Move.PROMOTED if before == now else Move.COPIED
