"""Choosing what a model should be reminded of, within a token budget.

Choosing gives clips, which hold no text. So graph state can keep them, and a checkpoint is no
copy of the memories that it used.
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Literal

from typing_extensions import TypedDict

from keepwell_memory import describe, recall
from keepwell_memory.records import Fact, Message
from keepwell_memory.scope import Scope
from keepwell_memory.text import count_tokens
from keepwell_memory.views.search import SearchView

STANDING = 0.7
"""A fact this important is shown whatever the query."""
LINE_TOKENS = 200
MOST_HITS = 40


class Clip(TypedDict):
    """Which item to show, from where in its text, and in how many tokens at most."""

    kind: Literal["fact", "entity", "message"]
    id: str
    start: int
    tokens: int


def choose(
    scope: Scope, query: str, budget: int, exclude: Collection[str], weak: bool
) -> list[Clip]:
    """In the order shown: facts, the entities that the query names, then messages by time."""
    now = datetime.now(UTC)
    entities, left = [], budget
    with scope.graph() as graph:
        named = graph.named_in(query)[:5]
        for entity in named:
            tokens = budget * 2 // 3 // len(named)
            cost = count_tokens(describe.entity(graph, entity.name, now, tokens) + "\n")
            if 1 < cost <= left:
                entities.append(Clip(kind="entity", id=entity.id, start=0, tokens=tokens))
                left -= cost

    vector = scope.embedder.query(query)
    with scope.search() as view:
        allowed = view.live(None)
        allowed[[view.rows[id] for id in exclude if id in view.rows]] = False
        hits = recall.search(view, query, vector, MOST_HITS, allowed)
        standing = [f for f in view.facts.values() if f.importance >= STANDING and f.holds(now)]
        standing.sort(key=lambda fact: (fact.importance, fact.confirmed), reverse=True)
        outdated, tokens = view.outdated(now), min(LINE_TOKENS, budget // 2)
        chosen: dict[str, tuple[datetime, Clip]] = {}

        def take(ids: Sequence[str], room: int) -> int:
            """Takes those that fit, and returns the tokens that they use."""
            used = 0
            for id in ids:
                item = view.items[view.rows[id]]
                long = count_tokens(item.text) > tokens * 0.8
                start = recall.best_passage(view, id, query, vector) if long else 0
                clip = Clip(kind="message", id=id, start=start, tokens=tokens)
                cost = count_tokens(_line(view, clip, outdated) + "\n")
                if item.text not in chosen and used + cost <= room:
                    if isinstance(item, Fact):
                        clip["kind"] = "fact"
                    chosen[item.text] = (item.since if isinstance(item, Fact) else item.at, clip)
                    used += cost
            return used

        left -= take([fact.id for fact in standing[:MOST_HITS]], left // 3)
        take([hit.id for hit in hits if hit.relevant or weak], left)
        ordered = sorted(chosen.values(), key=lambda pair: (pair[0], view.rows[pair[1]["id"]]))
    order = ("fact", "entity", "message")
    clips = [*entities, *(clip for _, clip in ordered)]
    return sorted(clips, key=lambda clip: order.index(clip["kind"]))


def render(scope: Scope, clips: Sequence[Clip]) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    now, lines = datetime.now(UTC), {}
    with scope.graph() as graph, scope.search() as view:
        outdated = view.outdated(now)
        for clip in clips:
            if clip["kind"] == "entity":
                lines[clip["id"]] = describe.entity(
                    graph, graph.names[clip["id"]], now, clip["tokens"]
                )
            elif clip["kind"] == "message" or view.facts[clip["id"]].holds(now):
                lines[clip["id"]] = _line(view, clip, outdated)
    return {id: line for id, line in lines.items() if line}


def _line(view: SearchView, clip: Clip, outdated: Collection[str]) -> str:
    item: Message | Fact = view.items[view.rows[clip["id"]]]
    return describe.item(item, clip["tokens"], clip["start"], outdated=item.id in outdated)
