"""The result of `impact`, `dependencies` or `walk`, drawn as text."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import regex

from keepwell_memory import Reached
from keepwell_memory.recall import describe

DEEPEST = 30
"""Further down, a tree's lines are indented no more."""


def tree(start: str, reached: Sequence[Reached]) -> str:
    lines = [start]
    listed = set(map(_key, reached))
    for step, rails in _depth_first(reached):
        *above, has_sibling = rails
        indent = "".join("│   " if more else "    " for more in above)
        indent += "├── " if has_sibling else "└── "
        starved = "" if _key(step) in listed else " (starved)"
        owners = f" (owned by {', '.join(step.owners)})" if step.owners else ""
        lines.append(f"{indent}{step.name}{starved}{owners}: {describe.relation(step.via)}")
    return "\n".join(lines)


def mermaid(start: str, reached: Sequence[Reached]) -> str:
    ids = {start: 0}
    arrows = []
    for step, _ in _depth_first(reached):
        ends = [ids.setdefault(name, len(ids)) for name in (step.via.subject, step.via.object)]
        arrows.append(f'    n{ends[0]} -->|"{_escaped(step.via.relation)}"| n{ends[1]}')
    nodes = [f'    n{n}["{_escaped(name)}"]' for name, n in ids.items()]
    return "\n".join(["graph RL", *nodes, *arrows, "    style n0 stroke-width:3px"])


def _depth_first(reached: Sequence[Reached]) -> Iterator[tuple[Reached, tuple[bool, ...]]]:
    """Each step of every path, with whether it and each step above it has a sibling to come."""
    below: dict[Hashable, dict[Hashable, Reached]] = defaultdict(dict)
    for last in reached:
        step: Reached | None = last
        while step and _key(step) not in below[_key(step.previous)]:
            below[_key(step.previous)][_key(step)] = step
            step = step.previous
    stack: list[tuple[Reached | None, tuple[bool, ...]]] = [(None, ())]
    while stack:
        step, rails = stack.pop()
        if step:
            yield step, rails
        children = reversed(below[_key(step)].values())
        stack += [(child, (*rails[:DEEPEST], n > 0)) for n, child in enumerate(children)]


def _key(step: Reached | None) -> Hashable:
    """A channel that is needed, and also leads on to its publishers, is one step of a picture."""
    return step and (step.name, step.via.id)


def _escaped(text: str) -> str:
    return regex.sub(r"[^\w ./-]", lambda match: f"#{ord(match[0])};", text)
