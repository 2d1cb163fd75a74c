"""Gives a step or a tool call with no `subject` the subject of the effect that it runs inside.

That effect is a relayed job's, or an enclosing wrapped call's. Erasing the subject then erases the
inner effect along with the outer one.

A `once` call inherits a subject only if its function is itself the function of a step or a tool.
Any other `once` call's key may be shared by many people, who would all lose its result when one of
them is erased.
"""

from contextvars import ContextVar
from weakref import WeakKeyDictionary

from idempotency.calls.attempts import running_effect
from idempotency.calls.requests import CallRequest
from outbox.common.stopping import StoppableRun, current_run
from outbox.ledger import Ledger
from outbox.store.delivery import content

_subjects: WeakKeyDictionary[StoppableRun, str | None] = WeakKeyDictionary()
# True while a step or tool calls a function that `once` wraps. Both store the same result.
is_wrapped_twice: ContextVar[bool] = ContextVar("outbox_is_wrapped_twice", default=False)


def with_inherited_subject(request: CallRequest) -> CallRequest:
    """Return `request`, with a subject filled in if it has none and may inherit one.

    The subject comes from the enclosing wrapped call, or else from the effect whose function a
    relay is running here. Finding the latter may read the database.
    """
    step, subject = request.step, None
    if request.subject is not None:
        return request
    is_tool = request.is_in_conversation or bool(step and not step.is_step)
    if (is_tool or is_wrapped_twice.get()) and (outer := running_effect()):
        subject = outer.subject
    if subject is None and (is_tool or step):
        subject = inherited_subject(request.ledger)
    return request if subject is None else request._replace(subject=subject)


def inherited_subject(ledger: Ledger) -> str | None:
    """Return the subject of the effect whose function a relay is running here, if there is one.

    A relay's claim does not read subjects, so the first use in each run queries the database.
    Raises JobErased if the effect has been erased by then.
    """
    if (run := current_run()) is None or run.effect_id is None:
        return None
    if run not in _subjects:
        _subjects[run] = ledger.run(content.subject_of(run.effect_id))
    return _subjects[run]
