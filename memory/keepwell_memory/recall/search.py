"""Finding the messages and facts that answer a query."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.recall import ranking
from keepwell_memory.recall.match import Match
from keepwell_memory.recall.signals import Candidates, Stage
from keepwell_memory.records import Digest, Fact, Indexed
from keepwell_memory.views import filters
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.query import Query
from keepwell_memory.views.repeats import NO_GROUPS
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Rows, best

CANDIDATES = 70
WIDENED = 20
"""This many of the best candidates bring their neighbours in the thread."""
RESCORED = 35
PLAINLY = 0.35
"""The evidence from which a text plainly matches."""
ANYTHING = SearchFilter()


@dataclass(frozen=True, slots=True)
class Hit:
    """One result of `recall`, with its score and the reasons for it."""

    id: str
    text: str
    kind: str
    """`message` or `fact`."""
    role: str | None
    name: str | None
    at: datetime
    thread: str | None
    score: float
    why: Mapping[str, float] = field(repr=False, compare=False)
    """What each signal adds to the score."""
    outdated: bool = False
    """Whether a fact that came from this message has ended since."""
    scope: str | None = None
    """The shared scope that it is from, if it isn't the user's own."""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    source: str | None = None
    evidence: float = field(default=0.0, compare=False)
    """The cosine plus the share of the query's words. From about 0.35, it plainly matches."""

    @property
    def is_plain(self) -> bool:
        """Whether the hit's `evidence` says that it plainly matches."""
        return self.evidence >= PLAINLY

    @property
    def reasons(self) -> list[tuple[str, float]]:
        """`why` for a person to read: the five kinds of signal that weigh most."""
        return ranking.reasons(self.why)


class Ranked(NamedTuple):
    """Rows, best first."""

    rows: Rows
    signals: list[str]
    parts: NDArray[Any]
    """What each of those adds to each row's score."""

    def why(self, place: int) -> dict[str, float]:
        parts = zip(self.signals, self.parts[:, place].tolist(), strict=True)
        return {name: part for name, part in parts if part}


def recall(store: UserStore, text: str, limit: int, only: SearchFilter) -> list[Hit]:
    hits = []
    with store.traced("search_memory", text) as counts:
        for user, each in store.pinned().readable().items():
            with matching(each, text, only) as match:
                found = search(match, limit) if match else []
            hits += found if user == store.user else [replace(hit, scope=user) for hit in found]
        counts["records"] = min(len(hits), limit)
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


@contextmanager
def matching(
    store: UserStore, text: str, only: SearchFilter = ANYTHING, *, lessons: bool = True
) -> Iterator[Match | None]:
    """The query against what it may find, or None if that is nothing."""
    query = Query.read(text, only.as_of or store.now(), store.embedder)
    with store.search() as view:
        allowed = only.allowed(view)
        if not lessons:
            allowed &= ~view["lesson"]
        # The latest of some repeats can't say what was said on a given day, or in a given place.
        is_narrow = replace(only, exclude=()) != ANYTHING or query.days(range(2000, 2001))
        repeats = NO_GROUPS if is_narrow else view.repeats(query.now)
        allowed[repeats.earlier] = False
        nearness = np.zeros(len(allowed), np.float32)
        if only.entities:
            with store.combined_graph() as combined:
                nearness = filters.nearness(view, combined, only.entities, query.now)
            allowed &= nearness > 0
        yield Match(view, query, allowed, nearness, repeats) if allowed.any() else None


def gather(match: Match, limit: int) -> Rows:
    """The candidates, and the neighbours of the best of them."""
    rows = match.candidates(max(CANDIDATES, 3 * limit))
    return np.union1d(rows, match.with_neighbours(match.leaders(rows, WIDENED)))


def rank(match: Match, limit: int) -> Ranked:
    """The best of the allowed rows."""
    candidates = Candidates(match, gather(match, limit))
    signals = ranking.measure(candidates, Stage.FIRST)
    candidates.scores = ranking.weigh(signals).sum(axis=0)
    signals |= ranking.measure(candidates, Stage.SCORED)
    top = best(ranking.weigh(signals).sum(axis=0), max(RESCORED, limit))
    rows = candidates.rows[top]
    signals = {name: values[top] for name, values in signals.items()}
    has_word_vectors = bool(match.query.encoding.words)
    if has_word_vectors:
        signals |= ranking.measure(Candidates(match, rows), Stage.FINE)
    parts = ranking.weigh(signals, fine=has_word_vectors)
    order = np.lexsort((-rows, -parts.sum(axis=0)))[:limit]
    return Ranked(rows[order], list(signals), parts[:, order])


def search(match: Match, limit: int) -> list[Hit]:
    ranked = rank(match, limit)
    pairs = enumerate(zip(ranked.rows, match.evidence(ranked.rows).tolist(), strict=True))
    return [_hit(match, row, ranked.why(place), evidence) for place, (row, evidence) in pairs]


def _hit(match: Match, row: int, why: dict[str, float], evidence: float) -> Hit:
    item = match.view.items[row]
    repeated = match.view.repeated(row, match.groups)
    return Hit(
        id=item.id,
        text=f"{item.text} ({repeated})" if repeated else item.text,
        kind=item.kind,
        role=None if isinstance(item, Fact) else item.role,
        name=None if isinstance(item, Fact) else item.name,
        at=item.since if isinstance(item, Fact) else item.at,
        thread=_thread(item),
        score=sum(why.values()),
        why=why,
        outdated=item.id in match.outdated,
        metadata=deepcopy(item.metadata) if item.metadata else {},
        source=item.source,
        evidence=evidence,
    )


def _thread(item: Indexed) -> str | None:
    if isinstance(item, Fact):
        return None
    return item.thread if isinstance(item, Digest) else item.slot
