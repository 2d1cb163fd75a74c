"""Runs a function once per key in the caller's own process, for code that needs the result now.

Each call is recorded as an effect, with its result, in the same ledger that the relay uses.
"""

from idempotency.agents.tools import ToolCall, ToolResult, tool
from idempotency.calls.attempts import current_effect
from idempotency.calls.decorator import once
from idempotency.inbox import Inbox
from idempotency.jobs.files.errors import WorkspaceError
from idempotency.jobs.job import Job
from idempotency.jobs.stopping import stop_on_sigterm
from outbox.common.stopping import JobSuspended

__all__ = [
    "Inbox",
    "Job",
    "JobSuspended",
    "ToolCall",
    "ToolResult",
    "WorkspaceError",
    "current_effect",
    "once",
    "stop_on_sigterm",
    "tool",
]
