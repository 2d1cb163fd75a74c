"""Asks the database about itself, for `outbox doctor` and the relay's health checks."""

from outbox.db.sql import Program, Sql

_OBJECTS = Sql("{admin.objects}")
_IS_STANDBY = Sql("SELECT {admin.is_standby}")
_IS_READ_ONLY = Sql("SELECT {admin.is_read_only}")


def objects() -> Program[dict[str, bool]]:
    """Map the name of each of our tables, indexes and triggers to True, or False if UNLOGGED.

    PostgreSQL empties an UNLOGGED table after a crash. A disabled trigger is left out, and so is an
    index whose build has failed.
    """
    return {name: bool(logged) for name, logged in (yield _OBJECTS())}


def is_standby() -> Program[bool]:
    return bool((yield _IS_STANDBY())[0][0])


def is_read_only() -> Program[bool]:
    return bool((yield _IS_READ_ONLY())[0][0])
