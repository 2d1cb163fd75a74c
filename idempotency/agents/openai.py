"""`once_tool` for the function tools of the OpenAI Agents SDK."""

import threading
import weakref
from typing import Any, get_origin

from idempotency.agents.adapter import Adapter, log, no_identity
from idempotency.agents.reports import ToolResult
from idempotency.agents.transcripts import Transcript
from outbox.config.extras import needs_extra

with needs_extra("openai-agents"):
    from agents import RunContextWrapper
    from agents.tool_context import ToolContext

# A tool's context shows the run's input, but not the calls made since. So they are kept here for
# as long as the run's `usage` object lives: by its id, then by turn, each call's id and arguments.
_runs: dict[int, dict[object, dict[str, str]]] = {}
_runs_lock = threading.Lock()


class OpenAIAdapter(Adapter):
    """Makes a tool act one time in the conversation `group_id`. Put it under `@function_tool`."""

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
        transcript = Transcript()
        for item in context.turn_input:
            _add_item(transcript, item)
        for calls in _turns_so_far(context):
            transcript.add_response(calls.items())
            if context.tool_call_id not in calls:
                for id in calls:
                    transcript.add_result(id, is_success=True)
        # A run that is resumed from a RunState has a new `usage`, but remembers its approvals.
        # After `always_approve`, every id counts as approved, which proves nothing.
        if not context.is_tool_approved(context.tool_name, "the id of no call"):
            transcript.is_in_run = lambda id: bool(context.is_tool_approved(context.tool_name, id))
        return transcript, context.tool_call_id

    def reply(self, context: ToolContext[Any], result: ToolResult[Any]) -> str:
        return result.message


def _add_item(transcript: Transcript, item: Any) -> None:
    if item.get("role") == "user":
        content = item["content"]
        parts = [content] if isinstance(content, str) else [p.get("text", "") for p in content]
        transcript.add_request("\n".join(parts))
    elif item.get("role") == "assistant":
        transcript.add_response()
    elif item.get("type") == "function_call":
        transcript.add_response([(item["call_id"], item["arguments"])])
    elif item.get("type") == "function_call_output":
        transcript.add_result(item["call_id"], is_success=True)


def _turns_so_far(context: ToolContext[Any]) -> list[dict[str, str]]:
    """Note this call, and return the run's calls of `once_tool` tools, grouped by turn."""
    usage = context.usage
    with _runs_lock:
        if id(usage) not in _runs:
            weakref.finalize(usage, _runs.pop, id(usage))
        turns = _runs.setdefault(id(usage), {})
        if not any(context.tool_call_id in calls for calls in turns.values()):
            # If a model counts no requests, each of its calls is taken for a turn of its own.
            turn = turns.setdefault(usage.requests or context.tool_call_id, {})
            turn[context.tool_call_id] = context.tool_arguments
        return [dict(calls) for calls in turns.values()]


once_tool = OpenAIAdapter
