"""Records that are at the provider only, as after a restore that erased their effects."""

import pytest

from idempotency import Job, current_effect, once
from outbox import ActionRefused, OutcomeUnknown, ResultUnavailable
from relay.auditing import Record, audit
from tests.idempotency.support import Script
from tests.relay.auditing.support import found, run


@pytest.mark.parametrize("by_key", [False, True])
async def test_a_replay_of_an_adopted_effect_sends_nothing(app, by_key):
    id = app.box.ledger.effect_id("ship", "erased")
    records = [Record(key="erased", ref="p1") if by_key else Record(id, ref="p1")]
    sent = []
    ship = {"call": sent.append}
    assert run(app, records, ship, apply=True).needs_attention
    report = run(app, records, ship, apply=True, adopt=True, by="ann", complete=True)
    assert ([f.settled for f in report.findings], report.needs_attention) == ([True], False)

    for options in ({"payload": {"n": 1}}, {"payload": b"other", "ordering_key": "a"}):
        receipt = app.enqueue("ship", "erased", **options)
        assert (receipt.created, receipt.state) == (False, "succeeded")
    if app.on_postgresql:
        assert app.sql("SELECT created FROM outbox.enqueue('ship', '1', 'erased')") == [(False,)]
    await app.drain(ship=ship)
    assert (sent, app.counts("ship")) == ([], {"succeeded": 1})
    [event] = app.operations.story("ship", "erased").history
    assert (event.kind, event.actor, "p1" in event.detail) == ("adopted", "ann", True)
    assert found(run(app, records, ship, apply=True, adopt=True, complete=True)) == []


@pytest.mark.parametrize("name", ["mail", "signup/mail"])
def test_a_wrapped_call_or_step_that_was_adopted_is_not_made(app, name):
    script = Script("earlier")
    once(app.box, name, key="earlier").call(script)
    id = app.box.ledger.effect_id(name, "ann:1")
    assert audit(name, [id], settings=app.settings(), apply=True, adopt=True).settled == 1

    def replay(**options):
        if name == "mail":
            return once(app.box, name, key="ann:1", **options).call(script, "any")
        return Job(app.box, "signup", key="ann", **options).step("mail", script, "any")

    assert replay(returns=None) is None
    with pytest.raises(ResultUnavailable, match="was applied"):
        replay(returns=str)
    assert script.calls == 1


def test_only_proof_of_one_of_our_ids_is_adopted(app, ids):
    doubtful = app.box.ledger.effect_id("ship", "doubtful")
    records = ["order-7", Record(doubtful, conclusive=False), ids["stranger"], ids["stranger"]]
    with pytest.raises(ActionRefused, match="--apply"):
        run(app, records, adopt=True)
    report = run(app, records, apply=True, adopt=True)
    assert [f.id for f in report.findings if f.settled] == [ids["stranger"]]
    assert (report.counts["applied_twice"], app.box.get("ship", "doubtful")) == (1, None)


def test_after_a_restore_an_audit_settles_held_calls_and_adopts_the_rest(app, back_up):
    sent = []

    @once(app.box, "mail", key=lambda to: to)
    def mail(to: str, text: str) -> None:
        sent.append((current_effect().id, to))

    app.configure()
    mail("before", "Hello")
    restore = back_up()
    for to in ("replayed early", "replayed late"):
        mail(to, "Hello")
    restore()
    for to in ("replayed early", "new"):
        with pytest.raises(OutcomeUnknown):
            mail(to, "Hello again")

    app.write("sent.csv", "reference,status\n" + "".join(f"{id},sent\n" for id, _ in sent))
    app.cli("audit", "mail", "-f", "sent.csv", "--where", "status=sent", "--apply", "--adopt")
    app.cli("restored", "--done", "--reason", "audited")
    assert "1 pending, with no caller" in app.cli("status", expect=3).stdout
    for to in ("replayed early", "replayed late", "new"):
        mail(to, "Hello again")
    assert [to for _, to in sent] == ["before", "replayed early", "replayed late", "new"]
    app.cli("status")


def test_a_name_whose_every_call_a_restore_erased_can_be_audited(app):
    app.configure()
    app.write("sent.csv", "order\nann\n")
    adopt = ("audit", "mail", "-f", "sent.csv", "--key-field", "order", "--apply", "--adopt")
    assert "no destination 'mail'" in app.cli(*adopt, expect=1).stderr
    app.cli("restored", "--reason", "last night's backup")
    assert "check its spelling" in " ".join(app.cli(*adopt).stdout.split())
    app.cli("restored", "--done", "--reason", "audited")
    script = Script()
    assert (once(app.box, "mail", key="ann", returns=None).call(script), script.calls) == (None, 0)
