import os
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from command import keepwell
from keepwell_graphs import threads
from keepwell_graphs.settings import Settings
from keepwell_memory import InvalidInputError, Memory, StoreError
from support import Agent, on_disk, said, texts


def saver_of(memory, folder):
    return threads.open_sync(memory, Settings(url=str(folder)))


@pytest.mark.parametrize("key", [None, "a long key"])
def test_a_backup_has_the_ledger_and_the_threads(store, tmp_path, key):
    folder = tmp_path / "backups" / "monday"
    with Memory.open(store, key=key) as memory, saver_of(memory, store) as saver:
        Agent(memory, checkpointer=saver).say("I play the oboe")
        memory.backup(folder)
        exported = list(memory.export())
    assert {path.name for path in folder.iterdir()} == {"ledger.db", "threads.db"}
    assert bool(on_disk(folder, "oboe")) == (key is None)
    with Memory.open(folder, key=key) as copy, saver_of(copy, folder) as saver:
        assert list(copy.export()) == exported
        assert "I play the oboe" in texts(Agent(copy, checkpointer=saver).state()["messages"])


def test_both_files_are_of_one_moment(memory, ana, store, tmp_path):
    def write(saver):
        for thread in map(str, count()):
            ana.record([said("the same note")], thread=thread)
            config = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
            saver.put(config, empty_checkpoint(), {}, {})
            begun.set()
            if done.is_set():
                return

    begun, done = threading.Event(), threading.Event()
    folders = [tmp_path / str(n) for n in range(10)]
    with saver_of(memory, store) as saver, ThreadPoolExecutor() as pool:
        writer = pool.submit(write, saver)
        try:
            assert begun.wait(120)
            for folder in folders:
                memory.backup(folder)
        finally:
            done.set()
        writer.result()
    for folder in folders:
        with Memory.open(folder) as copy, saver_of(copy, folder) as saver:
            recorded, saved = len(copy.user("ana").threads()), len(list(saver.list(None)))
            assert 0 < saved <= recorded <= saved + 1


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_a_backup_is_private_even_in_a_folder_that_was_not(memory, tmp_path):
    (folder := tmp_path / "empty").mkdir(mode=0o755)
    memory.backup(folder)
    assert {path.stat().st_mode & 0o077 for path in [folder, folder / "ledger.db"]} == {0}


def test_nothing_is_overwritten(memory, ana, store, tmp_path):
    memory.backup("first")
    before = (tmp_path / "first" / "ledger.db").read_bytes()
    ana.remember("I play the oboe")
    for taken in ("first", "first/ledger.db", store):
        with pytest.raises(InvalidInputError, match="new or empty folder"):
            memory.backup(taken)
    assert (tmp_path / "first" / "ledger.db").read_bytes() == before


@pytest.mark.parametrize("place", ["", "s3://bucket/backup"])
def test_a_backup_goes_to_a_folder(memory, place):
    with pytest.raises(InvalidInputError, match="must be a folder"):
        memory.backup(place)


def test_a_full_disk_leaves_no_half_backup(memory, small_disk):
    free = os.statvfs(small_disk)
    (small_disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - 16_384))
    with pytest.raises(StoreError, match=r"Can't back up to .*full"):
        memory.backup(small_disk / "backup")
    assert [path.name for path in small_disk.iterdir()] == ["filler"]


def test_postgres_has_its_own_tool(postgres):
    with Memory.open(postgres.new_database()) as memory, pytest.raises(StoreError, match="pg_dump"):
        memory.backup("backup")


def test_the_command(ana):
    ana.remember("I play the oboe")
    assert keepwell("backup", "monday").returncode == 0
    assert "oboe" in keepwell("facts", "--user", "ana", KEEPWELL_URL="monday").stdout
    again = keepwell("backup", "monday")
    assert again.returncode == 1
    assert "new or empty folder" in again.stderr
