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
    "meaning": (3.76, 0.8),
    "words": (0.37, -0.05),
    "words that were ever said": (2.23, 0.98),
    "like the best hits": (0.54, 0.52),
    "words in it or around it": (3.1, 0.86),
    "messages before it": (0.3, 0.25),
    "the question it answers": (0.85, 0.93),
    "its thread": (1.22, 0.14),
    "opens its thread": (1.32, 1.09),
    "speaker": (2.11, 2.22),
    "assistant, unasked": (-4.35, -3.64),
    "assistant, asked": (0.5, 1.18),
    "said then": (2.12, 2.32),
    "said soon after": (2.24, 2.12),
    "said in that month": (2.83, 2.81),
    "speaks of then": (1.96, 1.77),
    "that very day": (0.74, 0.67),
    "about another day": (0.73, 0.55),
    "advice: like a preference": (5.24, 5.7),
    "gives a time": (1.66, 1.49),
    "advice: a preference": (2.01, 1.7),
    "about oneself": (0.47, 0.37),
    "tells what was done": (0.41, 0.37),
    "ends with a question": (-0.31, -0.3),
    "new words": (0.4, 0.42),
    "length": (-0.14, -0.55),
    "word meanings": (0.0, 6.31),
    "word meanings in it or around it": (0.0, 9.28),
}

# The public sets can't teach these. The last three are too small to bury a good match.
CHOSEN = {
    "identifier": 4.0,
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
