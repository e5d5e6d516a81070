"""Finding the messages and facts that answer a query."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from keepwell_memory.embedder import Vectors, passages
from keepwell_memory.records import Fact, Message
from keepwell_memory.terms import fold, terms
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Mask, best

CANDIDATES = 50
FLOOR = 0.3


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    text: str
    kind: str
    """`message` or `fact`."""
    role: str | None
    at: datetime
    thread: str | None
    score: float
    relevant: bool
    """Whether it bears on the query, or is only the best there is."""


def search(view: SearchView, query: str, vector: Vectors, limit: int, allowed: Mask) -> list[Hit]:
    """Chroma and the keyword index propose candidates, and both scores rank them."""
    if not allowed.any():
        return []
    count = max(CANDIDATES, limit)
    words = view.lexical.scores(terms(query)) * allowed
    rows = np.union1d(view.vectors.nearest(vector, count, allowed), best(words, count))
    hits = []
    for row in rows[allowed[rows]]:
        meaning = float((view.vectors.of(row) @ vector).max())
        hits.append(
            _hit(view.items[row], meaning + words[row] / 2, max(meaning, words[row]) > FLOOR)
        )
    return sorted(hits, key=lambda hit: hit.score, reverse=True)[:limit]


def best_passage(view: SearchView, id: str, query: str, vector: Vectors) -> int:
    """Where in a long text the part begins that answers the query best."""
    row = view.rows[id]
    parts = passages(view.items[row].text)
    rarity = {term: view.lexical.rarity(term) for term in terms(query)}
    words = np.array([sum(r for t, r in rarity.items() if t in part) for part in map(fold, parts)])
    scores = words / (sum(rarity.values()) or 1)
    meaning = (view.vectors.of(row) @ vector)[: len(parts)]
    scores[: len(meaning)] += meaning
    scores[len(meaning) :] += meaning.mean()
    return sum(map(len, parts[: scores.argmax()]))


def _hit(item: Message | Fact, score: float, relevant: bool) -> Hit:
    if isinstance(item, Message):
        role, at, thread = item.role, item.at, item.thread
    else:
        role, at, thread = None, item.since, None
    return Hit(item.id, item.text, item.kind, role, at, thread, float(score), bool(relevant))
