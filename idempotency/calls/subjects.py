"""Gives a job that a relay runs the subject of its effect, so that one erasure reaches both."""

from weakref import WeakKeyDictionary

from outbox.common.stopping import StoppableRun, current_run
from outbox.ledger import Ledger
from outbox.store.delivery import content

_subjects: WeakKeyDictionary[StoppableRun, str | None] = WeakKeyDictionary()


def inherited_subject(ledger: Ledger) -> str | None:
    """Return the subject of the effect whose function a relay is running here, if there is one.

    Claims don't read subjects, so the first call in a run does. Raises JobErased if it is too late.
    """
    if (run := current_run()) is None or run.effect_id is None:
        return None
    if run not in _subjects:
        _subjects[run] = ledger.run(content.subject_of(run.effect_id))
    return _subjects[run]
