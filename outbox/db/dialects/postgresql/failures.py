"""What PostgreSQL's errors mean, and what the user can do about them."""

import re
from typing import Any

from outbox.db.failures import sqlstate

_READ_ONLY_TRANSACTION = "25006"
# These match the error's text, since libpq gives no SQLSTATE for a failed connection. A server may
# write errors in another language, so falling back on open connections must not need a match.
_FULL = re.compile("too many (clients|connections)|connection slots|no more connections")
_STANDBY = re.compile("recovery is in progress|hot standby|session is read-only")


def fix_for(error: BaseException) -> str:
    """Return a sentence that tells the user what to do about a PostgreSQL error."""
    if sqlstate(error) == _READ_ONLY_TRANSACTION or _STANDBY.search(str(error)):
        return (
            "It is a read-only standby, or set to be read-only. Use the primary's URL, or list "
            "every server, as in postgresql://host1:5432,host2:5432/name."
        )
    if is_full(error):
        return (
            "It has no free connection. Close some, or raise max_connections or the role's limit."
        )
    return "Check the URL, that the server is running, and this role's rights."


def is_full(error: BaseException) -> bool:
    """Whether the error says that the server is up but has no free connection."""
    return bool(_FULL.search(str(error)))


def is_read_only(connection: Any, error: BaseException) -> bool:
    """Whether the connection on which `error` was raised is read-only, as one to a standby is."""
    is_standby = connection.info.parameter_status("in_hot_standby") == "on"
    return is_standby or sqlstate(error) == _READ_ONLY_TRANSACTION
