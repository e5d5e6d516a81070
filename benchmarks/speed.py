"""How fast recall and recording are, beside the bare parts and mem0, in one run.

    uv run benchmarks/speed.py DATA [--mem0]

The history is LoCoMo's messages, repeated with a serial number to make each one different. To save
time, a repeat takes the first one's vectors, slightly moved.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sets
from keepwell_memory import Memory, MultilingualMiniLM
from keepwell_memory.embeddings.minilm import unit
from keepwell_memory.views.chroma import new_collection
from rival import Mem0
from sets import seconds

SIZES = (5_000, 50_000)
QUERIES = 150
LIBRARIES = "langchain_core.embeddings, networkx, numpy, onnxruntime, sqlalchemy, typer"

FRESH_PROCESS = """
import json, sys, time
from keepwell_memory import Memory
start = time.perf_counter()
user = Memory.open(sys.argv[1]).user("u")
user.recall("Where did we go camping?")
first = time.perf_counter() - start
with user._store.search() as view, view.vectors._loading:
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([first, int(peak.split()[1]) / 1024]))
"""


class Repeating(MultilingualMiniLM):
    def __init__(self):
        self._known, self._rng = {}, np.random.default_rng(0)

    def encode(self, texts):
        bare = [text.rpartition(" #")[0] or text for text in texts]
        new = list({*bare} - {*self._known})
        self._known.update(zip(new, super().encode(new), strict=True))
        known = (self._known[text] for text in bare)
        return [e._replace(vector=unit(self._rng.normal(e.vector, 0.01))) for e in known]


Repeating.__name__ = MultilingualMiniLM.__name__  # By which a store knows its embedder.


def history(conversations, size):
    pool = [(c.name, m) for c in conversations if c.set == "locomo" for m in c.messages]
    return [
        m
        | {"id": str(n), "thread": f"{name} {m['thread']} {n // len(pool)}"}
        | {"content": f"{m['content']} #{n}", "metadata": {"version": n % 20, "open": n % 3 > 0}}
        for n, (name, m) in enumerate(islice(cycle(pool), size))
    ]


def latency(work, queries, before=lambda query: None):
    """The median and the 95th percentile, in milliseconds."""
    times = []
    for query in queries:
        before(query)
        times.append(1000 * seconds(work, query))
    return np.percentile(times, [50, 95])


def warm(user):
    """Waits until Chroma has all of the user's vectors, and returns them."""
    for _ in range(2):
        user.recall("warm up")
    with user._store.search() as view, view.vectors._loading:
        return view.vectors[np.arange(len(view.items))]


def measure(folder, messages, queries, embedder, with_mem0):
    figures = {}
    with Memory.open(folder, embedder=embedder) as memory:
        memory.user("u").record(messages)
    with Memory.open(folder) as memory:
        user = memory.user("u")
        command = [Path(sys.executable).with_name("keepwell"), "recall", "camping", "--user", "u"]
        run = partial(subprocess.check_output, command, env={**os.environ, "KEEPWELL_URL": folder})
        imports = partial(subprocess.check_call, [sys.executable, "-c", f"import {LIBRARIES}"])
        whole, least = (min(seconds(each) for _ in range(3)) for each in (run, imports))
        figures["`keepwell recall`, a whole process, s"] = f"{whole:.1f}"
        figures["that ÷ importing its libraries"] = f"{whole / least:.1f}"
        fresh = subprocess.check_output([sys.executable, "-c", FRESH_PROCESS, folder])
        first, peak = json.loads(fresh)
        figures["first recall in a new process, s"] = f"{first:.1f}"
        figures["that process's peak memory, MB"] = f"{peak:.0f}"

        vectors, bare = warm(user), new_collection()
        for start in range(0, len(vectors), 5000):
            bare.add([str(n) for n in range(start, start + 5000)], vectors[start : start + 5000])
        embedded = dict(zip(queries, MultilingualMiniLM().embed_documents(queries), strict=True))

        def write(query):
            user.record([{"role": "user", "content": f"A note: {query}"}])

        timings = {
            "recall": latency(user.recall, queries),
            # The embedder keeps its last few texts, so this takes the embedding out.
            "recall, already embedded": latency(
                user.recall, queries, MultilingualMiniLM().embed_query
            ),
            "bare Chroma, 100 hits": latency(
                lambda q: bare.query(embedded[q], n_results=100, include=[]), queries
            ),
            "filtered recall": latency(
                lambda q: user.recall(q, where={"version": {"$gte": len(q) % 20}, "open": True}),
                queries,
            ),
            "context": latency(user.context, queries),
            "recall after a write": latency(user.recall, queries, write),
        }
        user.forget("0", dry_run=True)  # The first in a process loads the word frequencies.
        forgetting = [seconds(user.forget, str(n)) for n in range(100, 2100, 100)]
        figures["forget, median / longest s"] = (
            f"{np.median(forgetting):.2f} / {max(forgetting):.2f}"
        )
    if with_mem0:
        (rival := Mem0(folder)).record(messages)
        timings["mem0"] = latency(rival.recall, queries)
    for name, (median, p95) in timings.items():
        figures[f"{name}, median / p95 ms"] = f"{median:.1f} / {p95:.1f}"
    for a, b in [
        ("recall, already embedded", "bare Chroma, 100 hits"),
        ("filtered recall", "recall"),
        ("mem0", "recall"),
    ]:
        if a in timings:
            figures[f"{a} ÷ {b}"] = f"{timings[a][0] / timings[b][0]:.1f}"
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mem0", action="store_true")
    args = parser.parse_args()
    conversations = sets.load(args.data)
    questions = [q["question"] for c in conversations if c.set == "locomo" for q in c.questions]
    queries, columns = list(dict.fromkeys(questions))[::2][:QUERIES], []
    embedder = Repeating()
    for size in SIZES:
        with TemporaryDirectory() as folder:
            messages = history(conversations, size)
            columns.append(
                measure(folder, messages, queries, embedder, args.mem0 and size == SIZES[0])
            )
    rows = [[name, *(column.get(name, "") for column in columns)] for name in columns[0]]
    sets.print_table(["messages", *(f"{size:,}" for size in SIZES)], rows)
