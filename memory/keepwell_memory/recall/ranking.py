"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Signals = dict[str, NDArray[Any]]
"""By the name of each signal, its number for each row."""

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (5.83, 1.74),
    "words": (1.99, 0.31),
    "words in it or around it": (3.83, 0.72),
    "messages before it": (0.45, 0.39),
    "the question it answers": (0.67, 0.81),
    "opens its thread": (1.39, 1.24),
    "speaker": (2.18, 2.35),
    "assistant, unasked": (-1.26, -1.35),
    "assistant, on their life": (-2.11, -1.84),
    "assistant, asked": (0.24, 0.3),
    "said soon after": (2.16, 2.21),
    "said in that month": (3.01, 3.05),
    "speaks of then": (1.57, 1.45),
    "advice: like a preference": (4.52, 5.35),
    "gives a time": (1.28, 1.09),
    "advice: a preference": (1.73, 1.42),
    "tells what was done": (0.37, 0.33),
    "ends with a question": (-0.43, -0.41),
    "new words": (0.33, 0.37),
    "new words, for its length": (0.34, 0.25),
    "has a number": (0.43, 0.46),
    "length": (0.73, 0.03),
    "length, squared": (-0.39, -0.22),
    "word meanings": (0.0, 6.96),
    "word meanings in it or around it": (0.0, 10.35),
}

# The public sets can't teach these. The last three are too small to bury a good match.
CHOSEN = {
    "identifier": 8.0,
    "the keyword": 4.0,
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
    "words": ("words in it or around it", "words that only a reply has", "the keyword"),
    "meaning": ("word meanings", "word meanings in it or around it"),
    "assistant": ("assistant, unasked", "assistant, on their life", "assistant, asked"),
    "preference": ("advice: a preference", "advice: like a preference"),
    "context": ("messages before it", "the question it answers", "opens its thread"),
    "date": ("said soon after", "said in that month", "speaks of then", "that very day"),
    "phrasing": ("tells what was done", "ends with a question", "has a number"),
    "new words": ("new words, for its length",),
    "length": ("length, squared",),
}


def weigh(signals: Signals, stage: int) -> NDArray[Any]:
    """What each signal adds to each row's score, in the order of `signals`."""
    weights = [_weight(name, stage) for name in signals]
    return np.asarray(np.array(weights)[:, None] * np.array(list(signals.values()), np.float32))


def reasons(why: Mapping[str, float]) -> list[tuple[str, float]]:
    sums = dict(why)
    for group, signals in GROUPS.items():
        sums[group] = sum(sums.pop(signal, 0) for signal in (group, *signals))
    telling = (part for part in sums.items() if abs(part[1]) >= 0.05)
    return sorted(telling, key=lambda part: -abs(part[1]))[:5]


def _weight(signal: str, stage: int) -> float:
    if signal in CHOSEN:
        return CHOSEN[signal]
    if signal in FITTED:
        return FITTED[signal][stage]
    raise KeyError(f"The signal {signal!r} has no weight. Give it one in CHOSEN, in ranking.py.")
