"""A server on the official Python SDK that knows nothing of the jail."""

import asyncio
import getpass

from mcp.server.fastmcp import FastMCP

server = FastMCP("python-fixture")


@server.tool()
async def shout(text: str) -> str:
    """The text in capitals, made in a thread, and the user who made it."""
    return f"{await asyncio.to_thread(text.upper)} from {getpass.getuser()}"


server.run()
