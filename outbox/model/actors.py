"""The actor and the reason that are recorded with an operator action."""

import getpass
import socket

from outbox.common.redaction import safe_detail
from outbox.errors import ActionRefused


def who(by: str | None) -> str:
    """Return the actor to record for an action: `by`, made safe to store, or else user@host."""
    if name := (by or "").strip():
        return safe_detail(name)
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's uid need not have a name
        user = "unknown"
    return safe_detail(f"{user}@{socket.gethostname()}")


def why(reason: str) -> str:
    """Return the reason in a form that is safe to store. Raise ActionRefused if it is empty."""
    if not reason.strip():
        raise ActionRefused("The reason is empty. Say what you checked, for the history.")
    return safe_detail(reason)
