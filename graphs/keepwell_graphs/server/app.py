"""What langgraph.json names. The server calls these on its event loop, where nothing may block."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from keepwell_agent.upkeep.savers import Saver
from keepwell_graphs import threads
from keepwell_graphs.guarded import Graph
from keepwell_graphs.server.service import service
from keepwell_graphs.store import KeepwellStore, second_part
from keepwell_graphs.upkeep import UpkeepGraph, Worker


async def agent() -> Graph:
    return (await service()).agent


async def upkeep() -> UpkeepGraph:
    return (await service()).upkeep


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Saver]:
    """Keepwell's checkpointer. The server's own keeps a deleted thread's text in its files."""
    running = await service()
    async with threads.open_async(running.memory, running.settings) as saver:
        yield saver


@asynccontextmanager
async def store() -> AsyncIterator[KeepwellStore]:
    # The auth handler takes a namespace's second part for its user, so the store must too.
    user_of = second_part if os.environ.get("LANGGRAPH_AUTH") else None
    yield KeepwellStore((await service()).memory, user_of=user_of)


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    running = await service()
    running.loop = asyncio.get_running_loop()
    worker = await asyncio.to_thread(Worker, running.memory, running.upkeep)
    try:
        yield
    finally:
        await asyncio.to_thread(worker.finish, 10)


def _closing_routes(app: ASGIApp) -> ASGIApp:
    """Middleware that refuses the server's unsafe routes with a 403."""
    closed = {r"POST /threads/[^/]+/copy": "Forgetting couldn't reach a copy of a thread."}
    if os.environ.get("LANGGRAPH_AUTH"):
        closed[r"\w+ /(internal|deploy)\b"] = "This route asks no auth handler."
        closed[r"DELETE /threads/[^/]+/runs/"] = "This route doesn't check whose run it is."

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        request = f"{scope.get('method')} {scope.get('path')}"
        for route, why in closed.items():
            if re.match(route, request):
                await JSONResponse({"detail": why}, 403)(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded


class _Api:
    """Hands each request to the memory API, which isn't built when the server reads this file."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        running = await service()
        await running.api(scope, receive, send)


app = Starlette(
    routes=[Route("/memory/{path:path}", _Api())],
    lifespan=_lifespan,
    middleware=[Middleware(_closing_routes)],
)
