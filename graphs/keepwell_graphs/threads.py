"""Where the command line and the dev server keep their threads: beside the ledger."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_graphs.settings import Settings
from keepwell_memory.database import LOCK_TIMEOUT, private_file


class Saver(AsyncSqliteSaver):
    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """The server needs this to roll a run back."""
        of_run = "FROM checkpoints WHERE json_extract(CAST(metadata AS TEXT), '$.run_id') = ?"
        ids = [(str(id),) for id in run_ids]
        await self.setup()
        async with self.lock:
            written = f"DELETE FROM writes WHERE checkpoint_id IN (SELECT checkpoint_id {of_run})"
            await self.conn.executemany(written, ids)
            await self.conn.executemany(f"DELETE {of_run}", ids)
            await self.conn.commit()


@asynccontextmanager
async def open_threads(settings: Settings) -> AsyncIterator[AsyncSqliteSaver]:
    path = await asyncio.to_thread(private_file, Path(settings.url).expanduser(), "threads.db")
    async with aiosqlite.connect(path, timeout=LOCK_TIMEOUT) as connection:
        await connection.execute("PRAGMA secure_delete = ON")
        yield Saver(connection)
