"""What langgraph.json names. The server calls these on its event loop, where nothing may block."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.base import BaseCheckpointSaver
from starlette.applications import Starlette

from keepwell_graphs import threads
from keepwell_graphs.guarded import Graph
from keepwell_graphs.service import service
from keepwell_graphs.upkeep import UpkeepGraph, Worker


async def agent() -> Graph:
    return (await service()).agent


async def upkeep() -> UpkeepGraph:
    return (await service()).upkeep


@asynccontextmanager
async def checkpointer() -> AsyncIterator[BaseCheckpointSaver[str]]:
    """The server's own keeps a deleted thread's text in its files."""
    async with threads.open_async((await service()).memory) as saver:
        yield saver


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    running = await service()
    running.loop = asyncio.get_running_loop()
    with await asyncio.to_thread(Worker, running.memory, running.upkeep):
        yield


app = Starlette(lifespan=_lifespan)
