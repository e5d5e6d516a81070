"""How much each signal counts. A score is the sum of its signals, each times its weight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.signals import Signals

ROUGH, FINE = 0, 1

# `uv run benchmarks/fit.py DATA` rewrites this table. The rough weights rank the candidates; the
# fine ones rank the best of those again, where the embedder gives a vector for each word.
FITTED = {
    "meaning": (2.34, 0.61),
    "words": (2.3, 0.7),
    "words in it or around it": (3.4, 1.09),
    "messages before it": (0.49, 0.4),
    "the question it answers": (1.06, 1.12),
    "its thread": (1.31, 0.47),
    "like the best hits": (0.92, 0.79),
    "speaker": (2.08, 2.15),
    "said then": (2.75, 2.85),
    "said soon after": (1.48, 1.54),
    "said in that month": (3.11, 3.08),
    "speaks of then": (1.08, 0.96),
    "gives a time": (1.93, 1.74),
    "assistant, unasked": (-4.68, -4.45),
    "assistant, asked": (-0.22, -0.07),
    "advice: a preference": (6.09, 6.38),
    "about oneself": (0.52, 0.36),
    "tells what was done": (0.4, 0.29),
    "ends with a question": (-0.55, -0.55),
    "opens its thread": (0.83, 0.51),
    "new words": (0.39, 0.36),
    "word meanings": (0.0, 5.07),
    "word meanings in it or around it": (0.0, 7.5),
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
