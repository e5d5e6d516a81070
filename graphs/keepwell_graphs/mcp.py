"""The agent's memory tools, for any MCP client."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from itertools import count
from typing import Annotated, Any, get_args, get_origin

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from keepwell_agent import client_tools
from keepwell_agent.toolbox.wrapping import declare
from keepwell_memory import KeepwellError, Memory, Receipt

CLIENT = "an MCP client"
"""The source of what a client saves."""
LOADING = "Loading the embedder. The first time, that is a download of 480 MB."
READING = (
    "search_memory",
    "read_topic",
    "list_conversations",
    "read_memory",
    "explore_entity",
    "find_dependants",
)
CHANGING = ("correct_memory", "forget_memory")
"""The rest only add."""


def server(
    memory: Memory,
    user: str | Callable[[], str],
    purge: Callable[[Receipt], Receipt] = lambda receipt: receipt,
) -> MCPServer:
    """The arguments are those of `client_tools`."""
    # A first use downloads the embedder, so that begins at once.
    loading = threading.Thread(target=memory.user(CLIENT).recall, args=["ready"], daemon=True)
    loading.start()
    mcp = MCPServer("keepwell", instructions="The long-term memory of the user you talk to.")
    for name, tool in client_tools(memory, user, client=CLIENT, purge=purge).items():
        hints = ToolAnnotations(
            read_only_hint=name in READING,
            destructive_hint=name in CHANGING,
            open_world_hint=False,
        )
        mcp.add_tool(
            _explained(tool, loading), name=name, description=tool.__doc__, annotations=hints
        )

    @mcp.resource("keepwell://profile", mime_type="text/plain")
    def profile() -> str:
        """What always matters about this user, and their standing instructions."""
        return memory.user(user() if callable(user) else user).profile()

    return mcp


def _explained(tool: Callable[..., str], loading: threading.Thread) -> Any:
    async def run(context: Context[Any, Any], **arguments: Any) -> str:
        for seconds in count():
            await asyncio.to_thread(loading.join, 1)
            if not loading.is_alive():
                break
            await context.report_progress(seconds, message=LOADING)
        try:
            return await asyncio.to_thread(tool, **arguments)
        except KeepwellError as error:
            raise ToolError(str(error)) from None

    given = inspect.signature(tool).parameters.values()
    described = (each.replace(annotation=_described(each.annotation)) for each in given)
    declare(run, [inspect.signature(run).parameters["context"], *described])
    return run


def _described(annotation: Any) -> Any:
    """LangChain takes a bare text for a description, and Pydantic a `Field`."""
    if get_origin(annotation) is not Annotated:
        return annotation
    kind, description = get_args(annotation)
    return Annotated[kind, Field(description=description)]
