"""How `once_tool` meets each framework's own features: pauses, retries, subgraphs and handoffs."""

import asyncio
import threading
from typing import Annotated, Any

import pytest

from outbox import InvalidKey, SettingsError
from tests.idempotency.agents.frameworks import on_langgraph, on_openai, on_pydantic_ai
from tests.idempotency.support import Script
from tests.support import manual
from tests.support.marks import only_sqlite
from tests.support.waiting import wait_until

# isort: split
# The imports above have switched off these frameworks' telemetry.
import agents
import pydantic_ai
from agents.testing import ScriptedModel, function_call
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, RetryPolicy, interrupt

pytestmark = only_sqlite
THREAD = {"configurable": {"thread_id": "chat"}}
HELP = {"messages": [("user", "Help!")]}


def driver(framework, app, function, **options):
    return framework.Driver(app.folder, framework.once_tool(app.box, **options)(function))


def scripted(script):
    def create_ticket(title: str) -> str:
        """Open a ticket."""
        return script()

    return create_ticket


def with_langgraphs_context(
    title: str, runtime: ToolRuntime, config: RunnableConfig, id: Annotated[str, InjectedToolCallId]
) -> str:
    """Open a ticket."""
    assert id == runtime.tool_call_id
    return config["configurable"]["thread_id"]


def with_pydantic_ais_context(ctx: pydantic_ai.RunContext[None], title: str) -> str:
    """Open a ticket."""
    return ctx.conversation_id


def with_openais_context(ctx: agents.RunContextWrapper[Any], title: str) -> str:
    """Open a ticket."""
    return ctx.run_config.group_id


@pytest.mark.parametrize(
    ("framework", "function"),
    [
        (on_langgraph, with_langgraphs_context),
        (on_pydantic_ai, with_pydantic_ais_context),
        (on_openai, with_openais_context),
    ],
)
def test_a_tool_may_take_the_context_itself(app, framework, function):
    agent = driver(framework, app, function, name="tickets", conversation=lambda _: 42)
    assert framework.describe(agent.tools[0]) == framework.describe(function)
    assert agent.ask("Help!", [[lambda _: (function.__name__, {"title": "a"})]]) == ["chat"]
    [(key,)] = app.sql("SELECT key FROM outbox.effects")
    assert key.startswith("42:") and app.box.get("tickets", key).payload == {"title": "a"}


def test_langgraph_interrupts_a_tool_that_is_declared_to_ask_before_it_acts(app):
    made = []

    def create_ticket(title: str) -> str:
        """Open a ticket."""
        made.append(interrupt("May I?"))
        return "T-1"

    declared = driver(on_langgraph, app, create_ticket, not_applied=GraphInterrupt)
    agent = declared.agent([["a"]], checkpointer=InMemorySaver())
    assert agent.invoke(HELP, THREAD)["__interrupt__"][0].value == "May I?"
    agent.invoke(Command(resume="yes"), THREAD)
    assert (made, declared.results) == (["yes"], ["T-1"])

    with pytest.raises(SettingsError, match="not_applied=GraphInterrupt"):
        driver(on_langgraph, app, create_ticket).ask("Help!", [["a"]], chat="another")
    assert app.counts("create_ticket") == {"succeeded": 1, "unknown": 1}


def test_langgraphs_subgraphs_each_act_once_although_a_retry_policy_runs_them_again(app):
    script, failures = Script("T-1", "T-2"), [ConnectionError(), ConnectionError()]
    desk = driver(on_langgraph, app, scripted(script))

    def team(state):
        desk.agent([["a"]], checkpointer=False).invoke(HELP)
        if len(failures) == 3 - script.calls:
            raise failures.pop()

    graph, retry = StateGraph(MessagesState), RetryPolicy(initial_interval=0, jitter=False)
    graph.add_node("north", team, retry_policy=retry).add_node("south", team, retry_policy=retry)
    graph.add_edge(START, "north").add_edge("north", "south").compile().invoke(HELP, THREAD)
    assert (script.calls, failures, desk.results) == (2, [], ["T-2"])


def test_a_langchain_tool_that_is_invoked_directly_needs_a_key(app):
    script, ticket = Script(TimeoutError()), {"title": "a"}
    with pytest.raises(InvalidKey, match="Run it with a ToolNode"):
        tool(on_langgraph.once_tool(app.box)(scripted(script))).invoke(ticket)
    keyed = tool(on_langgraph.once_tool(app.box, key=lambda title: title)(scripted(script)))
    assert all("unknown whether" in keyed.invoke(ticket) for _ in range(2))
    assert script.calls == 1


