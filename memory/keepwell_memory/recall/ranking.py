"""Scoring rows by the table in signals.py. A score is the sum of signals, each times its weight."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from keepwell_memory.recall.signals import SIGNALS, Candidates, Fitted, Numbers, Signal, Stage

CHOSEN: dict[str, float] = {}
"""Weights by the name of a signal, which take the place of those in `signals.SIGNALS`."""


def measure(candidates: Candidates, stage: Stage) -> dict[str, Numbers]:
    """By the name of each signal of a `stage`, its number for each candidate."""
    measured = {}
    for name in SIGNALS:
        signal = _signal(name)
        if signal.stage is stage:
            measured[name] = signal.measure(candidates)
    return measured


def weigh(measured: Mapping[str, Numbers], *, fine: bool = False) -> Numbers:
    """What each signal adds to each candidate's score, in the order of `measured`."""
    weights = np.array([_weight(name, fine) for name in measured])
    numbers = np.array(list(measured.values()), np.float32)
    return np.asarray(weights[:, None] * numbers)


def reasons(why: Mapping[str, float]) -> list[tuple[str, float]]:
    """The five groups of signals that add most to a score or take most from it, with their sums."""
    sums: dict[str, float] = defaultdict(float)
    for name, part in why.items():
        signal = SIGNALS.get(name)
        group = signal.group if isinstance(signal, Signal) else None
        sums[group or name] += part
    telling = [(group, part) for group, part in sums.items() if abs(part) >= 0.05]
    return sorted(telling, key=lambda reason: -abs(reason[1]))[:5]


def _signal(name: str) -> Signal:
    """A signal's row. One is made for a bare function, with its weight from `CHOSEN`."""
    entry = SIGNALS[name]
    if isinstance(entry, Signal):
        return entry
    if name not in CHOSEN:
        raise KeyError(f"The signal {name!r} has no weight. Give it one in `ranking.CHOSEN`.")
    return Signal(entry, CHOSEN[name])


def _weight(name: str, fine: bool) -> float:
    weight = CHOSEN.get(name, _signal(name).weight)
    if isinstance(weight, Fitted):
        return weight.fine if fine else weight.rough
    return weight
