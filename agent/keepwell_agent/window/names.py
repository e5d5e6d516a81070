"""The paths, ids and identifiers in text that a prompt lacks. A model can't guess those."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations_with_replacement

from langchain_core.messages import AnyMessage

from keepwell_agent.window.messages import as_text
from keepwell_memory.text import count_tokens, identifiers

FADING = 0.9
"""What is left of a name's count after each cut."""
MOST_COUNTED = 2_000


def counted(leaving: Sequence[AnyMessage], before: Mapping[str, float]) -> dict[str, float]:
    """How much each name has been used, once these messages have left. The most used come first."""
    uses = {name: count * FADING for name, count in before.items()}
    for position, message in enumerate(leaving):
        weight = 1 + (1 - FADING) * position / len(leaving)  # The later, the more.
        for name, times in Counter(identifiers(as_text([message]))).items():
            uses[name] = uses.get(name, 0) + weight * (1 + math.log(times))
    ranked = sorted(uses, key=uses.__getitem__, reverse=True)
    return {name: round(uses[name], 3) for name in ranked[:MOST_COUNTED]}


def listed(names: Iterable[str], known: str, tokens: float) -> str:
    """The first of the names that fit in `tokens`, but for any that `known` or another one has."""
    chosen: dict[str, int] = {}
    for name in names:
        if name in known:
            continue
        known += f" {name}"
        size = count_tokens(f"{name} ")
        if size > tokens:
            break
        freed = sum(chosen.pop(part, 0) for part in _parts(name))
        tokens += freed - size
        chosen[name] = size
    return " ".join(chosen)


def _parts(name: str) -> list[str]:
    """The shorter names within a path or a dotted name."""
    words = list(re.finditer(r"\w+", name))
    pairs = combinations_with_replacement(words, 2)
    return [name[first.start() : last.end()] for first, last in pairs]
