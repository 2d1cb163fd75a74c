"""Callers of `once` on a database that is paused, or has gone back in time."""

from contextlib import suppress

import pytest

from idempotency import Job, current_effect, once
from outbox import ABSENT, Found, NotApplied, OutcomeUnknown
from outbox.operations import restores as restore_actions
from tests.idempotency.support import Script
from tests.outbox.recovery.test_restores import back_up  # noqa: F401 (a fixture)
from tests.support.waiting import wait_until


def test_a_pause_stops_calls_but_not_replays(app):
    script = Script("a", NotApplied("busy"), "b", "c")
    charge = once(app.box, "charge", key=lambda key: key)(lambda key: script())
    charge("a")
    with pytest.raises(NotApplied, match="busy"):
        charge("b")
    app.operations.pause("charge", reason="an incident")
    for key in "bc":
        with pytest.raises(NotApplied, match="paused"):
            charge(key)
    assert charge("a") == "a"
    app.operations.resume("charge", reason="it is over")
    assert (charge("b"), charge("c")) == ("b", "c")


def test_what_a_restore_forgot_is_not_made_again(app, back_up):  # noqa: F811
    ledger, asked, refusals = [], [], [NotApplied()]

    def make(key):
        if refusals:
            raise refusals.pop()
        ledger.append(current_effect().id)
        return key

    def find(effect):
        asked.append(effect.key)
        return Found(effect.key) if effect.id in ledger else ABSENT

    def when_known(key):
        with suppress(OutcomeUnknown):
            return charge(key)

    mail = once(app.box, "mail", key=lambda key: key)(make)
    quick = {"settle": 0, "timeout": 0, "lease": "1s"}
    charge = once(app.box, "charge", key=lambda key: key, lookup=find, **quick)(make)
    app.configure()
    with pytest.raises(NotApplied):
        mail("unfinished")
    restore = back_up()
    assert (mail("unfinished"), charge("erased")) == ("unfinished", "erased")
    restore()

    with pytest.raises(OutcomeUnknown):
        mail("unfinished")
    assert (charge("erased"), wait_until(lambda: when_known("new"))) == ("erased", "new")
    restore_actions.end(app.box.ledger, "test", "all is replayed")
    assert (charge("later"), "new" in asked, "later" in asked) == ("later", True, False)
    assert len(ledger) == len(set(ledger)) == 4


def test_a_name_with_no_contract_is_held_and_its_calls_can_be_settled(app, back_up):  # noqa: F811
    sent = []

    @once(app.box, "mail", key=lambda key: key)
    def mail(key):
        sent.append(key)

    app.configure()
    restore = back_up()
    mail("erased")
    restore()
    for key in ("erased", "erased", "urgent", "new"):
        with pytest.raises(OutcomeUnknown, match="outbox restored --done"):
            mail(key)
    assert "Held after a restore: mail" in app.cli("show", "mail", "new").stdout

    app.write("export.csv", f"reference\n{app.box.ledger.effect_id('mail', 'erased')}\n")
    app.cli("audit", "mail", "--file", "export.csv", "--apply", "--reason", "restored")
    app.cli("resolve", "mail", "urgent", "--not-applied", "--force", "--reason", "not there")
    mail("urgent")
    assert "mail" in app.cli("restored", "--done", "--reason", "audited").stdout
    for key in ("erased", "new", "later"):
        mail(key)
    assert sent == ["erased", "urgent", "new", "later"]
    assert app.history("mail", "new") == ["held", "released", "applied"]


def test_a_job_stops_at_a_held_step_and_goes_on_when_the_restore_is_ended(app):
    ran = []

    def run():
        with Job(app.box, "report", key="k") as job:
            job.step("read", ran.append, "read", repeatable=True)
            job.step("send", ran.append, "send")

    restore_actions.declare(app.box.ledger, "ops", "a backup")
    with pytest.raises(OutcomeUnknown, match="restored --done"):
        run()
    assert (ran, restore_actions.end(app.box.ledger, "ops", "audited")) == (
        ["read"],
        ["report/send"],
    )
    run()
    assert ran == ["read", "send"]
