"""Calls that are made while a cursor is open belong to its run."""

import pytest

from idempotency import once
from tests.support.cursors import open_job, page


def test_the_next_run_hears_of_a_call_whose_outcome_is_unknown(app):
    @once(app.box, "charge", key=lambda order: ("order", order))
    def charge(order):
        raise TimeoutError

    with open_job(app) as cursor:
        page(app, cursor, 6)
        with pytest.raises(TimeoutError):
            charge(7)
    with open_job(app) as cursor:
        assert [(effect.key, effect.state) for effect in cursor.unsettled] == [
            ("order:7", "unknown")
        ]
    assert app.box.cursors.origin("charge", "order:7").position == 6
