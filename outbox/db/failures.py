"""What the drivers' errors mean, and the errors of ours that they become."""

import re
from typing import Any

from sqlalchemy import URL

from outbox.common.redaction import safe_detail
from outbox.db.sql import StatementRefused, sqlstate
from outbox.db.urls import shown_url
from outbox.errors import DatabaseUnavailable

# What drivers raise for a lone surrogate, a NUL (psycopg2) or an integer past 64 bits (sqlite3).
UNENCODABLE = (ValueError, OverflowError)
_PROGRAM_LIMIT_EXCEEDED = "54"  # a class of SQLSTATE codes
_READ_ONLY_TRANSACTION = "25006"
# libpq gives no SQLSTATE for a failed connection, and these errors have no code of their own.
# Servers can speak other languages, so going on with open connections must not depend on these.
_FULL = re.compile("too many (clients|connections)|connection slots|no more connections")
_STANDBY = re.compile("recovery is in progress|hot standby|session is read-only")


def unavailable(url: URL, error: BaseException) -> DatabaseUnavailable:
    cause = safe_detail(" ".join(str(error).split("\n")[0].split()).rstrip("."))
    if _is_about_data(error):
        return StatementRefused(
            f"The database {shown_url(url)} refused a statement: {cause}. "
            "Run `outbox doctor`, and check that nothing else writes to the outbox's tables."
        )
    if sqlstate(error) == _READ_ONLY_TRANSACTION or _STANDBY.search(str(error)):
        fix = (
            "It is a read-only standby, or set to be read-only. Use the primary's URL, or list "
            "every server, as in postgresql://host1:5432,host2:5432/name."
        )
    elif is_full(error):
        fix = "It has no free connection. Close some, or raise max_connections or the role's limit."
    elif url.drivername != "sqlite":
        fix = "Check the URL, that the server is running, and this role's rights."
    elif "locked" in cause:
        fix = "Another connection holds a write transaction: commit it first."
    else:
        fix = "Check that the folder exists and is writable, and that the file is a database."
    return DatabaseUnavailable(f"Cannot use the database {shown_url(url)}: {cause}. {fix}")


def is_full(error: BaseException) -> bool:
    """Whether the server is up, but takes no more connections."""
    return bool(_FULL.search(str(error)))


def is_read_only(connection: Any, error: BaseException) -> bool:
    """Whether this open connection, on which a statement has failed, can't write."""
    is_standby = connection.info.parameter_status("in_hot_standby") == "on"
    return is_standby or sqlstate(error) == _READ_ONLY_TRANSACTION


def _is_about_data(error: BaseException) -> bool:
    return (
        isinstance(error, UNENCODABLE)
        or sqlstate(error).startswith(_PROGRAM_LIMIT_EXCEEDED)
        or any(kind.__name__ in ("IntegrityError", "DataError") for kind in type(error).__mro__)
    )
