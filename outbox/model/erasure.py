"""The rules for an effect whose content is gone, because it was erased or pruned."""

from msgspec.structs import replace

from outbox.model.rules import DecisionContext, after_cancel
from outbox.model.states import CLOSED, EffectStatus, State


def is_erasable(is_emptied: bool, status: EffectStatus) -> bool:
    """Whether an erasure has work to do. A pruned failure is still to be cancelled."""
    return not is_emptied or status.state is State.FAILED


def after_erasure(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Cancel an effect that is being erased. One that may have been applied becomes unknown."""
    if status.state not in CLOSED:
        status = after_cancel(replace(status, wait=None), context)
    return without_content(status, context)


def without_content(status: EffectStatus, context: DecisionContext) -> EffectStatus:
    """Return the status with no text in it, and with no further attempt allowed.

    Every later change to an effect with no content ends with this. So whatever the other rules
    decide, the effect is never sent empty, and no error brings its content back.
    """
    status = replace(status, error="", lookup_note="", wait=None)
    is_open = status.state in (State.PENDING, State.UNKNOWN)
    return after_cancel(status, context) if is_open else status
