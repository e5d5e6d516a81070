"""Where the command line and the dev server keep their threads: beside the ledger."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_graphs.settings import Settings
from keepwell_memory.database import LOCK_TIMEOUT, private_file


@asynccontextmanager
async def open_threads(settings: Settings) -> AsyncIterator[AsyncSqliteSaver]:
    path = await asyncio.to_thread(private_file, Path(settings.url).expanduser(), "threads.db")
    async with aiosqlite.connect(path, timeout=LOCK_TIMEOUT) as connection:
        await connection.execute("PRAGMA secure_delete = ON")
        yield AsyncSqliteSaver(connection)
