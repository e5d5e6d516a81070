"""How much of a question's evidence is recalled. Exits with 1 if a figure is under its floor.

uv run benchmarks/quality.py DATA [--mem0]
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sets
from keepwell_memory import Memory
from keepwell_memory.recall import search
from keepwell_memory.upkeep import compression
from keepwell_memory.views.vectors import best
from rival import Mem0

UNRELATED = (Path(__file__).parent / "unrelated.txt").read_text(encoding="utf-8").splitlines()
AT_LEAST = {
    "Keepwell": {"locomo": 0.84, "beam": 0.61, "prefeval": 0.88},
    "in context": {"locomo": 0.85, "beam": 0.62, "prefeval": 0.87},
}
UNRELATED_AT_MOST = 0.05


def answers(user, question, rival):
    """The ids that each method finds."""
    with search.matching(user._store, question) as match:
        view = match.view
        words = np.array([view.keywords.rarity(t) for t in match.query.terms], np.float32)
        bm25 = best(words @ view.keywords.matches(match.query.terms), 10)
        nearest = view.vectors.scan(match.query.encoding.vector, 10, match.allowed)
    return {
        "Keepwell": [hit.id for hit in user.recall(question)],
        "in context": [clip["id"] for clip in user.choose(question)],
        "vectors": [view.items[row].id for row in nearest],
        "BM25": [view.items[row].id for row in bm25],
        **({"mem0": rival.recall(question)} if rival else {}),
    }


def measure(conversations, folder, with_mem0):
    scores, disturbed = defaultdict(list), []
    with Memory.open(folder) as memory:
        for conversation in conversations:
            user, rival = memory.user(conversation.name), Mem0(folder) if with_mem0 else None
            for each in filter(None, [user, rival]):
                each.record(conversation.messages)
            user.work_queue().compress()
            for question in conversation.questions:
                groups = conversation.set, f"{conversation.set}: {question['kind']}"
                for method, ids in answers(user, question["question"], rival).items():
                    scores[method] += [(group, sets.found(question, ids)) for group in groups]
            disturbed += [(conversation.set, bool(user.context(query))) for query in UNRELATED]
    return {method: sets.means(each) for method, each in scores.items()}, sets.means(disturbed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mem0", action="store_true")
    args = parser.parse_args()
    compression.FROM_SIZE = 0  # The floors hold for a history that upkeep has compressed.
    with TemporaryDirectory() as folder:
        table, disturbed = measure(sets.load(args.data), folder, args.mem0)
    sets.print_table(
        ["recall@10", *table],
        [[group, *(f"{c[group]:.3f}" for c in table.values())] for group in sorted(table["BM25"])],
    )
    print("Unrelated queries that get anything:", *(f"{s} {v:.1%}" for s, v in disturbed.items()))
    fallen = [f"{m} on {s}" for m, at in AT_LEAST.items() for s in at if table[m][s] < at[s]]
    fallen += [f"unrelated on {s}" for s, share in disturbed.items() if share > UNRELATED_AT_MOST]
    if fallen:
        raise SystemExit(f"Quality has fallen: {', '.join(fallen)}.")
