"""Turns a second, latency and memory under load, beside the same graph with no memory nodes.

    uv run benchmarks/load.py [--no-chroma]

It starts PostgreSQL, Redis and a Chroma server on loopback. The model is scripted, and each user
has a synthetic history of 20 messages. Each process takes one turn at a time.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import jwt
import numpy as np
from langgraph.graph import START, MessagesState, StateGraph

import sets
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph, models, threads
from keepwell_graphs.settings import Settings
from keepwell_memory import MultilingualMiniLM

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import servers

USERS, PROCESSES, SECONDS = (1_000, 10_000), (1, 2, 4), 8
HISTORY, HOT, LARGE = 20, 20, 20_000
THINGS = "bicycle fence ladder kettle printer guitar tent lamp drill sofa".split()
PLACES = "garage attic shed office cellar hall garden studio porch loft".split()


def note(rng):
    return f"I keep the {rng.choice(THINGS)} in the {rng.choice(PLACES)}."


def history(rng, size):
    return [{"role": "user", "content": note(rng), "thread": f"old {n // 5}"} for n in range(size)]


def seed(settings, users):
    """The histories have only 100 different texts, so their vectors are worked out once."""
    known = {}

    class Remembering(MultilingualMiniLM):
        def encode(self, texts):
            known.update(zip(new := list({*texts} - {*known}), super().encode(new), strict=True))
            return [known[text] for text in texts]

    Remembering.__name__, rng = MultilingualMiniLM.__name__, random.Random(0)
    with models.Memory.open(settings.url, embedder=Remembering()) as memory:
        for user in users:
            memory.user(str(user)).record(history(rng, HISTORY))
        memory.user("large").record(m | {"id": str(n)} for n, m in enumerate(history(rng, LARGE)))


def graphs(memory, saver):
    replies = (f"Noted, as item {n} of process {os.getpid()}." for n in count())
    model = ScriptedModel(then=lambda prompt: model.prompts.clear() or next(replies))
    bare = StateGraph(MessagesState).add_edge(START, "agent")
    bare.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    return {
        "bare": bare.compile(saver),
        "memory": build_graph(memory, model=model, checkpointer=saver),
    }


def turns(graph, users, goes_on):
    """The seconds of each turn. A user's thread lasts five turns."""
    rng, times, taken = random.Random(os.getpid()), [], {}
    while goes_on(times):
        user = str(rng.choice(users))
        taken[user] = taken.get(user, 0) + 1
        config = {
            "configurable": {"thread_id": f"{id(times)} {os.getpid()} {user} {taken[user] // 5}"}
        }
        asked = {"messages": [("user", f"Is the {rng.choice(THINGS)} on shelf {len(times)}?")]}
        start = time.perf_counter()
        graph.invoke(asked, config, context={"user_id": user})
        times.append(time.perf_counter() - start)
    return times


def footprint():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) // 1024, len(os.listdir("/proc/self/fd"))


def work(settings, users, barrier):
    """One process: each graph with a few active users, then memory with any user at all."""
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as saver:
        both, results = graphs(memory, saver), {}
        turns(both["memory"], range(HOT), lambda times: len(times) < 3 * HOT)
        for name, graph, among in (
            ("bare", "bare", HOT),
            ("warm", "memory", HOT),
            ("any", "memory", users),
        ):
            barrier.wait()
            end = time.time() + SECONDS
            results[name] = turns(both[graph], range(among), lambda _, end=end: time.time() < end)
        return results, footprint()


def levelling(settings):
    """One process's footprint as it meets more users, and its turns beside a cold start."""
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as saver:
        graph = graphs(memory, saver)["memory"]
        alone = turns(graph, range(HOT), lambda times: len(times) < 200)[100:]
        loading = ThreadPoolExecutor().submit(sets.seconds, memory.user("large").recall, "tent")
        beside = turns(graph, range(HOT), lambda _: not loading.done())
        print(
            f"A cold start of {LARGE:,} messages took {loading.result():.1f} s. Other users' turns "
            f"took {p95(beside):.0f} ms at p95 meanwhile, and {p95(alone):.0f} ms before."
        )
        for user in range(2_000):
            memory.user(str(user)).context("Where is the tent?")
            if user + 1 in (50, 250, 500, 1_000, 2_000):
                print("After {:,} users: {} MB, {} open files".format(user + 1, *footprint()))


def over_http(settings):
    """A recall through `keepwell serve` with a token, by turns with the same in the library."""
    secret, rng = "a secret that is long enough to pass", random.Random(0)
    env = {
        "KEEPWELL_URL": settings.url,
        "KEEPWELL_JWT_SECRET": secret,
        "KEEPWELL_UPKEEP_CALLS": "0",
    }
    env |= {
        "KEEPWELL_CHROMA_URL": settings.chroma_url or "",
        "OPENAI_BASE_URL": "http://127.0.0.1:9",
    }
    command = [Path(sys.executable).with_name("keepwell"), "serve"]
    with models.open_memory(settings) as memory, TemporaryDirectory() as folder:
        for user in memory.users():  # So that the server's upkeep is idle.
            memory.user(user).work_queue().postpone(86_400)
        with servers.serving(command, Path(folder), **env) as url:
            connection = HTTPConnection(url.removeprefix("http://"))

            def post(user, query):
                token = jwt.encode({"sub": user, "exp": time.time() + 60}, secret)
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                connection.request("POST", "/memory/recall", json.dumps({"query": query}), headers)
                assert json.load(connection.getresponse())["hits"]

            for user in ("0", "large"):
                ways, times = [lambda user, query: memory.user(user).recall(query), post], []
                for n in range(300):
                    query = f"Is the {rng.choice(THINGS)} on shelf {n}?"
                    times.append([sets.seconds(way, user, query) for way in ways])
                library, http = 1000 * np.median(times[100:], axis=0)
                ratio = http / library
                print(
                    f"User {user}: a recall is {library:.1f} ms, and over HTTP {ratio:.2f} of it."
                )


def p95(times):
    return 1000 * np.percentile(times, 95)


def row(settings, users, processes):
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(processes, spawn) as pool:
        barrier = manager.Barrier(processes)
        jobs = [pool.submit(work, settings, users, barrier) for _ in range(processes)]
        results, footprints = zip(*(job.result() for job in jobs), strict=True)
    times = [[t for result in results for t in result[name]] for name in ("bare", "warm", "any")]
    cells = [f"{len(each) / SECONDS:.0f} / {p95(each):.0f}" for each in times]
    added = f"{p95(times[1]) - p95(times[0]):.0f}"
    return [f"{users:,}", str(processes), *cells, added, "{} / {}".format(*max(footprints))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-chroma", action="store_true", help="keep Chroma in each process")
    parser.add_argument("--quick", action="store_true", help="100 users and one process")
    args = parser.parse_args()
    if args.quick:
        USERS, PROCESSES = (100,), (1,)
    servers.Postgres.options = ()  # With its defaults, it syncs each commit.
    with servers.Postgres() as postgres, servers.Redis() as redis, servers.Chroma() as chroma:
        chroma_url = None if args.no_chroma else chroma.url
        settings = Settings(url=postgres.url(), threads_url=redis.url, chroma_url=chroma_url)
        rows = []
        for before, users in zip((0, *USERS), USERS, strict=False):
            seed(settings, range(before, users))
            rows += [row(settings, users, processes) for processes in PROCESSES]
        rates = [f"{name}: turns/s / p95 ms" for name in ("no memory", "warm", "any user")]
        sets.print_table(["users", "processes", *rates, "added at p95, ms", "MB / files"], rows)
        over_http(settings)
        if not args.quick:
            levelling(settings)
