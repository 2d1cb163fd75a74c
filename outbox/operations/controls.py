"""What advice calls the things that an operator can do."""

from typing import NamedTuple


class Controls(NamedTuple):
    """The defaults are for a terminal. The dashboard gives the names of its buttons instead."""

    retry: str = "`outbox retry`"
    cancel: str = "`outbox cancel`"
    reconcile: str = "`outbox reconcile`"
    record_applied: str = "`outbox resolve --applied`"
    resolve: str = "run `outbox resolve`"
    resume: str = "`outbox resume {destination}`"
    status: str = "`outbox status`"
    see_effect: str = ": see `outbox show {destination} {key}`"


COMMANDS = Controls()
