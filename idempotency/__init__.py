"""Makes a call one time when the application needs its result now, on the relay's ledger."""

from idempotency.agents.tools import ToolCall, ToolResult, tool
from idempotency.calls.attempts import current_effect
from idempotency.calls.decorator import once
from idempotency.inbox import Inbox
from idempotency.jobs.job import Job

__all__ = ["Inbox", "Job", "ToolCall", "ToolResult", "current_effect", "once", "tool"]
