"""Choosing what a model should be reminded of, within a token budget.

Choosing gives clips, which hold no text. So graph state can keep them, and a checkpoint is no
copy of the memories that it used.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from keepwell_memory import describe, recall, relevance
from keepwell_memory.embedder import passages
from keepwell_memory.records import Fact
from keepwell_memory.scope import Scope
from keepwell_memory.signals import Match
from keepwell_memory.terms import fold
from keepwell_memory.text import count_tokens
from keepwell_memory.views.traits import NONE

STANDING = 0.7
"""A fact this important is shown whatever the query."""
LINE_TOKENS = 200
MOST_HITS = 30
MOST_ENTITIES = 5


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
    entities, used = _entities(scope, query, budget * 2 // 3)
    with recall.matching(scope, query, exclude=exclude) as match:
        if not match:
            return entities
        view, page = match.view, _Page(match, min(LINE_TOKENS, budget // 2))
        standing = np.flatnonzero(match.allowed & (view["importance"] >= STANDING))
        order = np.lexsort((-standing, -view["importance"][standing]))
        used += page.add(standing[order][:MOST_HITS], (budget - used) // 3)
        rows = np.array(
            [
                view.rows[hit.id]
                for hit in recall.search(match, MOST_HITS)
                if recall.REPEATS not in hit.why
            ],
            int,
        )
        relevant = compress(rows, relevance.relevant(match, rows) | weak)
        page.add(_with_questions(match, relevant), budget - used)
        clips = [page.clips[row] for row in sorted(page.clips, key=lambda r: (view["since"][r], r))]
    order_shown = ("fact", "entity", "message")
    return sorted([*entities, *clips], key=lambda clip: order_shown.index(clip["kind"]))


def render(scope: Scope, clips: Sequence[Clip]) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    now, lines = datetime.now(UTC), {}
    with scope.search() as view, scope.graph() as graph:
        outdated = view.outdated(now)
        for clip in clips:
            id, tokens = clip["id"], clip["tokens"]
            if clip["kind"] == "entity":
                lines[id] = describe.entity(graph, graph.names[id], now, tokens)
            elif not isinstance(item := view.items[view.rows[id]], Fact) or item.holds(now):
                lines[id] = describe.item(item, tokens, clip["start"], outdated=id in outdated)
    return {id: line for id, line in lines.items() if line}


def _entities(scope: Scope, query: str, room: int) -> tuple[list[Clip], int]:
    """The entities that the query names, and the tokens that they take."""
    clips, used = [], 0
    with scope.graph() as graph:
        named = graph.named_in(query)[:MOST_ENTITIES]
        for count, entity in enumerate(named):
            tokens = (room - used) // (len(named) - count)
            text = describe.entity(graph, entity.name, datetime.now(UTC), tokens - 1)
            if text and (cost := count_tokens(text + "\n")) <= tokens:
                clips.append(Clip(kind="entity", id=entity.id, start=0, tokens=tokens - 1))
                used += cost
    return clips, used


def _with_questions(match: Match, rows: Iterable[int]) -> Iterator[int]:
    """After a reply that matches less than its question, such as "Yes, twice", the question."""
    for row in rows:
        yield row
        asked = match.view["previous"][row]
        answers = asked != NONE and match.allowed[asked] and match.view["asks"][asked]
        if answers and match.words[asked] > match.words[row] + 0.2:
            yield asked


class _Page:
    """The messages and facts chosen so far."""

    def __init__(self, match: Match, line_tokens: int) -> None:
        self.clips: dict[int, Clip] = {}
        self._match, self._tokens = match, line_tokens
        self._outdated = match.view.outdated(match.query.now)
        self._said: set[tuple[str | None, str]] = set()

    def add(self, rows: Iterable[int], room: int) -> int:
        """Takes those that fit and say something new. Returns the tokens that they use."""
        used = 0
        for row in rows:
            item = self._match.view.items[row]
            if (said := (getattr(item, "name", None), item.text)) in self._said or room - used < 15:
                continue
            start = self._start(row) if count_tokens(item.text) > self._tokens * 0.8 else 0
            line = describe.item(item, self._tokens, start, outdated=item.id in self._outdated)
            if used + (cost := count_tokens(line + "\n")) <= room:
                kind: Literal["fact", "message"] = "fact" if isinstance(item, Fact) else "message"
                self.clips[row] = Clip(kind=kind, id=item.id, start=start, tokens=self._tokens)
                self._said.add(said)
                used += cost
        return used

    def _start(self, row: int) -> int:
        """Where in a long text the part begins that answers the query best."""
        match, text = self._match, self._match.view.items[row].text
        parts = passages(text)
        found = np.array([[fold(p).find(term[:-1] or term) for term in match.terms] for p in parts])
        scores = (found >= 0) @ match.shares
        embedded = match.view.vectors.passages(np.array([row]))[0][: len(parts)]
        meaning = match.view.vectors[embedded] @ match.direction
        scores[: len(meaning)] += meaning - meaning.mean()
        top = int(scores.argmax())
        start = sum(map(len, parts[:top]))
        # A line may be shorter than a passage, so it begins shortly before the rarest word.
        rarest = next((at for at in found[top].tolist() if at >= 0), 0)
        lead = start + max(0, rarest - self._tokens)
        return max(start, text.rfind(" ", start, lead), lead - 30)
