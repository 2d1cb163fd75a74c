"""What happens when a model repeats a tool call whose outcome it was never told."""

import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from idempotency import ToolCall, tool
from outbox import ABSENT, NotApplied, Rejected
from outbox.db.sql import Sql
from outbox.operations import Action
from outbox.store.idempotency import tool_calls
from tests.idempotency.agents.test_tools import mailer
from tests.idempotency.support import CLIENT, Script, lapse_leases, resolve
from tests.support.marks import only_postgresql, only_sqlite


def test_an_equal_call_reports_the_unknown_one_until_the_model_has_learnt_its_end(app):
    script = Script(TimeoutError("slow"), "id-2")
    send = mailer(app, script)
    assert send(ToolCall("chat", 1), "ann").status == "unknown"
    repeat = send(ToolCall("chat", 2), to="ann")
    assert (repeat.status, script.calls) == ("unknown", 1)
    assert "call of turn 1" in repeat.message and "slow" in repeat.message
    assert app.counts("send_mail") == {"unknown": 1}
    assert str(script.ids[0]) == app.box.ledger.effect_id("send_mail", "chat:1:0")

    resolve(app, "send_mail", "chat:1:0", result="id-1")
    assert send(ToolCall("chat", 3), "ann").value == "id-1"
    assert send(ToolCall("chat", 4), "ann").value == "id-2"  # it knows, so it means another
    resumed = [send(ToolCall("chat", turn), "ann").value for turn in (1, 2, 3, 4)]
    assert (resumed, script.calls) == (["id-1", "id-1", "id-1", "id-2"], 2)


def test_other_arguments_tools_and_conversations_are_not_held_up(app):
    script = Script(TimeoutError(), "bob", "sms", "other", "prefix")
    send = mailer(app, script)
    send(ToolCall("chat:1", 1), "ann")
    assert send(ToolCall("chat:1", 2), "bob").value == "bob"
    assert mailer(app, script, "send_sms")(ToolCall("chat:1", 3), "ann").value == "sms"
    assert send(ToolCall("chat:2", 1), "ann").value == "other"
    assert send(ToolCall("chat", 1), "ann").value == "prefix"


def test_an_equal_amount_is_a_repeat_however_it_is_spelt(app):
    script = Script(TimeoutError())
    pay = tool(app.box, "pay")(lambda amount: script())
    for turn, amount in enumerate(["19.9", "19.90"]):
        assert pay(ToolCall("chät", turn), Decimal(amount)).status == "unknown"
    assert script.calls == 1


@pytest.mark.parametrize("abandoned", [False, True])
def test_a_call_that_was_unknown_before_the_upgrade_counts_too(app, abandoned):
    script = Script(TimeoutError())
    send = mailer(app, script)
    send(ToolCall("chat:1", 1), "ann")
    app.sql("DELETE FROM outbox.tool_calls")
    if abandoned:
        resolve(app, "send_mail", "chat\\:1:1:0", Action.ABANDON)
    assert (send(ToolCall("chat:1", 2), "ann").status, script.calls) == ("unknown", 1)


@only_sqlite
@pytest.mark.parametrize(
    ("first", "options"),
    [
        (NotApplied("busy"), {}),
        (TimeoutError(), {"dedupes_for": "24h"}),
        (TimeoutError(), {"lookup": lambda _: ABSENT, "settle": 0, "trust_absent": True}),
    ],
)
def test_a_repeat_that_the_rules_allow_goes_out_under_the_first_id(app, first, options):
    script = Script(first, "sent")
    send = mailer(app, script, **options)
    send(ToolCall("chat", 1), "ann")
    assert send(ToolCall("chat", 2), "ann").value == "sent"
    assert script.ids[0] == script.ids[1]
    # The second turn is generated again, in other words.
    for other in (send, mailer(app, script, "send_sms")):
        assert "a different call" in other(ToolCall("chat", 2), "Ann").message
    assert script.calls == 2


@only_sqlite
def test_a_call_that_was_answered_or_never_made_holds_up_no_other(app):
    script = Script(Rejected("full"), "sent", "sms", "again")
    send = mailer(app, script)
    assert [send(ToolCall("chat", n), "ann").status for n in (1, 2)] == ["failed", "applied"]
    mailer(app, script, "send_sms")(ToolCall("chat", 3), "ann")
    assert "a different call" in send(ToolCall("chat", 3), "ann").message
    assert send(ToolCall("chat", 4), "ann").value == "again"
    assert app.sql("SELECT * FROM outbox.tool_calls") == []


def test_of_racing_equal_calls_one_is_made(app):
    start, others_are_back, made = threading.Barrier(6), threading.Semaphore(0), []

    @tool(app.box, "send_mail", wait=0)
    def send(to):
        made.append(to)
        assert all(others_are_back.acquire(timeout=20) for _ in range(5))

    def race(turn):
        start.wait()
        result = send(ToolCall("chat", turn), "ann")
        others_are_back.release()
        return result.status

    with ThreadPoolExecutor(6) as threads:
        statuses = sorted(threads.map(race, range(6)))
    assert (made, statuses) == (["ann"], ["applied"] + ["unknown"] * 5)


def test_a_call_that_was_lost_with_its_process_is_not_made_by_the_next(app, provider):
    program = """
        import os
        from idempotency import ToolCall, tool

        @tool(Outbox(sys.argv[2]), "send_mail")
        def send(to):
            post(sys.argv[1])
            os.kill(os.getpid(), 9)

        send(ToolCall("chat", 1), "ann")
    """
    app.write("agent.py", CLIENT + program)
    assert app.spawn_python("agent.py", provider.url, app.url).wait() == -9
    script = Script()
    send = mailer(app, script, wait=0)
    assert "still running" in send(ToolCall("chat", 2), "ann").message
    lapse_leases(app)
    assert "unknown whether" in send(ToolCall("chat", 3), "ann").message
    assert (len(provider.writes), script.calls) == (1, 0)


def test_equal_calls_that_one_turn_asks_for_side_by_side_are_both_made(app):
    made = []

    @tool(app.box, "add_to_cart", wait=0)
    def add(item):
        made.append(item)
        if len(made) > 1:
            return None
        with ThreadPoolExecutor(1) as thread:  # the second call starts while this one is running
            return thread.submit(add, ToolCall("chat", 1, 1), item).result().status

    assert (add(ToolCall("chat", 1, 0), "egg").value, made) == ("applied", ["egg", "egg"])


def test_an_unknown_call_holds_up_an_equal_one_of_its_own_turn_too(app):
    script = Script(TimeoutError())
    send = mailer(app, script)
    assert [send(ToolCall("chat", 1, n), "ann").status for n in (0, 1)] == ["unknown"] * 2
    assert script.calls == 1


@only_postgresql
def test_a_first_call_spends_two_statements_on_repeats(app, monkeypatch):
    send, sent = mailer(app, Script("a", "b")), []
    send(ToolCall("chat", 1), "ann")
    ours = {sql for sql in vars(tool_calls).values() if isinstance(sql, Sql)}
    bind = Sql.bind
    monkeypatch.setattr(Sql, "bind", lambda sql, *rest: sent.append(sql) or bind(sql, *rest))
    assert send(ToolCall("chat", 2), "ann").value == "b"
    assert len([sql for sql in sent if sql in ours]) == 2
