"""Refits the ranking weights, cross-validates them by conversation, and rewrites them in place.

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
from keepwell_memory.recall import ranking, search, signals
from keepwell_memory.recall.signals import SIGNALS, Candidates, Fitted, Stage
from keepwell_memory.views.filters import SearchFilter

FOLDS = 4
RIDGE = 0.1
SET_WEIGHTS = {"beam": 3, "longmemeval": 3, "dates": 3, "work": 4, "es": 4, "ja": 4, "memora": 0.3}
"""For the sets with few questions. Memora's have dozens of messages as evidence."""
TOP = {"longmemeval": 5, "dates": 1}
"""How many hits count, where not ten."""

FITTED = [name for name, signal in SIGNALS.items() if isinstance(signal.weight, Fitted)]
CHOSEN = {name: signal.weight for name, signal in SIGNALS.items() if name not in FITTED}


@dataclass
class Example:
    """A question's candidates: their ids, and every signal of each."""

    conversation: sets.Conversation
    question: dict
    ids: np.ndarray
    signals: dict[str, np.ndarray]

    def matrix(self, names):
        """A row for each candidate, and a column for each of the named signals."""
        return np.array([self.signals[name] for name in names], float).T

    def scores(self, weights):
        return self.matrix(weights) @ list(weights.values())

    def top(self, weights, count):
        """A copy of the example with only the `count` candidates that score best."""
        top = np.argsort(-self.scores(weights))[:count]
        kept = {name: values[top] for name, values in self.signals.items()}
        return Example(self.conversation, self.question, self.ids[top], kept)


def examples(memory, conversation):
    user = memory.user(conversation.name)
    user.record(conversation.messages)
    for question in conversation.questions:
        only = SearchFilter(as_of=validation.optional_time(question.get("at")))
        with search.matching(user._store, question["question"], only) as match:
            candidates = Candidates(match, search.gather(match, 10))
            measured = ranking.measure(candidates, Stage.FIRST)
            measured |= ranking.measure(candidates, Stage.FINE)
            for name, signal in SIGNALS.items():
                if signal.stage is Stage.SCORED:  # It depends on the weights that are to be fitted.
                    measured[name] = np.zeros(len(candidates.rows))
            ids = np.array([item.id for item in candidates.items])
            yield Example(conversation, question, ids, measured)


def fit(train, names):
    """Minimises the softmax loss of the evidence among the candidates, by Newton's method."""
    cases = []
    for example in train:
        wanted = np.isin(example.ids, example.question["evidence"])
        if wanted.any():
            weight = SET_WEIGHTS.get(example.conversation.set, 1)
            chosen = example.scores(CHOSEN)
            cases.append((example.matrix(names), chosen, wanted / wanted.sum(), weight))
    weights = np.zeros(len(names))
    for step in (0.3, 0.3, 0.5, 0.7, 1, 1, 1, 1):
        gradient = RIDGE * weights
        curvature = RIDGE * np.eye(len(names))
        for matrix, chosen, wanted, weight in cases:
            scores = matrix @ weights + chosen
            odds = np.exp(scores - scores.max())
            odds /= odds.sum()
            centred = matrix - odds @ matrix
            gradient -= weight * wanted @ centred
            curvature += weight * (centred.T * odds) @ centred
        weights -= step * np.linalg.solve(curvature, gradient)
    return dict(zip(names, weights.round(2).tolist(), strict=True)) | CHOSEN


def fit_both(train):
    """Returns the rough weights and the fine ones, each by the signal's name."""
    rough_names = [name for name in FITTED if SIGNALS[name].stage is not Stage.FINE]
    return fit(train, rough_names), fit(train, FITTED)


def family(example):
    """What is held out together: a conversation and its translations."""
    name = example.conversation.name
    if name.startswith("memora"):
        return name
    return "-".join(name.split("-")[:2])


def cross_validate(everything):
    families = list(dict.fromkeys(family(example) for example in everything))
    scores = {"rough alone": [], "rough, then fine": []}
    for fold in range(FOLDS):
        held_out = families[fold::FOLDS]
        train = [example for example in everything if family(example) not in held_out]
        test = [example for example in everything if family(example) in held_out]
        rough, fine = fit_both(train)
        for example in test:
            count = TOP.get(example.conversation.set, 10)
            rankings = {
                "rough alone": example.top(rough, count),
                "rough, then fine": example.top(rough, search.RESCORED).top(fine, count),
            }
            for name, top in rankings.items():
                found = sets.found(example.question, top.ids)
                scores[name].append((example.conversation.set, found))
    for name, results in scores.items():
        figures = ", ".join(f"{group} {value:.3f}" for group, value in sets.means(results).items())
        print(f"Recall on held-out conversations, {name}: {figures}")


def write(rough, fine):
    """Replaces the `Fitted(...)` in each fitted signal's row of signals.py."""
    path = Path(signals.__file__)
    source = path.read_text(encoding="utf-8")
    for name in FITTED:
        row = rf'("{re.escape(name)}": Signal\(\s*\w+,\s*(?:weight=)?)Fitted\([^)]*\)'
        source, count = re.subn(row, rf"\1Fitted({rough.get(name, 0.0)}, {fine[name]})", source)
        if count != 1:
            raise SystemExit(f"The row of {name!r} wasn't found in {path}. Nothing was written.")
    path.write_text(source, encoding="utf-8")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    conversations = [*sets.load(data), *sets.dates(data)]
    with TemporaryDirectory() as folder:
        store = sys.argv[2] if len(sys.argv) > 2 else folder
        with Memory.open(store) as memory:
            everything = [example for each in conversations for example in examples(memory, each)]
    cross_validate(everything)
    write(*fit_both(everything))
