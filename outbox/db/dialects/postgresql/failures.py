"""What PostgreSQL's errors mean, and what the user can do about them."""

import re
from typing import Any

from outbox.db.failures import sqlstate

_READ_ONLY_TRANSACTION = "25006"
# libpq gives no SQLSTATE for a failed connection, and these errors have no code of their own.
# Servers can speak other languages, so going on with open connections must not depend on these.
_FULL = re.compile("too many (clients|connections)|connection slots|no more connections")
_STANDBY = re.compile("recovery is in progress|hot standby|session is read-only")


def fix_for(error: BaseException) -> str:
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
    """Whether the server is up, but takes no more connections."""
    return bool(_FULL.search(str(error)))


def is_read_only(connection: Any, error: BaseException) -> bool:
    """Whether this open connection, on which a statement has failed, can't write."""
    is_standby = connection.info.parameter_status("in_hot_standby") == "on"
    return is_standby or sqlstate(error) == _READ_ONLY_TRANSACTION
