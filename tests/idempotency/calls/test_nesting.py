"""An inner wrapped call's NotApplied or Rejected does not settle the call around it."""

import pytest

from idempotency import ToolCall, once, tool
from outbox import NotApplied, OutcomeUnknown, Rejected
from tests.idempotency.support import Script
from tests.support.marks import only_sqlite

pytestmark = only_sqlite


def checkout(app, refusal, **options):
    charge, mail = Script(1, 2), once(app.box, "mail", key="k")(Script(refusal, "sent"))
    return once(app.box, "checkout", key="k", **options)(lambda: [charge(), mail()]), charge


@pytest.mark.parametrize("refusal", [NotApplied, Rejected])
def test_what_the_outer_call_did_first_is_not_done_again(app, refusal):
    outer, charge = checkout(app, refusal())
    with pytest.raises(refusal):
        outer()
    with pytest.raises(OutcomeUnknown):
        outer()
    assert charge.calls == 1


@pytest.mark.parametrize("options", [{"not_applied": NotApplied}, {"dedupes_for": "forever"}])
def test_the_outer_call_can_say_that_it_may_run_again(app, options):
    outer, _ = checkout(app, NotApplied(), **options)
    with pytest.raises(NotApplied):
        outer()
    assert not app.box.get("checkout", "k").in_doubt
    assert outer() == [2, "sent"]


def test_a_tool_that_is_nothing_but_a_wrapped_call_fails_with_it(app):
    mail = tool(app.box, "tool")(once(app.box, "mail", key="k")(Script(Rejected("no"))))
    assert mail(ToolCall("chat", 0)).status == "failed"
