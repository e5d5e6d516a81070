"""A turn beside a one-node graph's, on the SQLite checkpointer, and the checkpoints that it leaves.

    uv run benchmarks/turn.py DATA [--turns N]

The model is scripted with LoCoMo's messages. Each text is embedded before its turn is timed.
"""

import argparse
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

import sets
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph, threads
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory, MultilingualMiniLM

THREAD = 10
"""Turns. In longer threads the one-node graph, which never trims, would fall behind."""


class Replier:
    def __init__(self):
        self.reply = ""
        self.model = ScriptedModel(then=lambda _: self.model.prompts.clear() or self.reply)

    def turn(self, graph, thread, asked, reply, durability=None):
        self.reply, config = reply, {"configurable": {"thread_id": thread}}
        given = {"messages": [("user", asked)]}
        run = partial(graph.invoke, context={"user_id": "u"}, durability=durability)
        return sets.seconds(run, given, config)


def beside_one_node(memory, saver, pairs, durability):
    replier, times = Replier(), []
    bare = StateGraph(MessagesState).add_edge(START, "agent")
    bare.add_node("agent", lambda state: {"messages": [replier.model.invoke(state["messages"])]})
    graphs = build_graph(memory, model=replier.model, checkpointer=saver), bare.compile(saver)
    for n, pair in enumerate(pairs):
        MultilingualMiniLM().embed_documents(list(pair))  # The embedder keeps its last few texts.
        times.append(
            [replier.turn(g, f"{g.name} {n // THREAD}", *pair, durability) for g in graphs]
        )
    ours, theirs = (1000 * median(each) for each in zip(*times, strict=True))
    print(
        f"A turn with durability {durability}: {ours:.1f} ms, "
        f"and {theirs:.1f} ms with one node: {ours / theirs:.1f} times."
    )


def long_beside_short(memory, saver, pairs):
    """Nothing is embedded in advance, and the next turn comes when the vectors have followed."""
    replier, times = Replier(), []
    graph = build_graph(memory, model=replier.model, checkpointer=saver)
    for n, (short, long) in enumerate(zip(pairs[:40:2], pairs[1:40:2], strict=True)):
        essay = " ".join(reply for _, reply in pairs[n : n + 40])[:3_000]
        turns = [("s", short[0], short[1][:100]), ("l", long[0], essay)]
        times.append([replier.turn(graph, f"{name} {n}", *said) for name, *said in turns])
        memory.user("u").embed_waiting()
    short, long = (1000 * median(each) for each in zip(*times, strict=True))
    print(f"A long reply: {long:.1f} ms, against {short:.1f}: {long / short:.2f} times.")


def one_long_thread(memory, saver, pairs):
    replier = Replier()
    graph = build_graph(memory, model=replier.model, checkpointer=saver)
    for pair in pairs:
        replier.turn(graph, "long", *pair)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, default=300)
    args = parser.parse_args()
    said = [m["content"] for c in sets.load(args.data) if c.set == "locomo" for m in c.messages]
    pairs = list(islice(zip(said[::2], said[1::2], strict=False), args.turns))
    for durability in ("async", "exit"):
        with (
            TemporaryDirectory() as folder,
            Memory.open(folder) as memory,
            SqliteSaver.from_conn_string(f"{folder}/plain.db") as saver,
        ):
            beside_one_node(memory, saver, pairs, durability)
    for measure in (long_beside_short, one_long_thread):
        with TemporaryDirectory() as folder, Memory.open(folder) as memory:
            with threads.open_sync(memory, Settings(url=folder)) as saver:
                measure(memory, saver, pairs)
            size = (Path(folder) / "threads.db").stat().st_size
    print(f"In one long thread, a turn adds {size / len(pairs) / 1000:.1f} kB of checkpoints.")
