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
    """A thread's latest checkpoint, if it has one."""
    try:
        return saver.get_tuple(config)
    except NotImplementedError:
        name = type(saver).__name__
        raise SetupError(
            f"Upkeep needs the synchronous form of {name}, with the app's serde."
        ) from None


def delete(saver: Any, thread: str) -> None:
    """Deletes all of a thread's checkpoints."""
    is_valkey = any(kind.__name__ == "ValkeySaver" for kind in type(saver).__mro__)
    if not is_valkey:
        saver.delete_thread(thread)
        return
    # Valkey's `delete_thread` takes the id for a pattern, and misreads one that has a colon.
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", thread)
    for kind in ("checkpoint", "writes", "thread"):
        for key in saver.client.scan_iter(f"{kind}:{{{literal}}}:*", count=1_000):
            saver.client.delete(key)


def compact(saver: Saver) -> None:
    """Rewrites a SQLite checkpointer's file, since only that gets all deleted text out of it."""
    if isinstance(saver, SqliteSaver):
        is_busy = _vacuum(saver)
    elif isinstance(saver, AsyncSqliteSaver):
        is_busy = asyncio.run_coroutine_threadsafe(_avacuum(saver), saver.loop).result()
    else:
        return
    if is_busy:
        raise StoreError("A long read keeps deleted text in the checkpointer's log.")


def _vacuum(saver: SqliteSaver) -> bool:
    """Rewrites the file and empties its log. Returns whether a reader kept the log in use."""
    with saver.lock:
        saver.conn.executescript("VACUUM")
        [row] = saver.conn.execute(_EMPTY_LOG).fetchall()
    return bool(row[0])


async def _avacuum(saver: AsyncSqliteSaver) -> bool:
    """`_vacuum`, for the asynchronous checkpointer."""
    async with saver.lock:
        await saver.conn.executescript("VACUUM")
        [row] = await saver.conn.execute_fetchall(_EMPTY_LOG)
    return bool(row[0])
