"""`once_tool` on a real MCP server, called by the SDK's own client."""

import os
import signal
import sys
from typing import Annotated
from uuid import uuid4

import pytest
from mcp import Client, StdioServerParameters
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer, Resolve
from mcp.shared.exceptions import MCPError
from mcp.types import InputRequiredResult
from starlette.testclient import TestClient

from idempotency.agents.mcp import once_tool
from outbox import SettingsError
from tests.idempotency.agents.frameworks.common import ticket_lookup, ticket_tool
from tests.idempotency.support import lapse_leases
from tests.support import manual
from tests.support.marks import only_sqlite
from tests.support.provider import HANG_UP

pytestmark = only_sqlite


def serve(*tools, **options):
    server = MCPServer("desk", **options)
    for tool in tools:
        server.tool()(tool)
    return server


async def create(client, key, title="a"):
    meta = key and {"idempotencyKey": key}
    return await client.call_tool("create_ticket", {"title": title}, meta=meta)


async def test_a_retry_after_the_server_was_killed_in_mid_tool_acts_once(app, provider):
    program = """
        import os, pathlib, sys
        from mcp.server.mcpserver import MCPServer
        from idempotency.agents.mcp import once_tool
        from outbox import Outbox
        from tests.idempotency.agents.frameworks.common import ticket_tool

        pathlib.Path("pid").write_text(str(os.getpid()))
        server = MCPServer("desk")
        server.tool()(once_tool(Outbox(sys.argv[1]))(ticket_tool(sys.argv[2])))
        server.run()
    """

    def kill_the_server(request):
        provider.script = None
        provider.apply(request)
        os.kill(int((app.folder / "pid").read_text()), signal.SIGKILL)
        return HANG_UP

    provider.script, key = kill_the_server, str(uuid4())
    app.write("server.py", program)
    command = StdioServerParameters(
        command=sys.executable,
        args=["server.py", app.url, provider.url],
        env={"PYTHONPATH": str(manual.ROOT)},
        cwd=app.folder,
    )
    async with Client(command) as client:
        with pytest.raises(MCPError, match="closed"):
            await create(client, key)
    lapse_leases(app)

    plain = once_tool(app.box)
    checker = once_tool(app.box, lookup=ticket_lookup(provider.url))
    plain.check_tool(), checker(ticket_tool(provider.url))
    async with Client(serve(plain(ticket_tool(provider.url)), checker.check_tool())) as client:
        unknown = await create(client, key)
        text = unknown.content[0].text
        assert unknown.is_error and "unknown whether" in text
        checked = await client.call_tool("check_outcome", {"reference": text.split()[-1]})
        assert "succeeded" in checked.content[0].text
        assert (await create(client, key)).structured_content == {"result": "found a"}
        assert len(provider.ledger) == 1
        await create(client, str(uuid4()))
    assert len(provider.ledger) == 2


async def test_a_call_needs_a_key_that_no_other_call_has(app, provider):
    key = str(uuid4())
    async with Client(serve(once_tool(app.box)(ticket_tool(provider.url)))) as client:
        for bad in (None, 7, "1"):
            refused = await create(client, bad)
            assert refused.is_error and "send a new UUID" in refused.content[0].text
        await create(client, key)
        assert "a different call" in (await create(client, key, "b")).content[0].text
    by_title = once_tool(app.box, key=lambda title: title)
    async with Client(serve(by_title(ticket_tool(provider.url)))) as client:
        for any_key in (None, key):
            assert not (await create(client, any_key, "c")).is_error
    assert [request.json for request in provider.ledger] == ["a", "c"]


def test_clients_with_the_same_key_share_no_result(app, provider):
    class Tokens:
        async def verify_token(self, token):
            return AccessToken(token=token, client_id="chat-app", scopes=[], subject=token[:-1])

    auth = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
    tool = once_tool(app.box)(ticket_tool(provider.url))
    server = serve(tool, token_verifier=Tokens(), auth=auth)
    params = {
        "name": "create_ticket",
        "arguments": {"title": "a"},
        "_meta": {"idempotencyKey": "1"},
    }
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    site = server.streamable_http_app(stateless_http=True, json_response=True)
    with TestClient(site, "http://127.0.0.1:8000") as client:  # in this process, with no socket
        for token in ("ann1", "bob1", "ann2"):
            reply = client.post("/mcp", json=call, headers={"Authorization": f"Bearer {token}"})
            assert reply.json()["result"]["structuredContent"] == {"result": "ticket for a"}
    assert len(provider.ledger) == 2


async def test_a_tool_keeps_its_schemas_and_what_the_server_injects(app):
    def connect() -> object:
        return object()

    async def create_ticket(
        title: str, ctx: Context, db: Annotated[object, Resolve(connect)]
    ) -> int:
        """Open a ticket."""
        return len(ctx.request_context.meta["idempotencyKey"])

    def asks() -> int | InputRequiredResult: ...

    for function in (ticket_tool(""), create_ticket):
        server = serve(once_tool(app.box)(function))
        assert await server.list_tools() == await serve(function).list_tools()
    async with Client(server) as client:
        assert (await create(client, str(uuid4()))).structured_content == {"result": 36}
    with pytest.raises(SettingsError, match="Resolve"):
        once_tool(app.box)(asks)


def test_the_guide(url, tmp_path):
    page = manual.run("mcp", tmp_path)
    assert page.tickets == ["The printer is on fire"]
    page.box.close()
