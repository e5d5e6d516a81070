"""`impact` beside a bare NetworkX traversal, and how ingest time grows. The graphs are synthetic.

uv run benchmarks/graph.py
"""

import json
import random
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import networkx as nx

import sets
from keepwell_memory import Memory
from sets import seconds

SIZES = (10_000, 100_000)
NEEDS = 5


def compose(edges):
    """Each service depends on five earlier ones, so nearly all depend on the first."""
    pick = random.Random(0).sample
    services = {f"s{n}": {"image": "app"} for n in range(NEEDS + edges // NEEDS)}
    for n in range(NEEDS, len(services)):
        services[f"s{n}"]["depends_on"] = [f"s{other}" for other in pick(range(n), NEEDS)]
    return {"services": services}


def bare_impact(backwards, start):
    """The same paths, as lists of edges, from a graph that knows no time, type or confidence."""
    paths = {start: []}
    for needed, dependant in nx.bfs_edges(backwards, start):
        paths[dependant] = [*paths[needed], backwards[needed][dependant]]
    del paths[start]
    return paths


def measure(folder, edges):
    (file := folder / "compose.yaml").write_text(json.dumps(compose(edges), indent=1))
    with Memory.open(folder / "store") as memory:
        user = memory.user("u")
        ingest, first = seconds(user.ingest, file), seconds(user.impact, "s0")
        again = seconds(user.ingest, file)
        backwards = nx.DiGraph((r.object, r.subject, {"edge": r}) for r in user.relations())

        def impact():
            return {step.name: step.path for step in user.impact("s0")}

        wanted = bare_impact(backwards, "s0")
        assert impact() == {name: [step["edge"] for step in path] for name, path in wanted.items()}
        times = [(seconds(impact), seconds(bare_impact, backwards, "s0")) for _ in range(15)]
    ours, bare = map(median, zip(*times, strict=True))
    return {
        "affected": f"{len(wanted):,}",
        "impact with its paths, ms": f"{1000 * ours:.0f}",
        "bare NetworkX, ms": f"{1000 * bare:.0f}",
        "impact ÷ bare": f"{ours / bare:.1f}",
        "first impact after the ingest, s": f"{first:.1f}",
        "ingest, s": f"{ingest:.1f}",
        "ingest, ms an edge": f"{1000 * ingest / edges:.2f}",
        "ingest again, s": f"{again:.1f}",
    }


if __name__ == "__main__":
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), size))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    sets.print_table(["edges", *(f"{size:,}" for size in SIZES)], rows)
