"""A process that reads a SQLite file as a plain file loses its POSIX locks on it."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from keepwell_graphs import threads
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory

pytestmark = [pytest.mark.skipif(os.name != "posix", reason="POSIX locks"), pytest.mark.slow]

APP = """
import asyncio, os, shutil, subprocess, sys
from langgraph.checkpoint.base import empty_checkpoint
from keepwell_graphs import threads
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory

store, form = sys.argv[1:]
VISIT = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('VACUUM'); db.close()"

def use(saver):
    for n in range(21):
        memory.user("ana").remember(f"note {n}")
        config = {"configurable": {"thread_id": str(n), "checkpoint_ns": ""}}
        saver.put(config, empty_checkpoint(), {}, {})
        if n == 0:
            Memory.open(store).close()
            shutil.copytree(store, "copy")
            for name in ("ledger.db", "threads.db"):
                subprocess.run([sys.executable, "-c", VISIT, f"{store}/{name}"], check=True)
    os.kill(os.getpid(), 9)

async def use_async():
    async with threads.open_async(memory, Settings(url=store)) as saver:
        await asyncio.to_thread(use, saver)

memory = Memory.open(store)
if form == "async":
    asyncio.run(use_async())
with threads.open_sync(memory, Settings(url=store)) as saver:
    use(saver)
"""

SECOND_WRITER = """
import sys
from keepwell_memory import Memory
from keepwell_memory.ledger.databases import sqlite
sqlite.LOCK_TIMEOUT = 0.1
Memory.open(sys.argv[1]).user("bo").relate("web", "CALLS", "db")
"""


@pytest.mark.parametrize("form", ["sync", "async"])
def test_writes_survive_a_copy_a_visitor_and_a_kill(store, form):
    assert subprocess.run([sys.executable, "-c", APP, store, form]).returncode == -signal.SIGKILL
    with Memory.open(store) as memory, threads.open_sync(memory, Settings(url=str(store))) as saver:
        assert len(memory.user("ana").facts()) == 21
        assert len(list(saver.list(None))) == 21


def test_a_copy_in_the_middle_of_a_write_lets_no_second_writer_in(ana, store):
    with ana._store.write():
        shutil.copytree(store, "copy")
        command = [sys.executable, "-c", SECOND_WRITER, store]
        second = subprocess.run(command, capture_output=True, text=True)
    assert "StoreError" in second.stderr
    assert "write.lock" in second.stderr


def test_the_last_to_close_leaves_no_log_and_no_lock(store):
    with Memory.open(store) as memory, threads.open_sync(memory, Settings(url=str(store))) as saver:
        saver.setup()
        with Memory.open(store) as other:
            other.user("ana").remember("I play the oboe")
    assert {path.name for path in store.glob("*.db*")} == {"ledger.db", "threads.db"}
    with closing(sqlite3.connect(store / "ledger.db", timeout=0)) as db:
        db.execute("PRAGMA journal_mode = DELETE")  # It needs the file to itself.
