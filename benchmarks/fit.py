"""Refits the ranking weights, cross-validates them by conversation, and rewrites their table.

uv run benchmarks/fit.py DATA [STORE]

A store that you name keeps the vectors for the next run.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sets
from keepwell_memory import Memory, validation
from keepwell_memory.recall import ranking, search
from keepwell_memory.recall.signals import FINE_SIGNALS, measure
from keepwell_memory.views.filters import Only

FOLDS = 4
RIDGE = 0.1
SET_WEIGHTS = {"beam": 3, "longmemeval": 3, "dates": 3, "work": 4, "es": 4, "ja": 4, "memora": 0.3}
"""For the sets with few questions. Memora's have dozens of messages as evidence."""
TOP = {"longmemeval": 5, "dates": 1}
"""How many hits count, where not ten."""


@dataclass
class Example:
    """A question's candidates: their ids, and every signal of each."""

    conversation: sets.Conversation
    question: dict
    ids: np.ndarray
    signals: dict[str, np.ndarray]

    def matrix(self, names):
        return np.array([self.signals[name] for name in names], float).T

    def top(self, weights, count):
        scores = self.matrix(weights) @ list(weights.values())
        top = np.argsort(-scores)[:count]
        signals = {name: values[top] for name, values in self.signals.items()}
        return Example(self.conversation, self.question, self.ids[top], signals)


def examples(memory, conversation):
    user = memory.user(conversation.name)
    user.record(conversation.messages)
    for question in conversation.questions:
        only = Only(as_of=validation.optional_time(question.get("at")))
        with search.matching(user._store, question["question"], only) as match:
            rows, signals = search.gather(match, 10)
            signals[search.REPEATS] = np.zeros(len(rows))  # It follows from the ranking.
            ids = np.array([match.view.items[row].id for row in rows])
            yield Example(conversation, question, ids, signals | measure(FINE_SIGNALS, match, rows))


def fit(train, names):
    """Minimises the softmax loss of the evidence among the candidates, by Newton's method."""
    cases = []
    for example in train:
        if (wanted := np.isin(example.ids, example.question["evidence"])).any():
            weight = SET_WEIGHTS.get(example.conversation.set, 1)
            chosen = example.matrix(ranking.CHOSEN) @ list(ranking.CHOSEN.values())
            cases.append((example.matrix(names), chosen, wanted / wanted.sum(), weight))
    weights = np.zeros(len(names))
    for step in (0.3, 0.3, 0.5, 0.7, 1, 1, 1, 1):
        gradient, curvature = RIDGE * weights, RIDGE * np.eye(len(names))
        for signals, chosen, wanted, weight in cases:
            odds = np.exp((scores := signals @ weights + chosen) - scores.max())
            odds /= odds.sum()
            centred = signals - odds @ signals
            gradient -= weight * wanted @ centred
            curvature += weight * (centred.T * odds) @ centred
        weights -= step * np.linalg.solve(curvature, gradient)
    return dict(zip(names, weights.round(2).tolist(), strict=True)) | ranking.CHOSEN


def fit_both(train):
    names = [name for name in train[0].signals if name not in ranking.CHOSEN]
    return fit(train, [name for name in names if "word meanings" not in name]), fit(train, names)


def cross_validate(everything):
    # A translation is held out with its original.
    group = {e.conversation.name: e.conversation.name.split("-")[:2] for e in everything}
    group |= {name: [name] for name in group if name.startswith("memora")}
    groups = list(dict.fromkeys(map(tuple, group.values())))
    scores = {"rough alone": [], "rough, then fine": []}
    for fold in range(FOLDS):
        held_out = {name for name, its in group.items() if tuple(its) in groups[fold::FOLDS]}
        rough, fine = fit_both([e for e in everything if e.conversation.name not in held_out])
        for example in (e for e in everything if e.conversation.name in held_out):
            count = TOP.get(example.conversation.set, 10)
            ranked = example.top(rough, count), example.top(rough, search.RESCORED).top(fine, count)
            for results, top in zip(scores.values(), ranked, strict=True):
                results.append((example.conversation.set, sets.found(example.question, top.ids)))
    for name, results in scores.items():
        figures = ", ".join(f"{group} {value:.3f}" for group, value in sets.means(results).items())
        print(f"Recall on held-out conversations, {name}: {figures}")


def write(rough, fine):
    names = [name for name in fine if name not in ranking.CHOSEN]
    table = "".join(f'    "{name}": ({rough.get(name, 0.0)}, {fine[name]}),\n' for name in names)
    path = Path(ranking.__file__)
    path.write_text(re.sub(r"(?s)(?<=FITTED = \{\n).*?(?=\})", table, path.read_text()))


if __name__ == "__main__":
    conversations = [*sets.load(data := Path(sys.argv[1])), *sets.dates(data)]
    with TemporaryDirectory() as folder, Memory.open([folder, *sys.argv[2:]][-1]) as memory:
        everything = [example for each in conversations for example in examples(memory, each)]
    cross_validate(everything)
    write(*fit_both(everything))
