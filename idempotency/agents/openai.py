"""`once_tool` for the function tools of the OpenAI Agents SDK."""

from typing import Any, get_origin

from idempotency.agents.adapter import Adapter, log, no_identity
from idempotency.agents.reports import ToolResult
from idempotency.agents.transcripts import Transcript
from outbox.config.extras import needs_extra

with needs_extra("openai-agents"):
    from agents import RunContextWrapper
    from agents._tool_invocation import tool_invocation_identity
    from agents.run_internal.guardrails import _input_guardrail_tool_gate
    from agents.tool_context import ToolContext


class OpenAIAdapter(Adapter):
    """`once_tool` for the OpenAI Agents SDK. Put it under `@function_tool`.

    A run's `group_id` names its conversation.
    """

    context_type = ToolContext[Any]

    def is_context(self, name: str, annotation: Any) -> bool:
        return (get_origin(annotation) or annotation) in (RunContextWrapper, ToolContext)

    def conversation(self, context: ToolContext[Any]) -> str:
        if context.run_config and context.run_config.group_id:
            return context.run_config.group_id
        error = no_identity(
            "the run has no group_id", "Pass run_config=RunConfig(group_id=the conversation's id)"
        )
        log.error("%s: %s", context.tool_name, error)  # by default the SDK hides a tool's error
        raise error

    def identify(self, context: ToolContext[Any]) -> tuple[Transcript, str]:
        # No public attribute shows the calls made since the run's input. The SDK's own record of
        # them is saved in a RunState, and an agent that is used as a tool starts a new one.
        calls = dict(context._tool_invocations)
        first = next(iter(calls))
        transcript = Transcript(tasks={first: first} if _is_used_as_a_tool() else {})
        for item in context.turn_input:
            _add_item(transcript, item)
        for id, call in calls.items():
            if call.completed:
                transcript.add_response([(id, call.fingerprint)])
                transcript.add_result(id, is_success=True)
        transcript.add_response((id, c.fingerprint) for id, c in calls.items() if not c.completed)
        return transcript, context.tool_call_id

    def reply(self, context: ToolContext[Any], result: ToolResult[Any]) -> str:
        return result.message


def _is_used_as_a_tool() -> bool:
    gate = _input_guardrail_tool_gate.get()
    return gate is not None and gate.awaited_parent is not None


def _add_item(transcript: Transcript, item: Any) -> None:
    if item.get("role") == "user":
        content = item["content"]
        parts = [content] if isinstance(content, str) else [p.get("text", "") for p in content]
        transcript.add_request("\n".join(parts))
    elif item.get("role") == "assistant":
        transcript.add_response()
    elif item.get("type") == "function_call" and (identity := tool_invocation_identity(item)):
        _, id, fingerprint = identity
        transcript.add_response([(id, fingerprint)])
    elif item.get("type") == "function_call_output":
        transcript.add_result(item["call_id"], is_success=True)


once_tool = OpenAIAdapter
