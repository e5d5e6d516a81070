"""Each test forks in a process of its own, since pytest's has threads that aren't Keepwell's."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from textwrap import dedent

import pytest

from keepwell_memory import Memory

pytestmark = [pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"), pytest.mark.slow]

START = """
import itertools, multiprocessing, os, sys, threading
from concurrent.futures import ThreadPoolExecutor
from keepwell_memory import Memory, StoreError
from keepwell_memory.process import forks

memory = Memory.open(sys.argv[1], chroma_url=sys.argv[2] or None)
ana = memory.user("ana")
ana.remember("My spaniel is called Bo")

def work(name):
    ana.record([{"role": "user", "content": f"note {name} {n}"} for n in range(5)], thread=name)
    assert ana.recall("dog")[0].text == "My spaniel is called Bo"

def in_children(names, target=work):
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=target, args=[name]) for name in names]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
"""


def run(script, store, chroma_url=""):
    command = [sys.executable, "-W", "ignore", "-c", START + dedent(script), store, chroma_url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        try:
            printed, errors = process.communicate(timeout=300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert errors == ""
    assert process.returncode == 0
    return printed


@pytest.mark.conformance
def test_a_childs_writes_survive_its_parents_close(store):
    script = """
        closed, tell = os.pipe()
        if os.fork():
            memory.close()
            os.write(tell, b".")
            os.wait()
        else:
            os.read(closed, 1)
            for n in range(30):
                ana.record([{"role": "user", "content": f"note {n}"}])
            os.kill(os.getpid(), 9)
    """
    run(script, store)
    with Memory.open(store) as memory:
        assert len(memory.user("ana").transcript("default")) == 30


@pytest.mark.conformance
def test_children_recall_after_their_parent_has(store):
    run("work('before'); ana.recall('dog'); in_children('abcd'); work('after')", store)
    with Memory.open(store) as memory:
        assert set(memory.user("ana").threads()) == {"before", *"abcd", "after"}


def test_a_child_can_fork_again_and_exit_as_usual(store):
    script = """
        import gc, signal
        work("before")
        ana.recall("dog")  # A process that asks only once doesn't start Chroma's threads.
        with ana._store.search() as view, view.vectors._loading:
            assert view.vectors._backend.loaded
        del view
        if os.fork():
            assert os.wait()[1] == 0
        else:
            signal.alarm(60)
            in_children("a")
            work("b")
            memory.close()
            gc.collect()
    """
    run(script, store)


def test_children_call_a_chroma_server_on_their_own_connections(store, chroma):
    script = """
        import logging, httpx
        logging.disable()
        send, clients = httpx.Client.send, []
        httpx.Client.send = lambda self, *a, **k: clients.append(self) or send(self, *a, **k)

        def until_it_calls():
            while not clients:
                ana.recall("dog")

        def apart(name):
            parents = clients.pop()
            clients.clear()
            work(name)
            until_it_calls()
            assert parents not in clients

        work("before")
        until_it_calls()
        in_children("abcd", apart)
        work("after")
    """
    run(script, store, chroma.url)


@pytest.mark.conformance
def test_a_fork_while_other_threads_use_the_store(store):
    script = """
        def busy(name):
            for n in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                ana.relate(f"{name}{n}", "CALLS", "db")
                ana.forget(ana.remember(f"Passing thought {name}{n}").id)
                assert ana.recall(f"spaniel {n}")

        done = threading.Event()
        with ThreadPoolExecutor() as pool:
            threads = [pool.submit(busy, name) for name in "xyz"]
            try:
                for name in "abcdefgh":
                    in_children(name)
            finally:
                done.set()
        for thread in threads:
            thread.result()
    """
    run(script, store)
    with Memory.open(store) as memory:
        assert set(memory.user("ana").threads()) == set("abcdefgh")


def test_a_child_refuses_a_store_whose_transaction_outlasted_the_wait(store):
    script = """
        def hold():
            with ana._store.write():
                begun.set()
                done.wait()

        def refused(name):
            for attempt in (ana.facts, lambda: Memory.open(sys.argv[1])):
                try:
                    attempt()
                except StoreError as error:
                    print(error, flush=True)

        forks.MAX_WAIT = 0.1
        begun, done = threading.Event(), threading.Event()
        threading.Thread(target=hold).start()
        begun.wait()
        in_children("a", refused)
        done.set()
        work("after")
    """
    assert run(script, store).count("forked in the middle of a transaction") == 2
