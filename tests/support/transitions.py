"""Checks an effect's stored history against the table of transitions."""

from outbox.model.transitions import TRANSITIONS, Trigger

_KINDS = {
    Trigger.GIVE_BACK: "given_back",
    Trigger.WITHHOLD: "withheld",
    Trigger.APPLIED: "applied",
    Trigger.NOT_APPLIED: "not_applied rejected",
    Trigger.DOUBT: "unknown overdue lost",
    Trigger.FOUND: "found audited adopted resolved_applied",
    Trigger.ABSENT: "absent resolved_not_applied",
    Trigger.RESTORE: "restored maybe_replayed held",
    Trigger.LOSSLESS: "lossless released",
    Trigger.RETRY: "retried",
    Trigger.CANCEL: "cancelled denied",
    Trigger.ABANDON: "abandoned",
    Trigger.DETACH: "detached",
    Trigger.REOPEN: "reopened",
}
TRIGGER_OF_EVENT = {kind: trigger for trigger, kinds in _KINDS.items() for kind in kinds.split()}


def unlisted_transitions(events):
    """Return the (state_before, kind, state_after) rows whose change the table does not list."""
    return [
        (before, kind, after)
        for before, kind, after in events
        if before != after
        and (before, TRIGGER_OF_EVENT.get(kind.removeprefix("late_")), after) not in TRANSITIONS
    ]
