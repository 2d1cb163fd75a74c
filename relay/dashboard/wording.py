"""The labels and explanations that the dashboard shows for operator actions."""

import re
from typing import NamedTuple

from outbox.errors import ActionRefused
from outbox.model.states import State
from outbox.operations import Action, Skip, explanations
from outbox.operations.controls import COMMANDS, Controls
from relay.dashboard.context import PageRequest


class ActionWording(NamedTuple):
    label: str
    consequence: str
    # A list that is filtered by one of these states offers the action for all its effects.
    offered_for: tuple[State | None, ...]


ACTION_WORDING = {
    Action.APPLIED: ActionWording(
        "Resolve as applied",
        "You have seen it at the provider. It counts as succeeded, and is never sent again.",
        (State.UNKNOWN,),
    ),
    Action.NOT_APPLIED: ActionWording(
        "Resolve as not applied",
        "You have made sure that it is not at the provider. It may be sent again, which is a "
        "duplicate if it did happen.",
        (State.UNKNOWN,),
    ),
    Action.RETRY: ActionWording(
        "Retry",
        "It was certainly not applied. It is sent again, with a new retry budget.",
        (State.FAILED, None),
    ),
    Action.ABANDON: ActionWording(
        "Abandon",
        "Give up finding out. It is never sent again, and frees its ordering key.",
        (State.UNKNOWN,),
    ),
    Action.CANCEL: ActionWording(
        "Cancel",
        "It is never sent again, and this can't be undone. One in doubt stays unknown until that "
        "is settled.",
        (State.PENDING, State.RUNNING, State.UNKNOWN, State.FAILED, None),
    ),
}
SKIPS = explanations.SKIPS | {
    "changed": "changed after they were counted.",
    "too_early": "whose last attempt may still land.",
    "unknown": "unknown, not failed. They may have been applied, so a retry never sends them.",
    "released_before": "released before and attempted since.",
    "compensated": "that on_failed has made up for, or is about to. A retry would not undo that.",
}
# What an operator must accept to force an action past each of these refusals.
RISKS = {
    Skip.TOO_EARLY: "The last attempt may still land. I accept the risk of a duplicate.",
    Skip.COMPENSATED: (
        "The handler on_failed has run, or is about to, and a retry does not undo what it did, "
        "such as a refund. I want it sent anyway."
    ),
}
_BUTTONS = Controls(
    approve="Approve",
    deny="Deny",
    retry="Retry",
    cancel="Cancel",
    reconcile="Reconcile",
    record_applied="Resolve as applied",
    resolve="resolve it here",
    resume="Resume, on the destination's page,",
    status="The overview",
    see_effect="",
)
_SEE_COMMAND = re.compile(r" See `outbox (?:show|list|cursor show) .*`\.\Z", re.DOTALL)


def controls(visit: PageRequest) -> Controls:
    """Return the names by which advice on a page refers to actions such as retry and cancel.

    An action is named by its button if this user may press it, and otherwise by its CLI command.
    """
    deciding = _BUTTONS if visit.may_approve else COMMANDS
    names = COMMANDS if visit.read_only else _BUTTONS
    return names._replace(approve=deciding.approve, deny=deciding.deny)


def without_command(sentence: str) -> str:
    """Remove a sentence's closing "See `outbox ...`.", which a page replaces with a link."""
    return _SEE_COMMAND.sub("", sentence)


def action_named(name: str | None) -> Action:
    if name not in ACTION_WORDING:
        raise ActionRefused("There is no such action. Reload the page.")
    return Action(name)
