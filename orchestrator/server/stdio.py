"""MCP on standard input and output, for the one agent that started the process."""

import asyncio

from mcp.server.stdio import stdio_server

from orchestrator.project import Project
from orchestrator.server import logs
from orchestrator.server.auth.authenticators import parent_process
from orchestrator.server.auth.authority import Caller
from orchestrator.server.served import Served
from orchestrator.server.tools import mcp_server


def serve(project: Project) -> None:
    """Returns when standard input ends."""
    caller = Caller(Served(project), parent_process(project))
    server = mcp_server(lambda _: caller)

    async def converse() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with logs.as_json():
        asyncio.run(converse())
