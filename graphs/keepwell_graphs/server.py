"""What langgraph.json names. The server calls these on its event loop, where nothing may block."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_graphs.graph import build_graph
from keepwell_graphs.guarded import Graph
from keepwell_graphs.models import chat_models, open_memory
from keepwell_graphs.settings import LOCAL_USER, Settings
from keepwell_graphs.threads import open_threads

_building = threading.Lock()


async def agent() -> Graph:
    def once() -> Graph:
        with _building:
            return _agent()

    return await asyncio.to_thread(once)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[AsyncSqliteSaver]:
    """The server's own keeps a deleted thread's text in its files."""
    async with open_threads(await asyncio.to_thread(Settings.read)) as saver:
        yield saver


@cache
def _agent() -> Graph:
    settings = Settings.read()
    dev = os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"
    return build_graph(
        open_memory(settings),
        **chat_models(settings),
        default_user=LOCAL_USER if dev and not os.environ.get("LANGGRAPH_AUTH") else None,
    )
