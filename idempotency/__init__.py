"""Calls whose answer the application needs now, on the same ledger and rules as the relay."""

from idempotency.holding import current_effect
from idempotency.inbox import Inbox
from idempotency.jobs import Job
from idempotency.tools import ToolCall, ToolResult, tool
from idempotency.wrapping import once

__all__ = ["Inbox", "Job", "ToolCall", "ToolResult", "current_effect", "once", "tool"]
