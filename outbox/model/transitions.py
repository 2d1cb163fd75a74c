"""Every change of state that an effect can go through, as a table.

The rules do not read this table. Tests check that they make exactly these changes, and the diagram
in the docs is generated from it: `python -m outbox.model.transitions` prints that diagram.
"""

from enum import Enum, auto

from outbox.model.states import State


class Trigger(Enum):
    """What has just happened to an effect when it changes state."""

    CLAIM = auto()
    GIVE_BACK = auto()  # it was claimed but not sent
    WITHHOLD = auto()  # it came due, but has expired, was cancelled or is unsafe to resend
    APPLIED = auto()  # an attempt reports success, perhaps after losing its claim
    NOT_APPLIED = auto()  # an attempt reports a rejection, or that nothing happened
    DOUBT = auto()  # an attempt's outcome is unknown, its call is overdue, or its claim is lost
    FOUND = auto()  # a lookup, an audit or an operator says that it was applied
    ABSENT = auto()  # a lookup or an operator says that it was not applied
    RESTORE = auto()
    LOSSLESS = auto()  # a restore turns out to have erased nothing, or its hold ends
    RETRY = auto()
    CANCEL = auto()  # also a denial. An approval changes no state: the effect stays pending
    ABANDON = auto()
    DETACH = auto()
    REOPEN = auto()  # a job runs a repeatable step again
    PRUNE = auto()


S, T = State, Trigger
_SUCCESS = {T.APPLIED, T.FOUND}
_LESS_DOUBT = {T.NOT_APPLIED, T.GIVE_BACK, T.LOSSLESS}  # these can take back one attempt's doubt
_MORE_DOUBT = {T.DOUBT, T.RESTORE}
_REASSESSED = {*_LESS_DOUBT, *_MORE_DOUBT, T.CANCEL}

# The state before, the state after, the arrow's label in the diagram, and the possible triggers.
_TABLE = [
    (S.PENDING, S.RUNNING, "claim", {T.CLAIM}),
    (S.PENDING, S.SUCCEEDED, "found, late success", _SUCCESS),
    (S.PENDING, S.FAILED, "expired, late rejection", {*_LESS_DOUBT, T.WITHHOLD, T.ABSENT}),
    (S.PENDING, S.UNKNOWN, "restore, resend no longer allowed", {*_REASSESSED, T.WITHHOLD}),
    (S.PENDING, S.CANCELLED, "cancel, deny", {T.CANCEL, T.WITHHOLD, T.DETACH}),
    (S.PENDING, S.ABANDONED, "abandon", {T.ABANDON, T.DETACH}),
    (S.RUNNING, S.SUCCEEDED, "applied", _SUCCESS),
    (S.RUNNING, S.PENDING, "not applied, or safe to resend", {T.NOT_APPLIED, T.GIVE_BACK, T.DOUBT}),
    (S.RUNNING, S.FAILED, "rejected, budget spent", {T.NOT_APPLIED}),
    (S.RUNNING, S.UNKNOWN, "may have applied", _REASSESSED),
    (S.RUNNING, S.CANCELLED, "not applied after a cancel", {T.NOT_APPLIED}),
    (S.RUNNING, S.ABANDONED, "detach", {T.DETACH}),
    (S.UNKNOWN, S.SUCCEEDED, "found, late success, resolve", _SUCCESS),
    (S.UNKNOWN, S.PENDING, "absent, resolve", {*_LESS_DOUBT, *_MORE_DOUBT, T.ABSENT}),
    (S.UNKNOWN, S.RUNNING, "overdue call ends during a claim", _REASSESSED),
    (S.UNKNOWN, S.FAILED, "absent, and out of retries", {*_LESS_DOUBT, T.ABSENT}),
    (S.UNKNOWN, S.CANCELLED, "absent after a cancel", {*_LESS_DOUBT, T.ABSENT}),
    (S.UNKNOWN, S.ABANDONED, "abandon", {T.ABANDON, T.DETACH}),
    (S.FAILED, S.PENDING, "retry", {T.RETRY}),
    (S.FAILED, S.CANCELLED, "cancel", {T.CANCEL, T.DETACH, T.PRUNE}),
    (S.FAILED, S.SUCCEEDED, "found, late success", _SUCCESS),
    (S.FAILED, S.UNKNOWN, "restore, late doubt", _MORE_DOUBT),
    (S.CANCELLED, S.SUCCEEDED, "found, late success", _SUCCESS),
    (S.CANCELLED, S.UNKNOWN, "late doubt", {T.DOUBT}),
    (S.ABANDONED, S.SUCCEEDED, "found, late success, resolve", _SUCCESS),
    (S.SUCCEEDED, S.PENDING, "repeatable step runs again", {T.REOPEN}),
]
TRANSITIONS = {(before, each, after) for before, after, _, triggers in _TABLE for each in triggers}


def diagram() -> str:
    """Return the table as a Mermaid state diagram, in a Markdown code block."""
    arrows = [f"    {before} --> {after}: {label}" for before, after, label, _ in _TABLE]
    lines = ["stateDiagram-v2", "    [*] --> pending: commit", *arrows]
    return "\n".join(["```mermaid", *lines, "```"])


if __name__ == "__main__":
    print(diagram())
