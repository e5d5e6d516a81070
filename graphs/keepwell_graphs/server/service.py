"""What the server has one of. It loads app.py once for each name, so this is a file apart."""

import asyncio
import os
import threading
from contextlib import ExitStack, suppress
from functools import cache

from langgraph_sdk import get_client
from langgraph_sdk.errors import NotFoundError

from keepwell_graphs import models, threads
from keepwell_graphs.api import access, build_api
from keepwell_graphs.api.lessons import with_any_scope
from keepwell_graphs.graph import build_graph
from keepwell_graphs.settings import LOCAL_USER, Settings
from keepwell_graphs.upkeep import build_upkeep


class Service:
    loop: asyncio.AbstractEventLoop

    def __init__(self) -> None:
        self.settings = settings = Settings.read()
        self.stack = ExitStack()
        self.memory = memory = self.stack.enter_context(models.open_memory(settings))
        self.saver = self.stack.enter_context(threads.open_sync(memory, settings))
        dev = os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"
        chat_models = models.chat_models(settings)
        local = LOCAL_USER if dev and not os.environ.get("LANGGRAPH_AUTH") else None
        self.agent = build_graph(memory, **chat_models, default_user=local)
        # The dev server lets anyone on this machine run the graphs, so a secret would add nothing.
        without_auth = access.on_this_machine(local, None) if local else lambda request: None
        if access.has_auth(settings):
            self.api = build_api(memory)
        else:
            self.api = build_api(memory, user_of=without_auth, may_share=with_any_scope)
        self.upkeep = build_upkeep(
            memory,
            model=chat_models["model"],
            checkpointer=self.saver,
            calls_a_day=settings.upkeep_calls,
            drop=lambda thread: asyncio.run_coroutine_threadsafe(_drop(thread), self.loop).result(),
        )


_building = threading.Lock()
_built = cache(Service)


async def service() -> Service:
    """The process's one `Service`. The first call builds it, off the event loop."""

    def once() -> Service:
        with _building:
            return _built()

    return await asyncio.to_thread(once)


async def _drop(thread_id: str) -> None:
    """Deletes a thread from the server, and makes an empty one in its place.

    The server keeps a thread's values and its runs' inputs. Only deleting the thread ends that.
    """
    client = get_client()
    with suppress(NotFoundError):
        thread = await client.threads.get(thread_id)
        await client.threads.delete(thread_id)
        await client.threads.create(thread_id=thread_id, metadata=thread["metadata"])
