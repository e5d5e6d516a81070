"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.signals import Signals

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (2.48, 0.69),
    "words": (2.22, 0.62),
    "words in it or around it": (3.36, 0.95),
    "messages before it": (0.47, 0.39),
    "the question it answers": (1.05, 1.12),
    "its thread": (1.48, 0.59),
    "like the best hits": (1.0, 0.86),
    "speaker": (2.06, 2.13),
    "said then": (2.75, 2.86),
    "said soon after": (1.49, 1.55),
    "said in that month": (3.11, 3.07),
    "speaks of then": (1.1, 0.98),
    "gives a time": (1.95, 1.77),
    "assistant, unasked": (-4.6, -4.38),
    "assistant, asked": (-0.18, -0.04),
    "advice: a preference": (6.44, 6.75),
    "about oneself": (0.5, 0.33),
    "tells what was done": (0.39, 0.28),
    "ends with a question": (-0.48, -0.49),
    "opens its thread": (0.85, 0.53),
    "new words": (0.37, 0.34),
    "word meanings": (0.0, 5.08),
    "word meanings in it or around it": (0.0, 7.87),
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
