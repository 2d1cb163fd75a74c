"""The commonest mistakes get told apart from an outage."""

from contextlib import suppress

import pytest

from idempotency import Job, once
from idempotency.calls import lookups
from outbox import ABSENT, EffectCancelled, Rejected, SettingsError
from tests.idempotency.support import Script, lapse_leases
from tests.support.marks import only_sqlite
from tests.support.waiting import wait_until

pytestmark = only_sqlite


def test_a_misspelt_destination_gets_a_suggestion(app, cli):
    app.enqueue("shipp", "a")
    for command in ("status", "doctor"):
        assert "no such destination. Did you mean 'ship'?" in cli(command, expect=3).out
    assert "Did you mean 'ship'?" in cli("show shi a", expect=1).err
    assert "no effect with the key" in cli("show ship a", expect=1).err


def test_doctor_names_a_lookup_that_is_declared_on_another_database(app, cli, monkeypatch):
    monkeypatch.setattr(lookups, "_declared", {})
    monkeypatch.syspath_prepend(app.folder)
    app.write(
        "misplaced.py",
        """
        from idempotency import once
        from outbox import Outbox
        once(Outbox("sqlite:///other.db"), "charge", key="k", lookup=print)
        """,
    )
    app.write("outbox.toml", f'database = "{app.url}"\nimports = ["misplaced"]')
    [check, *_] = cli("doctor --json").json["checks"]
    assert check["level"] == "warning"
    assert all(word in check["message"] for word in ("charge", "other.db", "app.db"))


def test_show_says_that_running_the_job_again_asks_a_steps_lookup(app, cli):
    with suppress(ZeroDivisionError):
        Job(app.box, "bill", key="7").step("charge", lambda: 1 / 0, lookup=lambda _: ABSENT)
    assert "running the job again asks it" in cli("show bill/charge 7:1").out
    assert "running the job again asks it" in cli("reconcile", expect=3).out


def test_show_names_the_holder_of_a_claim_that_nobody_has_recovered(app, cli):
    def look():
        running = cli("show charge k --json").json
        lapse_leases(app)
        lapsed = cli("show charge k --json").json
        assert (running["state"], running["claim"]["lapsed"]) == ("running", False)
        assert (lapsed["state"], lapsed["claim"]["lapsed"]) == ("unknown", True)
        assert lapsed["claim"]["holder"] in cli("show charge k").out

    once(app.box, "charge", key="k").call(look)
    assert cli("show charge k --json").json["claim"] is None


def test_a_key_function_that_cannot_fit_is_refused_before_any_call(app):
    def charge(order_id, *, cents=0): ...

    once(app.box, "charge", key=lambda order, cents: ("order", order))(charge)
    with pytest.raises(SettingsError, match="order_id, cents"):
        once(app.box, "charge", key=lambda order, other: ("order", order))(charge)


def test_rejected_calls_are_closed_in_bulk_and_then_pruned(app, cli):
    script = Script(Rejected("declined"), Rejected("declined"), Rejected("bad request"))
    for key in "abc":
        with pytest.raises(Rejected):
            once(app.box, "charge", key=key).call(script)
    cli("cancel charge --state failed --error declined --yes --reason told")
    assert app.counts("charge") == {"cancelled": 2, "failed": 1}
    wait_until(lambda: cli("prune --older-than 0s") and app.box.get("charge", "b").pruned)
    with pytest.raises(EffectCancelled):
        once(app.box, "charge", key="b").call(script)
    assert script.calls == 3
