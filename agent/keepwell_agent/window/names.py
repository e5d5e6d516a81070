"""The paths, ids and identifiers in text that a prompt lacks. A model can't guess those."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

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
    chosen: list[str] = []
    text = ""
    for name in names:
        if name in text or name in known:
            continue
        within = [other for other in chosen if other in name]
        tokens -= count_tokens(f"{name} ") - sum(count_tokens(f"{other} ") for other in within)
        if tokens < 0:
            break
        chosen = [*(other for other in chosen if other not in within), name]
        text += f"{name} "
    return " ".join(chosen)
