"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.signals import Signals

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (2.92, 1.35),
    "words": (2.11, 0.55),
    "words in it or around it": (3.31, 0.65),
    "messages before it": (0.46, 0.35),
    "the question it answers": (1.01, 1.07),
    "its thread": (1.72, 0.93),
    "like the best hits": (0.96, 0.82),
    "speaker": (1.99, 2.04),
    "said then": (2.76, 2.87),
    "said soon after": (1.5, 1.57),
    "said in that month": (3.1, 3.06),
    "speaks of then": (1.11, 1.0),
    "gives a time": (1.87, 1.66),
    "assistant, unasked": (-4.55, -4.29),
    "assistant, asked": (-0.14, 0.02),
    "advice: a preference": (5.85, 6.01),
    "advice: meaning": (-3.13, -4.49),
    "about oneself": (0.52, 0.35),
    "tells what was done": (0.4, 0.29),
    "ends with a question": (-0.54, -0.55),
    "opens its thread": (0.86, 0.55),
    "new words": (0.36, 0.32),
    "word meanings": (0.0, 4.78),
    "word meanings in it or around it": (0.0, 8.81),
}

# The public sets can't teach these. The last three are too small to bury a good match.
CHOSEN = {
    "identifier": 4.0,
    "near the entities": 8.0,
    "repeats a better hit": -5.0,
    "fact": 1.0,
    "importance": 1.0,
    "recent": 0.3,
    "often used": 0.3,
}


def weigh(signals: Signals, stage: int) -> NDArray[Any]:
    """What each signal adds to each row's score, in the order of `signals`."""
    weights = [CHOSEN.get(name) or FITTED.get(name, (0, 0))[stage] for name in signals]
    return np.asarray(np.array(weights)[:, None] * np.array(list(signals.values()), np.float32))
