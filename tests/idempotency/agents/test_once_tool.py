"""What `once_tool` promises on every agent framework, judged by the provider's ledger."""

import asyncio
import os
import signal
from importlib import import_module
from types import SimpleNamespace

import pytest
from sqlalchemy import make_url

from idempotency import Job, once
from outbox import Outbox
from tests.idempotency.agents.frameworks.common import ticket_lookup, ticket_tool
from tests.idempotency.support import lapse_leases, prune, resolve
from tests.support.database_proxy import Proxy
from tests.support.manual import ROOT
from tests.support.marks import only_postgresql, only_sqlite
from tests.support.provider import HANG_UP, Response

each_framework = pytest.mark.parametrize("framework", ["langgraph", "pydantic_ai", "openai"])


@pytest.fixture
def desk(framework, app, provider):
    """A help desk: `agent(**options)` has a ticket tool and a tool that checks on it."""
    module = import_module(f"tests.idempotency.agents.frameworks.on_{framework}")

    def agent(function=None, **options):
        guard = module.once_tool(app.box, **options)
        tool = guard(function or ticket_tool(provider.url))
        return module.Driver(app.folder, tool, guard.check_tool())

    def lose_replies():
        provider.script = lambda r: (provider.apply(r) or HANG_UP) if r.method == "POST" else None

    def titles():
        return [request.json for request in provider.ledger]

    return SimpleNamespace(module=module, agent=agent, titles=titles, lose_replies=lose_replies)


def check(results):
    return "check_outcome", {"reference": results[0].split()[-1]}


@only_postgresql
@each_framework
def test_a_run_that_is_killed_in_mid_tool_and_resumed_acts_once(framework, desk, app, provider):
    plan = [["printer"], ["printer"], ["door"]]
    program = f"""
        import pathlib, sys
        from tests.idempotency.agents.frameworks import common, on_{framework} as framework
        from outbox import Outbox

        tool = framework.once_tool(Outbox(sys.argv[1]))(common.ticket_tool(sys.argv[2]))
        framework.Driver(pathlib.Path(), tool).ask("Help!", {plan})
    """

    def kill_at_the_second_ticket(request):
        if len(provider.writes) == 2 and request.method == "POST":
            provider.apply(request)
            os.kill(process.pid, signal.SIGKILL)
            return HANG_UP
        return None

    provider.script = kill_at_the_second_ticket
    app.write("agent.py", program)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    process = app.spawn_python("agent.py", app.url, provider.url, env=environment)
    assert process.wait() == -signal.SIGKILL
    lapse_leases(app)

    results = desk.agent(lookup=ticket_lookup(provider.url)).resume("Help!", plan)
    assert results == ["ticket for printer", "found printer", "ticket for door"]
    assert desk.titles() == ["printer", "printer", "door"]


@only_sqlite
@each_framework
def test_calls_that_are_meant_all_happen(desk):
    agent = desk.agent()
    assert agent.ask("Help!", [["a", "a"], ["a"]]) == ["ticket for a"] * 3
    agent.ask("Help!", [["a"]])  # the same words, later in the conversation
    held, made = agent.ask("One more", [["a"], ["a"]], history=False)  # the rest was trimmed
    assert "make your call again" in held and made == "ticket for a"
    assert agent.ask("Help!", [["a"]], chat="another") == ["ticket for a"]
    assert desk.titles() == ["a"] * 6


@each_framework
def test_a_model_that_is_asked_again_does_not_act_again(desk):
    agent = desk.agent()
    agent.ask("Help!", [["a", "b"], ["a"]], history=False)
    results = agent.ask("Help!", [["b"], ["a", "a"], ["c"]], history=False)
    assert results == [f"ticket for {title}" for title in "baac"]
    assert sorted(desk.titles()) == ["a", "a", "b", "c"]


@only_sqlite
@each_framework
def test_a_model_that_rewords_a_lost_call_is_told_of_it_first(desk):
    agent = desk.agent()
    agent.ask("Help!", [["printer"], ["door"]], history=False)
    *held, door, other = agent.ask("Help!", [["Printer", "Door"], ["door"], ["x"]], history=False)
    for message in held:
        assert '{"title":"printer"}' in message and "ticket for door" in message
    assert (door, other) == ("ticket for door", "ticket for x")
    assert desk.titles() == ["printer", "door", "x"]


