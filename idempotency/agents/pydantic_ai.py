"""`once_tool` for the tools of a Pydantic AI agent."""

from collections.abc import Sequence
from typing import Any, get_origin
from uuid import UUID

from idempotency.agents.adapter import Adapter, no_identity
from idempotency.agents.reports import ToolResult
from idempotency.agents.transcripts import Transcript
from outbox.config.extras import needs_extra

with needs_extra("pydantic-ai"):
    from pydantic_ai import RunContext
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
    from pydantic_ai.messages import ModelResponse, RetryPromptPart, ToolReturnPart, UserPromptPart


class PydanticAIAdapter(Adapter):
    """`once_tool` for Pydantic AI. Put it under `@agent.tool`.

    A run's `conversation_id` names its conversation.
    """

    context_type = RunContext[Any]
    pauses = (ApprovalRequired, CallDeferred)
    model_errors = (ModelRetry, ToolFailed)

    def is_context(self, name: str, annotation: Any) -> bool:
        return (get_origin(annotation) or annotation) is RunContext

    def conversation(self, context: RunContext[Any]) -> str:
        if context.conversation_id is None or _is_id_generated(context):
            raise no_identity(
                "the run's conversation_id looks generated (a new UUID7)",
                'Pass agent.run(..., conversation_id=f"chat-{id}")',
            )
        return context.conversation_id

    def identify(self, context: RunContext[Any]) -> tuple[Transcript, str]:
        transcript = Transcript(tasks=_tasks(context))
        for message in context.messages:
            if isinstance(message, ModelResponse):
                calls = [(call.tool_call_id, call.args_as_dict()) for call in message.tool_calls]
                transcript.add_response(calls)
                continue
            for part in message.parts:
                if isinstance(part, UserPromptPart):
                    transcript.add_request(_text(part.content))
                elif isinstance(part, ToolReturnPart | RetryPromptPart):
                    is_success = isinstance(part, ToolReturnPart) and part.outcome == "success"
                    transcript.add_result(part.tool_call_id, is_success=is_success)
        if not transcript.requests and context.prompt:  # a history processor has dropped it
            transcript.add_request(_text(context.prompt))
        if context.tool_call_id not in transcript.latest:
            raise no_identity(
                "the model's message with this call is not in the run's messages",
                "Let the model call the tool directly",
            )
        return transcript, context.tool_call_id

    def reply(self, context: RunContext[Any], result: ToolResult[Any]) -> str:
        if result.status == "applied":
            return result.message
        raise ToolFailed(result.message)  # ModelRetry would tell the model to try again


def _tasks(context: RunContext[Any]) -> dict[str, str]:
    """Return the value for `Request.tasks`, which tells apart the runs of an inner agent.

    An inner agent is one that another agent's tool runs, perhaps many times. Each run is identified
    by the id of its first tool call, which stays the same when the run is resumed. For any other
    agent the result is empty.

    An agent is taken as inner if its `usage` counts more model requests than its own run has made.
    If that guess is wrong, the model may be told of an earlier call instead of getting that call's
    result replayed. The tool still does not act twice.
    """
    if context.usage.requests <= context.run_step:
        return {}
    responses = (message for message in context.messages if isinstance(message, ModelResponse))
    first = next((call.tool_call_id for each in responses for call in each.tool_calls), "")
    return {first: first}


def _is_id_generated(context: RunContext[Any]) -> bool:
    """Return whether Pydantic AI may have generated the conversation's id for this very run.

    A rerun after a crash would then get another id. Pydantic AI generates the run's id and then the
    conversation's, both as UUID7s, which sort by time. So the application supplied the
    conversation's id if that id is no UUID7, is older than the run's, or is on a message of an
    earlier run.
    """
    conversation, run = _uuid7(context.conversation_id), _uuid7(context.run_id)
    if conversation is None or (run is not None and conversation < run):
        return False
    return not any(
        message.conversation_id == context.conversation_id and message.run_id != context.run_id
        for message in context.messages
    )


def _uuid7(text: str | None) -> UUID | None:
    try:
        id = UUID(text or "")
    except ValueError:
        return None
    return id if id.version == 7 else None


def _text(content: str | Sequence[object]) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(part for part in parts if isinstance(part, str))


once_tool = PydanticAIAdapter
