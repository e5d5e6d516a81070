"""How fast recall and recording are, beside the bare parts and mem0, in one run.

    uv run benchmarks/speed.py DATA [--mem0]

The history is LoCoMo's messages, repeated with a serial number to make each one different.
"""

import argparse
import json
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sets
from keepwell_memory import Memory, MultilingualMiniLM
from keepwell_memory.views.chroma import new_collection
from rival import Mem0
from sets import seconds

SIZES = (5_000, 50_000)
QUERIES = 300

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


def history(conversations, size):
    pool = [(c.name, m) for c in conversations if c.set == "locomo" for m in c.messages]
    return [
        m
        | {"id": str(n), "thread": f"{name} {m['thread']} {n // len(pool)}"}
        | {"content": f"{m['content']} #{n}"}
        for n, (name, m) in enumerate(islice(cycle(pool), size))
    ]


def latency(work, queries, before=lambda query: None):
    """The median and the 95th percentile, in milliseconds."""
    times = []
    for query in queries:
        before(query)
        times.append(1000 * seconds(work, query))
    return np.percentile(times, [50, 95])


def encryption(folder, messages, queries):
    """The ratio of the medians, with the two stores taking turns."""
    with Memory.open(f"{folder}/plain") as plain, Memory.open(f"{folder}/key", key="k") as sealed:
        users = [sealed.user("u"), plain.user("u")]
        for user in users:
            user.record(messages)
            warm(user)
        times = []
        for query in queries:
            MultilingualMiniLM().embed_query(query)
            times.append([seconds(user.recall, query) for user in users])
    return np.divide(*np.median(times, axis=0))


def warm(user):
    """Waits until Chroma has all of the user's vectors, and returns them."""
    user.recall("warm up")
    with user._store.search() as view, view.vectors._loading:
        return view.vectors[np.arange(len(view.items))]


def measure(folder, messages, queries, with_mem0):
    figures = {}
    texts = [f"{m['name']}: {m['content']}" for m in messages[:5000]]
    bare_rate = len(texts) / seconds(MultilingualMiniLM().embed_documents, texts)
    with Memory.open(folder) as memory:
        user = memory.user("u")
        rate = len(messages) / seconds(user.record, messages)
        figures["record, messages/s"] = f"{rate:.0f} ({rate / bare_rate:.0%} of the embedder's)"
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
            "context": latency(user.context, queries),
            "recall after a write": latency(user.recall, queries, write),
        }
        user.forget("0", dry_run=True)  # The first in a process loads the word frequencies.
        forgetting = [seconds(user.forget, str(n)) for n in range(100, 2100, 100)]
        figures["forget, median / longest s"] = (
            f"{np.median(forgetting):.2f} / {max(forgetting):.2f}"
        )
    if len(messages) == SIZES[0]:
        figures["encrypted recall ÷ plain"] = f"{encryption(folder, messages, queries):.2f}"
    if with_mem0:
        (rival := Mem0(folder)).record(messages)
        timings["mem0"] = latency(rival.recall, queries)
    for name, (median, p95) in timings.items():
        figures[f"{name}, median / p95 ms"] = f"{median:.1f} / {p95:.1f}"
    for a, b in [("recall, already embedded", "bare Chroma, 100 hits"), ("mem0", "recall")]:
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
    for size in SIZES:
        with TemporaryDirectory() as folder:
            messages = history(conversations, size)
            columns.append(measure(folder, messages, queries, args.mem0 and size == SIZES[0]))
    rows = [[name, *(column.get(name, "") for column in columns)] for name in columns[0]]
    sets.print_table(["messages", *(f"{size:,}" for size in SIZES)], rows)
