"""How much of a question's evidence is recalled.

    uv run benchmarks/quality.py DATA [--mem0] [--sets NAME...] [--store FOLDER] [--quick]
    uv run benchmarks/quality.py FILE

With DATA, it exits with 1 if a figure is under its floor, or behind plain vectors or BM25. A store
that you name keeps the vectors for the next run. --quick takes one history of each set. FILE is one
history of your own: see docs/benchmarks.md.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

import sets
from keepwell_memory import Memory
from keepwell_memory.recall import search
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.views.vectors import best
from rival import Mem0

UNRELATED = (Path(__file__).parent / "unrelated.txt").read_text(encoding="utf-8").splitlines()
FLOORS = {
    "recall@10": {"locomo": 0.83, "beam": 0.59, "prefeval": 0.93, "es": 0.84, "ja": 0.84}
    | {"work": 0.81, "memora": 0.43},
    "recall@5": {"longmemeval": 0.85},
    "first": {"dates": 1},
    "in 1,000": {"locomo": 0.86, "beam": 0.59, "prefeval": 0.95, "longmemeval": 0.95},
    "in 2,500": {"locomo": 0.91, "work": 0.92, "memora": 0.81},
}
QUICK_FLOORS = {
    "recall@10": {"locomo": 0.84, "beam": 0.67, "prefeval": 0.94, "es": 0.84, "ja": 0.84}
    | {"work": 0.75, "memora": 0.21},
    "recall@5": {"longmemeval": 0.75},
    "first": {"dates": 1},
    "in 1,000": {"locomo": 0.86, "beam": 0.64, "prefeval": 0.94, "longmemeval": 0.91},
    "in 2,500": {"locomo": 0.92, "work": 0.92, "memora": 0.56},
}
NOISE, NOISE_AT_MOST = "tokens for an unrelated request", 600


def scores_of(user, question, rival):
    """By method, the share of the evidence that it finds."""
    text, at = question["question"], question.get("at")
    both = ("Keepwell's recall,", user), ("mem0's recall,", rival)
    with search.matching(user._store, text) as match:
        view = match.view
        words = np.array([view.keywords.rarity(t) for t in match.query.terms], np.float32)
        bm25 = best(words @ view.keywords.matches(match.query.terms), 10)
        nearest = view.vectors.scan(match.query.encoding.vector, 10, match.allowed)
    hits = [hit.id for hit in user.recall(text, as_of=at)]
    small, large = (user.choose(text, budget=budget, as_of=at) for budget in (1_000, 2_500))
    ids = {
        "recall@10": hits,
        "recall@5": hits[:5],
        "first": hits[:1],
        "in 1,000": [clip["id"] for clip in small],
        "in 2,500": [clip["id"] for clip in large],
        "vectors": [view.items[row].id for row in nearest],
        "BM25": [view.items[row].id for row in bm25],
        **({"mem0": rival.recall(text)} if rival else {}),
    }
    scores = {method: sets.found(question, found) for method, found in ids.items()}
    if rival:  # The query's vector is in the embedder's cache by now, for both.
        scores |= {f"{name} ms": 1000 * sets.seconds(each.recall, text) for name, each in both}
    answer = str(question.get("answer", "")).casefold()
    evidence = user.get(question["evidence"]).values()
    if answer and any(answer in message.text.casefold() for message in evidence):
        for name, clips in (("answer in 1,000", small), ("answer in 2,500", large)):
            scores[name] = answer in "\n".join(user.render(clips, as_of=at).values()).casefold()
    return scores


def measure(conversations, unrelated, folder, with_mem0):
    scores = defaultdict(list)
    with Memory.open(folder) as memory:
        for conversation in conversations:
            user = memory.user(conversation.name)
            rival = Mem0(folder) if with_mem0 else None
            for each in filter(None, [user, rival]):
                each.record(conversation.messages)
            for question in conversation.questions:
                for method, score in scores_of(user, question, rival).items():
                    scores[method].append((conversation.set, score))
            for request in conversation.unrelated or unrelated * (conversation.set != "dates"):
                tokens = count_tokens(user.context(request, budget=2_500))
                scores[NOISE].append((conversation.set, tokens))
    return {method: sets.means(each) for method, each in scores.items()}


def show(table):
    groups = list(table["recall@10"])
    rows = [
        [name, *(f"{by[g]:.{0 if name == NOISE else 3}f}" if g in by else "" for g in groups)]
        for name, by in table.items()
    ]
    sets.print_table(["", *groups], rows)


def fallen(table, floors):
    ours = table["recall@10"]
    for method, at_least in floors.items():
        yield from (f"{method} on {s}" for s in ours if table[method][s] < at_least.get(s, 0))
    for method in ("vectors", "BM25"):
        yield from (f"behind {method} on {s}" for s in ours if ours[s] < table[method][s])
    if mean(table[NOISE].values()) > NOISE_AT_MOST:
        yield NOISE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mem0", action="store_true")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--store")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    if args.data.is_dir():
        conversations = sets.load(args.data)
        if args.quick:
            conversations = [*{each.set: each for each in reversed(conversations)}.values()]
        conversations += sets.dates(args.data)
        conversations = [each for each in conversations if each.set in (args.sets or [each.set])]
        requests = json.loads((args.data / "cases/restrictions.json").read_bytes())["unrelated"]
        unrelated = UNRELATED + [each["request"] for each in requests if each["lang"] != "en"]
    else:
        conversations, unrelated = [sets.read(args.data, "yours")], UNRELATED
    if not any(each.questions for each in conversations):
        raise SystemExit(f"No question in {args.data} has `evidence`.")
    with TemporaryDirectory() as folder:
        table = measure(conversations, unrelated, args.store or folder, args.mem0)
    show(table)
    floors = QUICK_FLOORS if args.quick else FLOORS
    if args.data.is_dir() and (faults := list(fallen(table, floors))):
        raise SystemExit(f"Quality has fallen: {', '.join(faults)}.")