@only_sqlite
@each_framework
def test_a_run_that_is_resumed_with_other_words_hears_of_its_lost_calls(desk):
    agent = desk.agent()
    agent.ask("Help at 9:00!", [["a"], ["b"]], history=False)
    [reworded] = agent.ask("Help at 9:01!", [["A"]], history=False)
    a, b, c = agent.ask("Help at 9:02!", [["a"], ["b"], ["c"]])
    assert "ticket for a" in reworded and "ticket for a" in a and "ticket for b" in b
    assert (c, agent.ask("More", [["c"], ["d"]])) == ("ticket for c", [c, "ticket for d"])
    assert desk.titles() == ["a", "b", "c", "c", "d"]


@only_sqlite
@each_framework
def test_an_unknown_call_is_not_made_again_until_the_model_has_its_outcome(desk, app):
    agent = desk.agent()
    desk.lose_replies()
    results = agent.ask("Help!", [["a"], ["a"], [check]]) + agent.ask("Again!", [["a"]])
    assert all("It is unknown whether create_ticket took effect" in text for text in results)
    [(key,)] = app.sql("SELECT key FROM outbox.effects")
    resolve(app, "create_ticket", key, result="T-7")
    [told] = agent.ask("And now?", [["a"]])
    assert "counts as an earlier" in told and "T-7" in told
    assert desk.titles() == ["a"]
    agent.ask("Another!", [["a"]])
    assert desk.titles() == ["a", "a"]


@only_sqlite
@each_framework
def test_the_model_can_check_an_unknown_call_of_its_own_conversation(desk, provider):
    agent = desk.agent(lookup=ticket_lookup(provider.url))
    desk.lose_replies()
    unknown, checked = agent.ask("Help!", [["a"], [check]])
    assert "succeeded" in checked and "found a" in checked
    foreign = [lambda _: check([unknown]), lambda _: check(["nonsense"])]
    assert all("No call has" in text for text in agent.ask("Help!", [foreign], chat="another"))
    assert desk.titles() == ["a"]


@only_sqlite
@each_framework
def test_a_run_with_no_conversation_is_refused_unless_the_tool_has_a_key(desk):
    with pytest.raises(Exception, match=r"Nothing ran.*(thread|conversation|group)_id.*key="):
        desk.agent().ask("Help!", [["a"]], chat=None, history=False)
    agent = desk.agent(key=lambda title: title)
    for chat in (None, "chat"):
        assert agent.ask("Help!", [["a"], ["a"]], chat, history=False) == ["ticket for a"] * 2
    assert "bad arguments (The key is empty" in agent.ask("Help!", [[""]])[0]
    assert desk.titles() == ["a"]


@only_sqlite
@each_framework
def test_an_async_tool_keeps_its_schema_and_takes_a_tenant(desk, app):
    async def create_ticket(title: "str", *, urgent: bool = False) -> int:
        """Open a ticket.

        Args:
            title: What is wrong.
        """
        return 7

    agent = desk.agent(create_ticket, tenant="acme", subject=lambda title: ("user", title))
    assert desk.module.describe(agent.tools[0]) == desk.module.describe(create_ticket)
    if desk.module.__name__.endswith("langgraph"):  # its SQLite checkpointer is not async
        config = {"configurable": {"thread_id": "chat"}}
        asyncio.run(agent.agent([["ann"]]).ainvoke({"messages": ["Help!"]}, config))
    else:
        agent.ask("Help!", [["ann"]])
    [(key,)] = app.sql("SELECT key FROM outbox.effects")
    effect = app.box.get("create_ticket", key)
    assert (agent.results, effect.tenant, effect.subject) == (["7"], "acme", "user:ann")


@only_sqlite
@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_a_model_that_gives_every_call_one_id_is_understood(desk):
    agent = desk.agent()
    agent.new_id = lambda n: f"call_{n}"
    for plan in ([["a"], ["a"], ["b"]], [["b", "a"], ["a"]]):
        agent.ask("Help!", plan, history=False)
    agent.ask("One more", [["a"], ["a"]], history=False)
    assert desk.titles() == ["a", "a", "b", "a"]


