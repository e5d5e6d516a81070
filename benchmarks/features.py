"""The time of numbers, lessons and the graph's questions through each way in, beside a recall's.

    uv run benchmarks/features.py [--sizes N...]

A store of size N has N entries in logs, N/2 edges, N/10 lessons, N/10 messages, and N/100 facts
each that repeat and that are due. All of it is synthetic. "Graph" is a whole turn, in which a
scripted model makes the one call.
"""

import argparse
import random
import threading
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from fastapi.testclient import TestClient

import sets
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_api, build_graph
from keepwell_graphs.browse import serve
from keepwell_memory import Memory
from speed import Repeating

GOODS = ["coffee", "lunch", "plywood", "diesel", "a train ticket", "groceries", "screws"]
REPEATS = 7


def fill(user, size, folder):
    chance, today = random.Random(0), user.now().date()
    for n in range(size):
        day, good = today - timedelta(n % 700), chance.choice(GOODS)
        fields = {"topic": f"Costs {n % 5}", "unit": "EUR", "tags": [good], "on": day}
        user.remember(f"Bought {good} #{n}", formula=f"{n % 90} * 1.2", **fields)
    for n in range(size // 100):
        rent = {"topic": "Costs 0", "value": 30, "unit": "EUR", "repeats": "FREQ=WEEKLY"}
        user.remember(f"Rents a garage #{n}", on=today - timedelta(400 + n), **rent)
        user.remember(f"Send an invoice #{n}", topic="To do", due=today + timedelta(n % 40 - 20))
    for n in range(size // 10):
        user.learn(f"A deploy fails with the code E{n % 50}", f"Free the slot #{n}")
    talk = [f"We spoke about {chance.choice(GOODS)} #{n}" for n in range(size // 10)]
    user.record({"role": "user", "content": text, "thread": text[-2:]} for text in talk)
    services = ["services:", "  s0: {image: app}"]
    for n in range(1, size // 2):
        services.append(f"  s{n}: {{image: app, depends_on: [s{chance.randrange(n // 2, n)}]}}")
    (manifest := Path(folder, "compose.yaml")).write_text("\n".join(services))
    user.ingest(manifest, at=f"{today - timedelta(30)}")
    user.relate("Payments", "OWNS", "s1")


def turn(memory, tool, **arguments):
    """A function that takes a turn with one call of the tool."""
    model = ScriptedModel(then=lambda p: "So." if p[-1].type == "tool" else call(tool, **arguments))
    graph = build_graph(memory, model=model)
    asked = {"messages": [("user", "Please look that up.")]}
    return partial(graph.invoke, asked, context={"user_id": "u", "remember": False})


def ways_in(memory, api, page, size):
    """By feature: through the library, the graph, HTTP and the page."""
    user = memory.user("u")
    last, week = f"s{size // 2 - 1}", str(user.now().date() - timedelta(7))
    lesson = user.lessons()[0].id
    share = {"id": lesson, "to": "team"}

    def fetch(client, path, **params):
        return lambda: client.get(path, params=params).raise_for_status()

    def post(path, **body):
        return lambda: api.post(path, json=body).raise_for_status()

    question = "What did I spend on Costs 0 last month?"
    return {
        "A recall": [
            partial(user.recall, question),
            turn(memory, "search_memory", query=question),
            post("recall", query=question),
            fetch(page, "search", q=question),
        ],
        "A context with pages": [
            partial(user.context, question),
            None,
            post("context", query=question),
            None,
        ],
        "A total by month, with repeats": [
            partial(user.tally, "Costs 0", by="month"),
            turn(memory, "read_topic", name="Costs 0", by="month"),
            fetch(api, "topics/tally", topic="Costs 0", by="month"),
            fetch(page, "topic", name="Costs 0"),
        ],
        "What is overdue and coming": [
            lambda: (user.overdue(), user.coming_up()),
            None,
            fetch(api, "agenda"),
            fetch(page, ""),
        ],
        "The lessons": [user.lessons, None, fetch(api, "lessons"), fetch(page, "lessons")],
        "Sharing one": [
            lambda: (user.share(lesson, to="team"), user.withdraw(lesson)),
            None,
            post(f"lessons/{lesson}/share", to="team"),
            fetch(page, "share", **share),
        ],
        "`dependencies`": [
            partial(user.dependencies, last),
            turn(memory, "explore_entity", name=last),
            None,
            fetch(page, "graph", entity=last),
        ],
        "A week's `graph_changes`": [
            partial(user.graph_changes, since=week),
            turn(memory, "explore_entity", changes_since=week),
            None,
            None,
        ],
    }


def milliseconds(work):
    work()
    return 1000 * median(sets.seconds(work) for _ in range(REPEATS))


def measure(folder, size):
    with Memory.open(folder, embedder=Repeating()) as memory:
        fill(memory.user("u"), size, folder)
    with Memory.open(folder) as opened:
        memory = opened.sharing(["team"])
        app = build_api(memory, user_of=lambda request: "u", may_share=lambda *_: True)
        server, link = serve(memory.user("u"), 0, 2_000, lambda c: c, lambda r: r, ["team"])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api, page = TestClient(app, "http://test/memory"), httpx.Client(base_url=link, timeout=60)
        features = ways_in(memory, api, page, size)
        times = {name: [w and milliseconds(w) for w in ways] for name, ways in features.items()}
        server.shutdown()
    recall = times["A recall"][0]
    rows = [
        [name, *(f"{ms:.1f}" if ms else "" for ms in its), f"{its[0] / recall:.1f}"]
        for name, its in times.items()
    ]
    sets.print_table([f"{size:,}, ms", "Library", "Graph", "HTTP", "Page", "÷ a recall"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 10_000])
    for size in parser.parse_args().sizes:
        with TemporaryDirectory() as folder:
            measure(folder, size)
