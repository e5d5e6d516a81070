"""The profile: the facts and instructions that are in every prompt, whatever the query."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import cast

import numpy as np

from keepwell_memory.recall.clips import Clip, Kind, clip_key
from keepwell_memory.records import HEALTH, INSTRUCTION, STANDING, Fact
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Mask

HEADINGS = {
    "standing": "What this user has told you that always matters. Take it into account:",
    "team": "Their team's standing instructions. Follow them, unless yours say otherwise:",
    "instruction": "This user's standing instructions. Follow them, unless any above differ:",
}
LINE_TOKENS = 120
COUNT_TOKENS = 12
"""The tokens for the line that says how many were left out."""


def choose(
    view: SearchView,
    allowed: Mask,
    at: datetime,
    room: int,
    ids: bool,
    scope: str | None,
    line: Callable[[Fact, Clip], str],
) -> tuple[list[Clip], int]:
    """The clips of the standing facts that fit, and their tokens.

    They come oldest first, so that a new one changes only the end of a prompt. Of a shared
    `scope`, only the instructions count.
    """
    rows = np.flatnonzero(allowed & (view["importance"] >= STANDING))
    facts = [cast(Fact, view.items[row]) for row in rows]
    facts = [f for f in facts if f.is_in_profile(at) and (_is_instruction(f) or not scope)]
    facts = _in_order(facts)
    fitting: list[tuple[Fact, Clip]] = []
    used = 0
    for fact in facts:
        kind: Kind = "instruction" if _is_instruction(fact) else "standing"
        clip = Clip(kind="team" if scope else kind, id=fact.id, tokens=LINE_TOKENS)
        if scope:
            clip["scope"] = scope
        elif ids:
            clip["cited"] = True
        cost = count_tokens(line(fact, clip) + "\n")
        if used + cost + (0 if fact is facts[-1] else COUNT_TOKENS) > room:
            break
        fitting.append((fact, clip))
        used += cost
    fitting.sort(key=lambda pair: (pair[1]["kind"] == "instruction", pair[0].since))
    chosen = [clip for _, clip in fitting]
    if chosen and (left_out := len(facts) - len(chosen)):
        chosen[-1]["more"] = left_out
        used += COUNT_TOKENS
    return chosen, used


def text(clips: Sequence[Clip], lines: Mapping[str, str]) -> str:
    """The rendered `lines` of the profile's `clips`, under their headings."""
    parts = []
    for kind, heading in HEADINGS.items():
        keys = (clip_key(clip) for clip in clips if clip["kind"] == kind)
        if own := [lines[key] for key in keys if key in lines]:
            parts += [heading, *own]
    return "\n".join(parts)


def _is_instruction(fact: Fact) -> bool:
    return fact.category == INSTRUCTION and not fact.finding


def _in_order(facts: list[Fact]) -> list[Fact]:
    """The facts by their claim to a place, until upkeep has had a model choose what gives way.

    Each category's first comes before any second, so that no one of them crowds out the others.
    """
    # Several projects may each have been told the same.
    distinct = {(f.gist, f.category): f for f in sorted(facts, key=_priority, reverse=True)}
    facts = sorted(distinct.values(), key=_priority)
    firsts = {fact.category: fact for fact in reversed(facts)}
    return sorted(facts, key=lambda fact: fact is not firsts[fact.category])


def _priority(fact: Fact) -> tuple[object, ...]:
    is_health, is_instruction = fact.category == HEALTH, fact.category == INSTRUCTION
    return not is_health, not is_instruction, -fact.importance, -fact.confirmed.timestamp()
