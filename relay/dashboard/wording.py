"""How the actions are offered."""

from typing import NamedTuple

from outbox.operations import Action
from outbox.states import State


class Deed(NamedTuple):
    label: str
    consequence: str
    offered_for: tuple[State | None, ...]  # the states of a list that offers it for every match


DEEDS = {
    Action.APPLIED: Deed(
        "Resolve as applied",
        "You have seen it at the provider. It counts as succeeded, and is never sent again.",
        (State.UNKNOWN,),
    ),
    Action.NOT_APPLIED: Deed(
        "Resolve as not applied",
        "You have made sure that it is not at the provider. It may be sent again, which is a "
        "duplicate if it did happen.",
        (State.UNKNOWN,),
    ),
    Action.RETRY: Deed(
        "Retry",
        "It was certainly not applied. It is sent again, with a new retry budget.",
        (State.FAILED, None),
    ),
    Action.ABANDON: Deed(
        "Abandon",
        "Give up finding out. It is never sent again, and frees its ordering key.",
        (State.UNKNOWN,),
    ),
    Action.CANCEL: Deed(
        "Cancel",
        "It is never sent again, and this can't be undone. One in doubt stays unknown until that "
        "is settled.",
        (State.PENDING, State.RUNNING, State.UNKNOWN, State.FAILED, None),
    ),
}
