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
    "meaning": (2.67, 0.95),
    "words": (-0.2, -1.07),
    "words that were ever said": (2.49, 1.95),
    "words in it or around it": (3.15, 0.68),
    "messages before it": (0.45, 0.36),
    "the question it answers": (1.07, 1.13),
    "its thread": (1.62, 0.66),
    "like the best hits": (0.9, 0.79),
    "speaker": (2.03, 2.11),
    "said then": (2.65, 2.76),
    "said soon after": (1.49, 1.57),
    "said in that month": (3.12, 3.07),
    "speaks of then": (1.05, 0.95),
    "that very day": (2.0, 2.0),
    "about another day": (-1.0, -1.0),
    "advice: like a preference": (0.0, 0.0),
    "gives a time": (1.99, 1.81),
    "assistant, unasked": (-4.27, -4.18),
    "assistant, asked": (-0.02, 0.07),
    "advice: a preference": (6.69, 7.01),
    "about oneself": (0.48, 0.31),
    "tells what was done": (0.38, 0.28),
    "ends with a question": (-0.43, -0.45),
    "opens its thread": (0.81, 0.51),
    "new words": (0.37, 0.34),
    "word meanings": (0.0, 4.43),
    "word meanings in it or around it": (0.0, 8.42),
}

# The public sets can't teach these. The last three are too small to bury a good match.
CHOSEN = {
    "identifier": 4.0,
    "near the entities": 8.0,
    "repeats a better hit": -5.0,
    "words that only a reply has": 4.0,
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
    "context": ("messages before it", "the question it answers", "its thread", "opens its thread"),
    "date": (
        "said then",
        "said soon after",
        "said in that month",
        "speaks of then",
        "that very day",
        "about another day",
    ),
    "phrasing": ("about oneself", "tells what was done", "ends with a question", "new words"),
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
