"""Calls whose answer the application needs now, on the same ledger and rules as the relay."""

from idempotency.agents.tools import ToolCall, ToolResult, tool
from idempotency.calls.decorator import once
from idempotency.calls.holding import current_effect
from idempotency.inbox import Inbox
from idempotency.jobs.job import Job

__all__ = ["Inbox", "Job", "ToolCall", "ToolResult", "current_effect", "once", "tool"]