def test_a_langgraph_tool_that_returns_a_command_is_not_run_again_for_it(app):
    script = Script("T-1")

    def create_ticket(title: str, runtime: ToolRuntime) -> Command:
        """Open a ticket."""
        reply = ToolMessage(script(), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [reply]})

    desk = driver(on_langgraph, app, create_ticket)
    [first], [again] = (desk.ask("Help!", [["a"]], history=False) for _ in range(2))
    assert (first, script.calls) == ("T-1", 1) and "succeeded, but" in again


def test_model_retry_runs_a_tool_again_only_if_it_is_declared_to_mean_that_nothing_happened(app):
    script = Script(*[pydantic_ai.ModelRetry("busy")] * 2, "T-1")
    results = driver(on_pydantic_ai, app, scripted(script)).ask("Help!", [["a"], ["a"]])
    assert all("unknown whether" in text and "busy" in text for text in results)
    assert script.calls == 1

    declared = driver(on_pydantic_ai, app, scripted(script), not_applied=pydantic_ai.ModelRetry)
    assert declared.ask("Help!", [["a"], ["a"]], chat="another") == ["busy", "T-1"]


def test_a_tool_that_outlives_pydantic_ais_timeout_is_not_run_by_the_retry(app):
    timed_out, script = threading.Event(), Script("T-1")
    slow = scripted(lambda: timed_out.wait(30) and script())
    desk = driver(on_pydantic_ai, app, slow)

    def retry(results):
        timed_out.set()
        wait_until(lambda: app.sql("SELECT 1 FROM outbox.agent_calls WHERE told = 'applied'"))
        agent.toolsets[0].timeout = None
        return "create_ticket", {"title": "a"}

    agent = desk.agent([["a"], [retry]], tool_timeout=0.05)
    asyncio.run(agent.run("Help!", conversation_id="chat"))
    assert "Timed out" in desk.results[0] and "T-1" in desk.results[1]
    assert script.calls == 1


async def test_pydantic_ai_resumes_a_deferred_tool_in_a_conversation_that_it_named(app):
    script = Script(pydantic_ai.ApprovalRequired(), "T-1")
    desk = driver(on_pydantic_ai, app, scripted(script), not_applied=pydantic_ai.ApprovalRequired)
    greeted = await desk.agent([]).run("Hello")
    agent = desk.agent([["a"]], output_type=[str, pydantic_ai.DeferredToolRequests])
    paused = await agent.run("Help!", message_history=greeted.all_messages())
    approvals = {call.tool_call_id: True for call in paused.output.approvals}
    approved = pydantic_ai.DeferredToolResults(approvals=approvals)
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=approved)
    assert (desk.results, len(set(script.ids))) == (["T-1"], 1)


async def test_openai_runs_each_approved_call_once_from_a_saved_run_state(app):
    script, config = Script("T-1", "T-2", "T-3"), agents.RunConfig(group_id="chat")
    desk = driver(on_openai, app, scripted(script))
    agent = desk.agent([["a"], ["a"], ["b"]], needs_approval=True)
    result = await agents.Runner.run(agent, "Help!", run_config=config)
    while result.interruptions:
        saved = result.to_state().to_string()
        for _ in range(2):  # the first resume is lost, as in a crash
            state = await agents.RunState.from_string(agent, saved)
            state.approve(state.get_interruptions()[0])
            result = await agents.Runner.run(agent, state, run_config=config)
    assert (desk.results, script.calls) == (["T-1", "T-2", "T-3"], 3)


async def test_openai_keeps_a_call_across_a_handoff_and_a_streamed_rerun(app):
    script, config = Script("T-1", "T-2"), agents.RunConfig(group_id="chat")
    desk = driver(on_openai, app, scripted(script))
    model = ScriptedModel([[function_call("transfer_to_support", {}, call_id="handoff")]])
    triage = agents.Agent("triage", model=model, handoffs=[desk.agent([["handoff"], ["a"]])])
    await agents.Runner.run(triage, "Help!", run_config=config)
    rerun = agents.Runner.run_streamed(desk.agent([["a"], ["a"]]), "Help!", run_config=config)
    async for _ in rerun.stream_events():
        pass
    assert (desk.results, script.calls) == (["T-1", "T-2"], 2)


def test_the_guides(url, tmp_path):
    a, b, c = folders = [tmp_path / name for name in "abc"]
    for folder in folders:
        folder.mkdir()
    pages = [
        manual.run("langgraph", a, model=on_langgraph.Driver(None).model([["printer"]])),
        manual.run("pydantic-ai", b, model=on_pydantic_ai.Driver(None).model([["door"]])),
        manual.run("openai-agents", c, model=on_openai.Driver(None).model([["lamp"]])),
    ]
    assert [list(page.tickets.values()) for page in pages] == [["printer"], ["door"], ["lamp"]]
    for page in pages:
        page.box.close()