@only_sqlite
@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_the_contract_of_an_inner_once_decides_about_a_resend(desk, app, provider):
    provider.script = lambda request: Response(500) if request.attempt == 1 else None
    inner = once(app.box, "tickets", key=lambda title: title, dedupes_for="1h")
    unknown, resent = desk.agent(inner(ticket_tool(provider.url))).ask("Help!", [["a"], ["a"]])
    assert "unknown" in unknown and "ticket for a" in resent
    assert len({request.key for request in provider.writes}) == 1


@only_sqlite
@pytest.mark.parametrize(
    ("framework", "is_inner"), [("langgraph", False), ("openai", False), ("pydantic_ai", True)]
)
def test_a_call_that_needs_approval_is_made_when_the_model_repeats_it_afterwards(
    desk, app, provider, is_inner
):
    approval = {"approval": lambda title: title != "small"}
    inner = once(app.box, "tickets", key=lambda title: title, **approval)(ticket_tool(provider.url))
    agent = desk.agent(inner) if is_inner else desk.agent(**approval)
    *waiting, _ = agent.ask("Help!", [["a"], ["a"], ["b"], ["small"]])
    assert all("waits for a person's approval" in text for text in waiting)
    name = "tickets" if is_inner else "create_ticket"
    keys = app.sql("SELECT key FROM outbox.effects WHERE destination = :d ORDER BY seq", d=name)
    app.operations.approvals.approve(name, keys[0].key, reason="fine")
    app.operations.approvals.deny(name, keys[1].key, reason="too dear")
    approved, denied = agent.ask("Go on", [["a"], ["b"]])
    assert approved == "ticket for a" and "nothing changed" in denied and "too dear" in denied
    assert desk.titles() == ["small", "a"]


@only_sqlite
@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_a_tenant_gets_no_result_of_another_that_has_the_same_key(desk, provider, caplog):
    options = {"key": lambda: "k", "tenant": lambda title: title}
    agent = desk.agent(lookup=ticket_lookup(provider.url), **options)
    desk.lose_replies()
    _, checked, other = agent.ask("Help!", [["acme"], [check], ["zeta"]])
    assert checked == "The outcome of create_ticket: applied."
    assert "was not run" in other and "reference" not in other and "acme" not in other
    assert "RemoteDisconnected" in caplog.text


@only_sqlite
@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_an_encrypted_ledger_hides_the_digests_and_still_knows_earlier_calls(desk, app):
    desk.agent().ask("Help!", [["a"]], history=False)
    app.box = Outbox(app.engine, namespace="test", encryption_keys=["A" * 43 + "="])
    for _ in range(2):
        desk.agent().ask("Help!", [["a"], ["b"]], history=False)
    plain, keyed, *_ = app.sql("SELECT request, arguments FROM outbox.agent_calls ORDER BY number")
    assert (desk.titles(), set(plain) & set(keyed)) == (["a", "b"], set())


@only_sqlite
@each_framework
def test_a_call_in_a_step_has_its_subject_unless_its_key_is_shared(desk, app):
    own, shared = desk.agent(), desk.agent(name="shared", key=lambda title: title)
    job = Job(app.box, "agent", key="1", subject="jane")
    job.step("own", lambda: own.ask("Help!", [["a"]]) and None)
    job.step("keyed", lambda: shared.ask("Help!", [["b"]], history=False) and None)
    erased = app.operations.erase(subject="jane", reason="asked")
    assert set(erased.found) == {"agent/own", "agent/keyed", "create_ticket"}
    [held] = own.ask("Well?", [["c"]], history=False)
    assert "erased arguments" in held and "ticket for a" not in held


@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_the_record_of_a_call_is_pruned_with_its_effect(desk, app):
    agent = desk.agent()
    for ticket, rows in (("a", 1), ("b", 1)):
        prune(app)
        agent.ask(f"Fix {ticket}", [[ticket]])
        app.operations.prune("1d")
        assert app.sql("SELECT count(*) FROM outbox.agent_calls") == [(rows,)]


@only_postgresql
@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_a_call_that_loses_the_database_is_made_once_when_the_model_repeats_it(desk, app):
    with Proxy(make_url(app.url).port) as proxy:
        app.box = Outbox(proxy.in_front_of(app.url))
        app.box.ledger.check()
        proxy.cut_answer = b"INSERT 0 1"
        cut_off, repeated = desk.agent().ask("Help!", [["a"], ["a"]])
        app.box.close()
    assert "safe to call it again" in cut_off
    assert (repeated, desk.titles()) == ("ticket for a", ["a"])
