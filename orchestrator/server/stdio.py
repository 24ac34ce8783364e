"""MCP on standard input and output, for the one agent that started the process."""

import asyncio
from functools import partial

from mcp.server.stdio import stdio_server

from orchestrator.app.server_client import Server
from orchestrator.app.workspace import Sandbox
from orchestrator.project import Project
from orchestrator.server import logs
from orchestrator.server.auth.authenticators import PARENT_ROLE, parent_process
from orchestrator.server.auth.authority import Caller
from orchestrator.server.relay import relay
from orchestrator.server.served import Served
from orchestrator.server.tools import Connection, mcp_server


def to_project(project: Project) -> Connection:
    return Connection.of(Caller(Served(project), parent_process(project)))


def to_server(server: Server, sandbox: Sandbox | None) -> Connection:
    """Relay calls to a server.

    A writer's tools are listed, and the server decides what the token may call.
    """
    return Connection(PARENT_ROLE, partial(relay, server, sandbox), sandbox)


def serve(connection: Connection) -> None:
    """Returns when standard input ends."""
    server = mcp_server(lambda _: connection)

    async def converse() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with logs.as_json():
        asyncio.run(converse())
