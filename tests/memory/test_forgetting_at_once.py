import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from keepwell_memory import StoreError
from keepwell_memory.ledger.databases import sqlite
from support import on_disk, said

pytestmark = pytest.mark.slow

FORGETTER = """
import subprocess, sys
from keepwell_memory import Memory
store, name = sys.argv[1:]
user = Memory.open(store).user(name)
facts = [user.remember(f"zq{name}-{n}x") for n in range(5)]
print(flush=True)
sys.stdin.read()
for fact in facts:
    user.forget(fact.id)
    assert subprocess.run(["grep", "-rq", fact.text, store]).returncode == 1
"""


@pytest.fixture
def traffic(memory):
    def write():
        while not done.is_set():
            memory.user("busy").record([said("the same note")])

    def read():
        while not done.is_set():
            memory.user("busy").transcript("default")

    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(job) for job in (write, read, read)]
        yield
        done.set()
    for job in running:
        job.result()


@pytest.mark.usefixtures("traffic")
def test_eight_threads_forget_at_once(memory, store):
    def forget(name):
        user = memory.user(name)
        for n in range(5):
            fact = user.remember(f"zq{name}-{n}x")
            together.wait(timeout=120)
            user.erase() if n == 4 else user.forget(fact.id)
            assert on_disk(store, fact.text) == []

    together = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(forget, "abcdefgh"))


def test_eight_processes_forget_at_once(store, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", FORGETTER, store]
    forgetters = [subprocess.Popen([*command, name], **pipes) for name in "abcdefgh"]
    for forgetter in forgetters:
        with forgetter.stdout as ready:
            ready.readline()
    request.getfixturevalue("traffic")
    for forgetter in forgetters:
        forgetter.stdin.close()
    assert [forgetter.wait() for forgetter in forgetters] == [0] * 8


def test_a_read_that_never_ends_is_reported(ana, store, monkeypatch):
    fact = ana.remember("My code is zqx")
    monkeypatch.setattr(sqlite, "LOCK_TIMEOUT", 0.2)
    with closing(sqlite3.connect(store / "ledger.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM keepwell_settings")
        with pytest.raises(StoreError, match="a long read keeps it"):
            ana.forget(fact.id)
    assert ana.facts() == []
