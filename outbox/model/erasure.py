"""The rules for an effect whose content is gone, because it was erased or pruned."""

from msgspec.structs import replace

from outbox.model.rules import DecisionContext, after_cancel
from outbox.model.states import CLOSED, EffectStatus, State


def is_erasable(is_emptied: bool, status: EffectStatus) -> bool:
    """Return whether erasing an effect would change anything.

    `is_emptied` says that the effect's content is already gone. Erasing such an effect changes it
    only if its state is `failed`, since erasure cancels a failed effect.
    """
    return not is_emptied or status.state is State.FAILED


def after_erasure(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the new status of an effect whose content is being erased.

    An open effect, a failed one included, is cancelled, or becomes unknown if it is in doubt.
    """
    if status.state not in CLOSED:
        status = after_cancel(replace(status, wait=None), context)
    return without_content(status, context)


def without_content(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return `status` with its error texts removed, and with no further attempt allowed.

    This is applied last in every change to a pruned or erased effect. So whatever the other rules
    decide, the effect is never sent with an empty payload, and no late error message stores its
    content again.
    """
    status = replace(status, error="", lookup_note="", wait=None)
    is_open = status.state in (State.PENDING, State.UNKNOWN)
    return after_cancel(status, context) if is_open else status
