"""The names by which advice refers to an operator's commands or buttons."""

from typing import NamedTuple


class Controls(NamedTuple):
    """What advice to an operator calls each action, as in "`outbox retry` sends it again".

    The defaults are commands. The dashboard passes the names of its buttons.
    """

    approve: str = "`outbox approve`"
    deny: str = "`outbox deny`"
    retry: str = "`outbox retry`"
    cancel: str = "`outbox cancel`"
    reconcile: str = "`outbox reconcile`"
    record_applied: str = "`outbox resolve --applied`"
    resolve: str = "run `outbox resolve`"
    resume: str = "`outbox resume {destination}`"
    status: str = "`outbox status`"
    see_effect: str = ": see `outbox show {destination} {key}`"


COMMANDS = Controls()
