"""What purging must know of particular checkpointers."""

import asyncio
import re
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_memory import SetupError, StoreError

Saver = BaseCheckpointSaver[Any]

_EMPTY_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"


def latest(saver: Saver, config: RunnableConfig) -> CheckpointTuple | None:
    try:
        return saver.get_tuple(config)
    except NotImplementedError:
        name = type(saver).__name__
        raise SetupError(
            f"Upkeep needs the synchronous form of {name}, with the app's serde."
        ) from None


def delete(saver: Any, thread: str) -> None:
    if not any(kind.__name__ == "ValkeySaver" for kind in type(saver).__mro__):
        saver.delete_thread(thread)
        return
    # Its own `delete_thread` takes the id for a pattern, and misreads one that has a colon.
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", thread)
    for kind in ("checkpoint", "writes", "thread"):
        for key in saver.client.scan_iter(f"{kind}:{{{literal}}}:*", count=1_000):
            saver.client.delete(key)


def compact(saver: Saver) -> None:
    """Only rewriting a SQLite file gets all that was deleted out of it."""
    busy = False
    if isinstance(saver, SqliteSaver):
        with saver.lock:
            saver.conn.executescript("VACUUM")
            [(busy, *_)] = saver.conn.execute(_EMPTY_LOG).fetchall()
    elif isinstance(saver, AsyncSqliteSaver):

        async def run() -> bool:
            async with saver.lock:
                await saver.conn.executescript("VACUUM")
                [(busy, *_)] = await saver.conn.execute_fetchall(_EMPTY_LOG)
                return bool(busy)

        busy = asyncio.run_coroutine_threadsafe(run(), saver.loop).result()
    if busy:
        raise StoreError("A long read keeps deleted text in the checkpointer's log.")
