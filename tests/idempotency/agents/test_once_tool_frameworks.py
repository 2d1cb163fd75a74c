"""How `once_tool` meets each framework's own features: pauses, retries, subgraphs and handoffs."""

import asyncio
import operator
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
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, RetryPolicy, Send, interrupt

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


def test_copies_that_send_starts_each_act_once_although_the_graph_is_run_again(app):
    script, heard = Script("T-1", "T-2", "T-3"), []
    guarded = driver(on_langgraph, app, scripted(script)).tools

    def team(state):
        agent = on_langgraph.Driver(None, *guarded).agent([[state["title"]]])
        heard.append(agent.invoke(HELP)["messages"][-2].text)

    graph = StateGraph(MessagesState).add_node(team)
    graph.add_conditional_edges(START, lambda _: [Send("team", {"title": t}) for t in "aab"])
    graph.compile().invoke(HELP, THREAD)
    assert sorted(heard) == ["T-1", "T-2", "T-3"]
    graph.compile().invoke(HELP, THREAD)
    assert script.calls == 3 and all("T-1" in text for text in heard[3:])


@pytest.mark.parametrize("form", ["command", "dict", "message", "list"])
def test_a_langgraph_command_is_replayed_for_the_new_call(app, form):
    class State(AgentState):
        tickets: Annotated[list[str], operator.add]

    script = Script("T-1")

    def create_ticket(title: str, runtime: ToolRuntime) -> Any:
        """Open a ticket."""
        fields = {"content": script(), "tool_call_id": runtime.tool_call_id}
        reply = {"role": "tool", **fields} if form == "dict" else ToolMessage(**fields)
        if form == "list":
            return [reply, Command(update={"tickets": [title]})]
        update = {"messages": [reply], "tickets": [title]}
        return reply if form == "message" else Command(update=update)

    desk = driver(on_langgraph, app, create_ticket)
    for _ in range(2):
        state = desk.agent([["a"]], state_schema=State).invoke(HELP, THREAD)
        _, asked, reply, _ = state["messages"]
        assert (reply.tool_call_id, reply.text) == (asked.tool_calls[0]["id"], "T-1")
        assert state["tickets"] == ([] if form == "message" else ["a"])
    app.sql("UPDATE outbox.agent_calls SET told = NULL")  # the process died before it returned
    state = desk.agent([["a"]], state_schema=State).invoke({"messages": ["Well?"]}, THREAD)
    assert "counts as an earlier" in desk.results[0] and "T-1" in desk.results[0]
    assert (script.calls, state["tickets"]) == (1, [] if form == "message" else ["a"])


def test_a_langgraph_tool_with_an_artifact_replays_it_and_can_report_an_unknown_outcome(app):
    script = Script(("T-1", {"id": 1}), TimeoutError())

    @tool(response_format="content_and_artifact")
    @on_langgraph.once_tool(app.box)
    def create_ticket(title: str) -> tuple[str, dict]:
        """Open a ticket."""
        return script()

    agent = create_agent(on_langgraph.Driver(None).model([["a"], ["b"]]), [create_ticket])
    for _ in range(2):
        _, _, made, _, unknown, _ = agent.invoke(HELP, THREAD)["messages"]
        assert (made.artifact, unknown.status, script.calls) == ({"id": 1}, "error", 2)


def test_langgraph_runs_an_approved_call_once_although_its_checkpoint_is_replayed(app):
    script, ask = Script("T-1"), HumanInTheLoopMiddleware({"create_ticket": True})
    desk = driver(on_langgraph, app, scripted(script))
    agent = desk.agent([["a", "b"]], checkpointer=InMemorySaver(), middleware=[ask])
    agent.invoke(HELP, THREAD)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}, {"type": "reject"}]}), THREAD)
    [before_tools] = [s for s in agent.get_state_history(THREAD) if "tools" in s.next]
    agent.invoke(None, before_tools.config)
    assert "T-1" in desk.results and script.calls == 1


@pytest.mark.parametrize(
    ("framework", "value"),
    [
        (on_pydantic_ai, pydantic_ai.ToolReturn("T-1", metadata={"id": 1})),
        (on_openai, agents.ToolOutputText(text="T-1")),
    ],
)
def test_a_frameworks_own_result_type_is_replayed(app, framework, value):
    script = Script(value)

    def create_ticket(title: str):
        """Open a ticket."""
        return script()

    desk = driver(framework, app, create_ticket)
    first, again = (desk.ask("Help!", [["a"]], history=False) for _ in range(2))
    assert (again, script.calls) == (first, 1)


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


async def test_openai_knows_the_calls_from_before_a_pause_that_needed_no_approval(app):
    async def is_b(context, arguments, id):
        return arguments["title"] == "b"

    script, config = Script("T-1", "T-2", "T-3"), agents.RunConfig(group_id="chat")
    desk = driver(on_openai, app, scripted(script))
    agent = desk.agent([["a"], ["b"], ["a"]], needs_approval=is_b)
    saved = (await agents.Runner.run(agent, "Help!", run_config=config)).to_state().to_string()
    for _ in range(2):
        state = await agents.RunState.from_string(agent, saved)
        state.approve(state.get_interruptions()[0], always_approve=True)
        await agents.Runner.run(agent, state, run_config=config)
        assert (desk.results, script.calls) == (["T-1", "T-2", "T-3"], 3)


@pytest.mark.parametrize("framework", [on_langgraph, on_pydantic_ai, on_openai])
def test_an_agent_that_is_started_again_as_a_tool_is_told_what_it_did(app, framework):
    script, plans = Script("T-1", "T-2"), [[["a"]], [["a"]], [["a"], ["a"]]]
    desk = driver(framework, app, scripted(script))
    start = [lambda _: ("delegate", {"input": "Open a ticket"})]

    def delegate(input: str) -> str:
        """Ask the help desk."""
        desk.agent(plans.pop(0)).invoke({"messages": [input]})
        return desk.results[-1]

    async def run_inner(ctx: pydantic_ai.RunContext[None], input: str) -> str:
        inner = desk.agent(plans.pop(0))
        await inner.run(input, conversation_id=ctx.conversation_id, usage=ctx.usage)
        return desk.results[-1]

    run_inner.__name__ = "delegate"
    boss = framework.Driver(app.folder, run_inner if framework is on_pydantic_ai else delegate)
    if framework is on_openai:
        inner = desk.agent([])

        async def next_plan(result):
            inner.model = desk.model(plans.pop(0) if plans else [])
            return desk.results[-1]

        inner.model = desk.model(plans.pop(0))
        tools = [inner.as_tool("delegate", "Ask the help desk.", custom_output_extractor=next_plan)]
        boss.agent = lambda plan: agents.Agent("boss", model=boss.model(plan), tools=tools)
    first, told = boss.ask("Help!", [start, start])
    assert (first, script.calls) == ("T-1", 1) and "was not run now" in told and "T-1" in told
    assert boss.ask("One more", [start]) == ["T-2"]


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
    assert [page.tickets for page in pages] == [["printer"], ["door"], ["lamp"]]
    for page in pages:
        page.box.close()
