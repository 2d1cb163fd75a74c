"""`once_tool` for tools that LangGraph's `ToolNode` runs, as LangChain's `create_agent` does."""

from collections.abc import Mapping
from typing import Any, get_args, get_origin

from idempotency.agents.adapter import Adapter, no_identity
from idempotency.agents.reports import ToolResult
from idempotency.agents.transcripts import Transcript
from outbox.config.extras import needs_extra

with needs_extra("langgraph"):
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, ToolException
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt import ToolRuntime

    from idempotency.agents.langgraph_commands import CommandKeeper, addressed_to, is_command


class LangGraphAdapter(Adapter):
    """`once_tool` for LangGraph, where a conversation is a thread. Put it under `@tool`."""

    context_type = ToolRuntime[Any, Any]
    context_goes_first = False
    pauses = (GraphBubbleUp,)
    model_errors = (ToolException,)
    keeper = CommandKeeper()

    def is_context(self, name: str, annotation: Any) -> bool:
        return name == "runtime" or (get_origin(annotation) or annotation) is ToolRuntime

    def is_injected(self, name: str, annotation: Any) -> bool:
        marks = [m if isinstance(m, type) else type(m) for m in get_args(annotation)[1:]]
        is_marked = any(issubclass(mark, InjectedToolArg) for mark in marks)
        return is_marked or annotation is RunnableConfig or name == "callbacks"

    def conversation(self, context: ToolRuntime[Any, Any] | None) -> str:
        if context is None:
            raise no_identity("the tool was invoked directly", "Run it with a ToolNode")
        thread = context.config.get("configurable", {}).get("thread_id")
        if thread is None:
            raise no_identity(
                "the run has no thread_id",
                'Invoke the graph with {"configurable": {"thread_id": ...}}',
            )
        return str(thread)

    def identify(self, context: ToolRuntime[Any, Any]) -> tuple[Transcript, str]:
        transcript = _new_transcript(context)
        for message in _messages(context.state):
            if isinstance(message, HumanMessage):
                transcript.add_request(message.text)
            elif isinstance(message, AIMessage):
                transcript.add_response((c["id"] or "", c["args"]) for c in message.tool_calls)
            elif isinstance(message, ToolMessage):
                transcript.add_result(message.tool_call_id, is_success=message.status != "error")
        if context.tool_call_id not in transcript.latest:
            raise no_identity(
                "the model's message with this call is not in the graph's state",
                'Keep the history in the state under "messages"',
            )
        return transcript, context.tool_call_id

    def deliver(self, context: ToolRuntime[Any, Any] | None, value: Any) -> Any:
        return addressed_to(context.tool_call_id, value) if context and is_command(value) else value

    def reply(self, context: ToolRuntime[Any, Any] | None, result: ToolResult[Any]) -> Any:
        if context is None:  # a tool with a `key` that is invoked directly
            return result.message
        if is_command(result.value):  # the graph still needs the command's state update
            return addressed_to(context.tool_call_id, result.value, result.message)
        status = "success" if result.status == "applied" else "error"
        name = _tool_name(context)
        reply = ToolMessage(
            result.message, tool_call_id=context.tool_call_id, name=name or None, status=status
        )
        formats = {tool.name: tool.response_format for tool in context.tools}
        return (reply, None) if formats.get(name) == "content_and_artifact" else reply


def _tool_name(context: ToolRuntime[Any, Any]) -> str:
    messages = _messages(context.state)
    names = {c["id"]: c["name"] for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}
    return names.get(context.tool_call_id, "")


def _new_transcript(context: ToolRuntime[Any, Any]) -> Transcript:
    """Return an empty transcript that identifies the agent which is calling the tool.

    The agent is identified by the names of the subgraphs around the tool, and by the ids of the
    LangGraph tasks that run those subgraphs.
    """
    # The namespace reads "subgraph:task|1|tools:task". The number goes up when a node is retried.
    # A task's id derives from its graph's checkpoint, so a crash that loses one changes the other.
    namespace = context.execution_info.checkpoint_ns if context.execution_info else ""
    parts = namespace.split("|")
    checkpoints = context.config.get("configurable", {}).get("checkpoint_map", {})
    nodes, tasks = [], {}
    for depth, part in enumerate(parts[:-1]):
        node, _, task = part.partition(":")
        if task:
            nodes.append(node)
            tasks[checkpoints.get("|".join(parts[:depth]), task)] = task
    return Transcript("|".join(nodes), tasks)


def _messages(state: Any) -> Any:
    if isinstance(state, Mapping):
        return state.get("messages", ())
    return state if isinstance(state, list) else getattr(state, "messages", ())


once_tool = LangGraphAdapter
