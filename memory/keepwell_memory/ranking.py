"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.signals import Signals

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (2.87, 1.22),
    "words": (1.99, 0.29),
    "words in it or around it": (3.36, 0.66),
    "messages before it": (0.45, 0.36),
    "the question it answers": (1.0, 1.05),
    "its thread": (1.53, 0.71),
    "like the best hits": (1.27, 1.13),
    "speaker": (1.95, 1.99),
    "said then": (2.73, 2.83),
    "said soon after": (1.54, 1.62),
    "said in that month": (3.02, 2.97),
    "speaks of then": (1.17, 1.02),
    "gives a time": (2.13, 1.91),
    "assistant, unasked": (-4.7, -4.36),
    "assistant, asked": (-0.15, 0.06),
    "advice: a preference": (6.96, 6.94),
    "advice: meaning": (3.06, 1.03),
    "about oneself": (0.66, 0.45),
    "ends with a question": (-0.61, -0.59),
    "opens its thread": (1.08, 0.69),
    "new words": (0.38, 0.32),
    "word meanings": (0.0, 5.22),
    "word meanings in it or around it": (0.0, 8.92),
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
