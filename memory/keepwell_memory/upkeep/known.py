"""What a model has in view while it reads a batch: the state that those messages may change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from keepwell_memory.records import Digest, Fact, Lesson, Message, Readable, Relation
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.views import topics
from keepwell_memory.views.combined_graph import CombinedGraph, distinct
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.topics import Part, Total
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Mask, Rows

LINE_TOKENS = 12
"""The tokens for a fact's number, dates and value."""
MOST_EDGES = 40
MOST_TOTALS = 12
LATEST, NEAREST = 2, 12
"""Of what has happened, each topic's latest entries are shown, and the nearest to the batch."""


@dataclass(frozen=True)
class Known:
    """The facts, topics, edges and digests that a batch is read beside."""

    facts: list[Fact] = field(default_factory=list)
    """Oldest first."""
    topics: dict[str, int] = field(default_factory=dict)
    """The name of each topic, with how many facts it has, the latest first."""
    relations: list[Relation] = field(default_factory=list)
    digests: dict[str, Digest] = field(default_factory=dict)
    """By thread, the digest of its earlier part."""
    titled: set[str] = field(default_factory=set)
    """The threads that have a title."""
    totals: dict[str, list[Total]] = field(default_factory=dict)
    """By the name of each log, its totals for each tag."""
    at: datetime | None = None
    """When the batch began."""


def before(store: UserStore, batch: Sequence[Readable | Fact], tokens: int) -> Known:
    """The facts of a batch's project that held when it began or hold now, and edges it names."""
    pinned = store.pinned()
    now = store.now()
    project = batch[0].project
    said = [each for each in batch if not isinstance(each, Fact)]
    start = said[0].at if said else now
    threads = {message.thread for message in said if isinstance(message, Message)}
    with pinned.search() as view, pinned.graph() as graph:
        allowed = topics.on_pages(view) | (view.live(start) & view["fact"])
        rows = np.flatnonzero(allowed)
        allowed[rows] = [fact.is_of(project) for fact in topics.facts(view, rows)]
        rows = _fitting(view, np.flatnonzero(allowed), batch, start, tokens)
        own = CombinedGraph([graph])
        named = own.named_in(" ".join(m.text[:5_000] for m in said if m.role != "assistant"))
        edges = [edge for it in named for _, edge in own.edges(it.name, now, "both")]
        digests = ((name, each) for name in threads for each in view.digests(name))
        counts = {topic.name: topic.count for topic in topics.listed(view, allowed)}
        return Known(
            sorted(topics.facts(view, rows), key=lambda fact: (fact.since, fact.text)),
            counts,
            distinct(e for e in edges if e.project == project)[: min(MOST_EDGES, tokens // 100)],
            {name: each for name, each in digests if each.project == project and not each.aside},
            {name for name in threads if name in view.titles and view.titles[name].text},
            {name: its for name in counts if (its := _totals(view, allowed, name, now))},
            start,
        )


def _totals(view: SearchView, allowed: Mask, topic: str, now: datetime) -> list[Total]:
    by_tag = Part(by="tag")
    entries = topics.entries(view, topics.rows_of(view, allowed, topic, by_tag), by_tag, now.date())
    return [total for total in topics.totals(entries, by_tag) if total.unit][:MOST_TOTALS]


def _fitting(
    view: SearchView, rows: Rows, batch: Sequence[Readable | Fact], start: datetime, tokens: int
) -> Rows:
    """The rows that fit: what is standing or still to come, then whole topics, nearest first.

    What has happened seldom changes, so it comes by its own nearness and not its topic's. So does
    a lesson.
    """
    facts = topics.facts(view, rows)
    costs = np.array([count_tokens(fact.text) + LINE_TOKENS for fact in facts])
    said = [
        r for it in batch if (r := view.rows.get(it.id)) is not None and not view["assistant"][r]
    ]
    is_past = view["event"][rows] & (view["last_day"][rows] < start.toordinal())
    is_past &= view["deadline"][rows] == 0
    is_past |= view["lesson"][rows]
    if costs.sum() <= tokens and is_past.sum() <= NEAREST:
        return rows
    near = np.zeros(len(rows))
    for n in range(0, len(said), 100):
        near = np.maximum(near, view.vectors.nearness(rows, np.array(said[n : n + 100])))
    near[_lessons_in_play(view, facts, batch)] = 1
    of_topic = np.zeros(len(view.topics))
    np.maximum.at(of_topic, view["topic"][rows], near)
    is_open = np.array([bool(f.is_standing or f.key or f.on or f.due) for f in facts]) & ~is_past
    scores = np.where(is_past, near - 0.1, of_topic[view["topic"][rows]] + near / 10) + is_open
    is_wanted = ~is_past | _of_the_past(view, rows, is_past, near, max(NEAREST, len(said)))
    order = np.argsort(-scores, kind="stable")
    order = order[is_wanted[order]]
    return np.asarray(rows[order[np.cumsum(costs[order]) <= tokens]])


def _lessons_in_play(
    view: SearchView, facts: Sequence[Fact], batch: Sequence[Readable | Fact]
) -> list[bool]:
    """Which facts are lessons that a batch's threads were shown or taught. It may end those."""
    threads = {message.thread for message in batch if isinstance(message, Message)}
    shown = {id for name in threads for note in view.notes.get(name, ()) for id in note.ids}
    steps = {message.id for name in threads for message in view.thread(name)}
    return [
        isinstance(fact, Lesson) and (fact.id in shown or not steps.isdisjoint(fact.sources))
        for fact in facts
    ]


def _of_the_past(view: SearchView, rows: Rows, is_past: Mask, near: Any, count: int) -> Mask:
    """Which rows are among the `count` nearest of what has happened, or their topic's latest."""
    chosen = np.zeros(len(rows), bool)
    past = np.flatnonzero(is_past)
    chosen[past[np.argsort(-near[past])[:count]]] = True
    shown = Counter[int]()
    for position in past[np.argsort(-view["since"][rows[past]])].tolist():
        topic = view["topic"][rows[position]]
        shown[topic] += 1
        chosen[position] |= shown[topic] <= LATEST
    return chosen
