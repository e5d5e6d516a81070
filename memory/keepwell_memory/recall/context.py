"""Choosing what a model should be reminded of, within a token budget.

Choosing gives clips, which hold no text. So graph state can keep them, and a checkpoint is no
copy of the memories that it used.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import compress, islice
from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from keepwell_memory.embeddings.embedder import passages
from keepwell_memory.recall import describe, relevance, search
from keepwell_memory.recall.match import Match
from keepwell_memory.records import CUT, GRAPH, Fact, Message
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.text.terms import fold
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.user_store import UserStore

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
    scope: NotRequired[str]
    """The shared scope that it is from."""
    cuts: NotRequired[int]
    """How much had been forgotten of it when it was chosen."""


def clip_key(clip: Clip) -> str:
    """An id is unique only within its scope."""
    return f"{clip['scope']}/{clip['id']}" if "scope" in clip else clip["id"]


def seen(clips: Iterable[Clip]) -> list[str]:
    """The ids by which forgetting finds those who were shown these clips."""
    own = (clip for clip in clips if "scope" not in clip)
    return list(dict.fromkeys(GRAPH if clip["kind"] == "entity" else clip["id"] for clip in own))


def intact(store: UserStore, clips: Iterable[Clip]) -> list[Clip]:
    """Those of which nothing has been forgotten since they were chosen."""
    with store.search() as view, store.graph() as graph:

        def is_intact(clip: Clip) -> bool:
            if clip["kind"] == "entity":
                return clip.get("cuts", 0) == graph.forgotten
            item = view.get(clip["id"])
            return item is not None and clip.get("cuts", 0) == item.text.count(CUT)

        return [clip for clip in clips if "scope" in clip or is_intact(clip)]


def choose(
    store: UserStore,
    query: str,
    budget: int,
    as_of: datetime | None,
    exclude: Collection[str],
    weak: bool,
) -> list[Clip]:
    """In the order shown: facts, the entities that the query names, then messages by time."""
    clips, used = _entities(store, query, budget * 3 // 4, as_of or datetime.now(UTC))
    stores = store.readable()
    for count, (user, each) in enumerate(stores.items()):
        own, room = user == store.user, (budget - used) // (len(stores) - count)
        with search.matching(each, query, as_of=as_of, exclude=exclude if own else ()) as match:
            if match:
                selection = _Selection(
                    match,
                    min(LINE_TOKENS, budget // 2),
                    None if own else user,
                    _retired_sources(each, match.query.now),
                )
                used += selection.fill(room, weak)
                clips += selection.in_time_order()
    return sorted(clips, key=lambda clip: ("fact", "entity", "message").index(clip["kind"]))


def render(store: UserStore, clips: Sequence[Clip], as_of: datetime | None) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    if not clips:
        return {}
    store = store.pinned()
    at, lines = as_of or datetime.now(UTC), dict.fromkeys(map(clip_key, clips), "")
    with store.combined_graph() as combined:
        for clip in clips:
            if clip["kind"] == "entity" and (name := combined.name_of(clip["id"])):
                lines[clip_key(clip)] = describe.entity(
                    combined, combined.resolve(name), at, clip["tokens"]
                )
    for user, each in store.readable().items():
        with each.search() as view:
            live, outdated = view.live(as_of), view.outdated(at) | _retired_sources(each, at)
            for clip in (c for c in clips if c.get("scope", store.user) == user):
                if (row := view.rows.get(clip["id"])) is not None and live[row]:
                    lines[clip_key(clip)] = _line(view.items[row], clip, outdated, at)
    return {id: line for id, line in lines.items() if line}


def _line(item: Message | Fact, clip: Clip, outdated: Collection[str], at: datetime) -> str:
    note = describe.caveat(item, at, item.id in outdated, clip.get("scope"))
    return describe.item(item, clip["tokens"], clip["start"], note)


def _retired_sources(store: UserStore, at: datetime) -> set[str]:
    with store.graph() as view:
        retired = (edge for edge in view.ended.values() if edge.since <= at and not edge.holds(at))
        return {source for edge in retired for source in edge.sources}


def _entities(store: UserStore, query: str, room: int, at: datetime) -> tuple[list[Clip], int]:
    """The entities that the query names, and the tokens that they take."""
    clips, used = [], 0
    with store.graph() as graph:
        cuts = graph.forgotten
    with store.combined_graph() as combined:
        named = combined.named_in(query, first_names=True)[:MOST_ENTITIES]
        for count, entity in enumerate(named):
            tokens = (room - used) // (len(named) - count)
            text = describe.entity(combined, entity, at, tokens - 1)
            if text and (cost := count_tokens(text + "\n")) <= tokens:
                clips.append(
                    Clip(kind="entity", id=entity.id, start=0, tokens=tokens - 1, cuts=cuts)
                )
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


class _Selection:
    """The messages and facts chosen so far."""

    def __init__(
        self, match: Match, line_tokens: int, scope: str | None, outdated: set[str]
    ) -> None:
        self._clips: dict[int, Clip] = {}
        self._match, self._tokens, self._scope = match, line_tokens, scope
        self._outdated = match.outdated | outdated
        self._said: set[tuple[str | None, str]] = set()

    def fill(self, room: int, weak: bool) -> int:
        """Standing facts, then what bears on the query. Returns the tokens that they use."""
        match, view = self._match, self._match.view
        standing = np.flatnonzero(match.allowed & (view["importance"] >= STANDING))
        order = np.lexsort((-standing, -view["importance"][standing]))
        used = self._add(standing[order][:MOST_HITS], room // 3)
        if match.query.is_open:
            return used + self._latest(room - used)
        hits = search.search(match, MOST_HITS)
        rows = np.array([view.rows[hit.id] for hit in hits if search.REPEATS not in hit.why], int)
        relevant = compress(rows, relevance.relevant(match, rows) | weak)
        return used + self._add(_with_questions(match, relevant), room - used)

    def in_time_order(self) -> list[Clip]:
        since = self._match.view["since"]
        return [self._clips[row] for row in sorted(self._clips, key=lambda row: (since[row], row))]

    def _latest(self, room: int) -> int:
        """With no topic to search for, the newest facts and then the user's newest messages."""
        view, allowed = self._match.view, self._match.allowed
        rows = np.flatnonzero(allowed)
        rows = rows[np.lexsort((-rows, -view["since"][rows]))]
        used = 0
        if self._match.query.about_me:
            used = self._add(rows[view["fact"][rows]][:MOST_HITS], room * 2 // 3)
            rows = rows[view["personal"][rows] & ~view["ends_asking"][rows]]
        said = (row for row in rows.tolist() if getattr(view.items[row], "role", None) == "user")
        return used + self._add(islice(said, MOST_HITS), room - used)

    def _add(self, rows: Iterable[int], room: int) -> int:
        """Takes those that fit and say something new. Returns the tokens that they use."""
        used = 0
        for row in rows:
            item = self._match.view.items[row]
            if (said := (getattr(item, "name", None), item.text)) in self._said or room - used < 15:
                continue
            start = self._start(row) if count_tokens(item.text) > self._tokens * 0.8 else 0
            kind: Literal["fact", "message"] = "fact" if isinstance(item, Fact) else "message"
            clip = Clip(kind=kind, id=item.id, start=start, tokens=self._tokens)
            if self._scope:
                clip["scope"] = self._scope
            if CUT in item.text:
                clip["cuts"] = item.text.count(CUT)
            if used + (cost := count_tokens(self._line(item, clip))) <= room:
                self._clips[row] = clip
                self._said.add(said)
                used += cost
        return used

    def _line(self, item: Message | Fact, clip: Clip) -> str:
        return _line(item, clip, self._outdated, self._match.query.now) + "\n"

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
