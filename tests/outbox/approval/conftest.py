import pytest

from tests.support.provider import Provider
from tests.support.transitions import unlisted_transitions


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def approvals(app):
    """`Operations.approvals`. Afterwards, the stored history and the waiting list must be sound."""
    yield app.operations.approvals
    history = app.sql("SELECT state_before, kind, state_after FROM outbox.events")
    assert unlisted_transitions(history) == []
    awaiting = [effect.seq for effect in app.operations.each() if effect.awaits_approval]
    assert sorted(awaiting) == [
        seq for (seq,) in sorted(app.sql("SELECT seq FROM outbox.approvals"))
    ]
