"""`once_tool` for the tools of an MCP server. The client sends a key in the request's `_meta`."""

from collections.abc import Callable
from typing import Any, get_args, get_type_hints
from uuid import UUID

from idempotency.agents.adapter import Adapter, no_identity
from idempotency.agents.reports import ToolResult
from idempotency.agents.transcripts import digest
from outbox import SettingsError
from outbox.config.extras import needs_extra

with needs_extra("mcp"):
    from mcp.server.mcpserver import Context, Resolve, authenticated_principal
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.shared.exceptions import UrlElicitationRequiredError
    from mcp.types import CallToolResult, InputRequiredResult, TextContent

META_KEY = "idempotencyKey"
_ANONYMOUS = "anonymous"


class MCPAdapter(Adapter):
    """`once_tool` for MCP: runs a tool once per client and key. Put it under `@server.tool()`."""

    context_type = Context
    context_goes_first = False
    pauses = (UrlElicitationRequiredError,)
    model_errors = (ToolError,)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        returns = get_type_hints(function).get("return")
        if InputRequiredResult in (returns, *get_args(returns)):
            raise SettingsError(
                f"{function.__name__} can return an InputRequiredResult, which once_tool would "
                "save as its result. Ask for the input in a Resolve(...) parameter instead."
            )
        return super().__call__(function)

    def is_context(self, name: str, annotation: Any) -> bool:
        kinds = (annotation, *get_args(annotation))
        return any(isinstance(kind, type) and issubclass(kind, Context) for kind in kinds)

    def is_injected(self, name: str, annotation: Any) -> bool:
        return any(isinstance(mark, Resolve) for mark in get_args(annotation))

    def conversation(self, context: Context[Any, Any]) -> str:
        """Return a digest of the signed-in client's identity, to keep clients' keys apart.

        A session or request id would not do, since it changes when the server restarts.
        """
        principal = authenticated_principal(context.request_context)
        return digest(principal) if principal else _ANONYMOUS

    def identify(self, context: Context[Any, Any]) -> str:
        key = dict(context.request_context.meta or {}).get(META_KEY)
        if not isinstance(key, str) or not key:
            problem = f'the request has no text under "{META_KEY}" in its _meta'
        elif self._conversation(context) == _ANONYMOUS and not _is_uuid(key):
            problem = f'its "{META_KEY}" is no UUID, and another anonymous client may use the same'
        else:
            return digest(key)
        fix = "Have the client send a new UUID there for each action, and the same on a retry"
        raise ToolError(str(no_identity(problem, fix)))  # the SDK hides any other error's text

    def reply(self, context: Context[Any, Any], result: ToolResult[Any]) -> CallToolResult:
        # Only an error may leave out the structured result that the tool's output schema promises.
        return CallToolResult(content=[TextContent(text=result.message)], is_error=True)


def _is_uuid(key: str) -> bool:
    try:
        return UUID(key).version is not None
    except ValueError:
        return False


once_tool = MCPAdapter
