import pytest

from idempotency import ToolCall, once, tool
from outbox import Found, InvalidKey, NotApplied, Rejected
from tests.idempotency.support import Script, resolve
from tests.support.marks import only_sqlite


def mailer(app, script, name="send_mail", **options):
    return tool(app.box, name, **options)(lambda to: script())


def test_every_ending_is_a_value_and_the_same_on_replay(app):
    script = Script("id-1", Rejected("no such address"), TimeoutError("slow"), object())
    send = mailer(app, script)
    people = list(enumerate(["ann", "ann", "ann", "bob"]))
    first = [send(ToolCall("chat-1", 3, call), to) for call, to in people]
    again = [send(ToolCall("chat-1", 3, call), to=to) for call, to in people]
    assert [result.status for result in again] == ["applied", "failed", "unknown", "applied"]
    assert (first[:3], first[0].value, script.calls) == (again[:3], "id-1", 4)
    assert "no such address" in again[1].message
    assert "Check whether it took effect" in str(again[2])
    assert "not available" in again[3].message
    assert app.operations.status().stalled_jobs == []
    resolve(app, "send_mail", "chat-1:3:2", result="id-3")
    assert send(ToolCall("chat-1", 3, 2), "ann").value == "id-3"


@only_sqlite
def test_a_turn_that_the_model_words_differently_does_not_act_again(app):
    script, at = Script("id-1"), ToolCall("chat-1", 0)
    assert mailer(app, script)(at, "ann").status == "applied"
    for result in (mailer(app, script)(at, "Ann"), mailer(app, script, "send_sms")(at, "ann")):
        assert (result.status, script.calls) == ("unknown", 1)
        assert "already made a different call" in result.message


@only_sqlite
async def test_failed_is_said_only_when_it_is_certain(app):
    script = Script(NotApplied("busy"), TimeoutError(), Rejected("duplicate"))

    @tool(app.box, "send_mail", dedupes_for="24h")
    async def send(to):
        return script()

    results = [await send(ToolCall(1, 0), "ann") for _ in range(3)]
    assert [result.status for result in results] == ["failed", "unknown", "unknown"]
    assert "bad arguments" in (await send(ToolCall(1, 1), recipient="ann")).message


def test_a_models_call_id_is_no_key():
    with pytest.raises(InvalidKey, match="not a position"):
        ToolCall("chat-1", 0, "call_Xk29")


@only_sqlite
def test_the_message_has_the_result(app):
    assert mailer(app, Script({"id": 7}))(ToolCall("chat", 0), "ann").message.endswith('{"id":7}')


@only_sqlite
@pytest.mark.parametrize(
    ("contract", "status", "calls"),
    [
        ({"dedupes_for": "1h"}, "applied", 2),
        ({"lookup": lambda _: Found("id-1")}, "applied", 1),
        ({}, "unknown", 1),
    ],
)
def test_the_contract_of_an_inner_once_settles_a_repeat(app, contract, status, calls):
    script = Script(TimeoutError(), "id-1")
    inner = once(app.box, "mail", key=lambda to: to, **contract)(lambda to: script())
    send = tool(app.box, "send_mail")(inner)
    assert send(ToolCall("chat", 0), "ann").status == "unknown"
    assert (send(ToolCall("chat", 1), "ann").status, script.calls) == (status, calls)
