"""Threads in a SQLite file."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_agent.upkeep import savers
from keepwell_graphs.settings import Settings
from keepwell_memory.connections import LOCK_TIMEOUT
from keepwell_memory.connections.sqlite_file import GuardedConnection, private_file


class _PlainVersions:
    """Numbers a channel's versions without LangGraph's random tail, which can't be compressed.

    The tail keeps the values of two branches apart where they are stored by version. Here each
    checkpoint has its own values.
    """

    def get_next_version(self, current: str | None, channel: None) -> str:
        number = int(str(current or 0).partition(".")[0])
        return f"{number + 1:032}"


class SyncSaver(_PlainVersions, SqliteSaver):
    pass


class Saver(_PlainVersions, AsyncSqliteSaver):
    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Deletes the checkpoints of these runs. The server needs this to roll a run back."""
        of_run = "FROM checkpoints WHERE json_extract(CAST(metadata AS TEXT), '$.run_id') = ?"
        ids = [(str(id),) for id in run_ids]
        await self.setup()
        async with self.lock:
            written = f"DELETE FROM writes WHERE checkpoint_id IN (SELECT checkpoint_id {of_run})"
            await self.conn.executemany(written, ids)
            await self.conn.executemany(f"DELETE {of_run}", ids)
            await self.conn.commit()


@asynccontextmanager
async def open_async(settings: Settings, serde: SerializerProtocol | None) -> AsyncIterator[Saver]:
    path = await asyncio.to_thread(_file, settings)
    async with aiosqlite.connect(
        path, timeout=LOCK_TIMEOUT, factory=GuardedConnection
    ) as connection:
        yield Saver(connection, serde=serde)


@contextmanager
def open_sync(settings: Settings, serde: SerializerProtocol | None) -> Iterator[SqliteSaver]:
    connection = sqlite3.connect(
        _file(settings), timeout=LOCK_TIMEOUT, check_same_thread=False, factory=GuardedConnection
    )
    with closing(connection):
        yield SyncSaver(connection, serde=serde)


def encrypt_old(settings: Settings, seal: Callable[[bytes], bytes], cipher: str) -> None:
    with open_sync(settings, None) as saver:
        saver.setup()
        saver.conn.create_function("seal", 1, seal)
        for table, column in ("checkpoints", "checkpoint"), ("writes", "value"):
            sealed = f"{column} = seal({column}), type = type || '+{cipher}'"
            saver.conn.execute(f"UPDATE {table} SET {sealed} WHERE type NOT LIKE '%+%'")
        savers.compact(saver)


def _file(settings: Settings) -> Path:
    """The threads' database, made if need be.

    Its pages are small: a checkpoint has some 3 kB, and would leave much of a page of 4 kB empty.
    """
    return private_file(Path(settings.threads_place).expanduser(), "threads.db", page_size=512)
