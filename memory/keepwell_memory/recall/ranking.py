"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Signals = dict[str, NDArray[Any]]
"""By the name of each signal, its number for each row."""

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (3.86, 0.93),
    "words": (0.23, -0.16),
    "words that were ever said": (2.32, 1.09),
    "like the best hits": (0.45, 0.4),
    "words in it or around it": (3.2, 0.9),
    "messages before it": (0.29, 0.25),
    "the question it answers": (0.83, 0.92),
    "its thread": (1.11, 0.09),
    "opens its thread": (1.31, 1.07),
    "speaker": (2.11, 2.23),
    "assistant, unasked": (-4.36, -3.66),
    "assistant, asked": (0.51, 1.18),
    "said then": (1.13, 1.07),
    "said soon after": (2.28, 2.25),
    "said in that month": (3.04, 3.01),
    "speaks of then": (1.89, 1.73),
    "about another day": (1.3, 1.13),
    "advice: like a preference": (5.18, 5.66),
    "gives a time": (1.66, 1.49),
    "advice: a preference": (2.02, 1.71),
    "about oneself": (0.47, 0.37),
    "tells what was done": (0.4, 0.36),
    "ends with a question": (-0.31, -0.29),
    "new words": (0.4, 0.43),
    "length": (-0.13, -0.53),
    "word meanings": (0.0, 6.24),
    "word meanings in it or around it": (0.0, 9.22),
}

# The public sets can't teach these. The last three are too small to bury a good match.
CHOSEN = {
    "identifier": 4.0,
    "that very day": 2.0,
    "near the entities": 8.0,
    "repeats a better hit": -5.0,
    "words that only a reply has": 5.0,
    "a tool's result": -5.0,
    "no longer true": -3.0,
    "fact": 1.0,
    "importance": 1.0,
    "recent": 0.3,
    "often used": 0.3,
}

# Signals that overlap are shown to people as their sum: one of them alone can even be negative.
GROUPS = {
    "words": (
        "words that were ever said",
        "words in it or around it",
        "words that only a reply has",
    ),
    "meaning": ("word meanings", "word meanings in it or around it", "like the best hits"),
    "preference": ("advice: a preference", "advice: like a preference"),
    "context": ("messages before it", "the question it answers", "its thread", "opens its thread"),
    "date": (
        "said then",
        "said soon after",
        "said in that month",
        "speaks of then",
        "that very day",
        "about another day",
    ),
    "phrasing": (
        "about oneself",
        "tells what was done",
        "ends with a question",
        "new words",
        "length",
    ),
}


def weigh(signals: Signals, stage: int) -> NDArray[Any]:
    """What each signal adds to each row's score, in the order of `signals`."""
    weights = [_weight(name, stage) for name in signals]
    return np.asarray(np.array(weights)[:, None] * np.array(list(signals.values()), np.float32))


def _weight(signal: str, stage: int) -> float:
    if signal in CHOSEN:
        return CHOSEN[signal]
    if signal in FITTED:
        return FITTED[signal][stage]
    raise KeyError(f"The signal {signal!r} has no weight. Give it one in CHOSEN, in ranking.py.")
