"""One query held against one view: which rows may answer it, and how near each one is."""

from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.embeddings.minilm import Vectors, unit
from keepwell_memory.text import dates
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views import filters
from keepwell_memory.views.query import Query
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Mask, Rows, best

MAX_TERMS = 48
PREFERENCE = 0.7
"""How sure the probe must be that a message states one."""


class Match:
    """One query held against one view."""

    def __init__(self, view: SearchView, query: Query, allowed: Mask, nearness: Vectors) -> None:
        view.vectors.check(query.encoding.vector)
        self.view, self.query, self.allowed, self.nearness = view, query, allowed, nearness
        self.passage = np.full(len(allowed), NONE)
        """For each row whose meaning has been asked for, its best passage."""
        self._meaning = np.zeros(len(allowed), np.float32)
        self.mean = view.vectors.mean
        self.direction = unit(query.encoding.vector - self.mean)

        named = {n: t for name, n in view.speakers.items() if (t := terms_of(name)[:1])}
        named = {n: t for n, t in named.items() if t[0] in query.terms}
        self.speaker = np.zeros(len(allowed), bool)
        for n in named:
            self.speaker |= view["speaker"] == n
        # A speaker's name says who, not what.
        wanted = [term for term in query.terms if [term] not in named.values()] or query.terms
        self.terms = sorted(wanted, key=view.keywords.rarity, reverse=True)[:MAX_TERMS]
        self.shares = shares([view.keywords.rarity(term) for term in self.terms])
        self.matches = view.keywords.matches(self.terms, query.stem)
        self.words = (self.shares @ self.matches) * allowed
        self.prefers = view["prefers"] | (view["like_a_preference"] > PREFERENCE)
        self.dated = self._dated()
        self.outdated = view.outdated(query.now)

    def _dated(self) -> dict[str, Mask]:
        """Which rows were said on, just after or within the days asked about, or speak of them."""
        day, query = self.view["day"], self.query
        kinds = "said soon after", "said in that month", "speaks of then"
        dated = {k: np.zeros(len(day), bool) for k in (*kinds, "that very day")}
        self.days_asked, self.events = 0, np.zeros(len(day), bool)
        self.said_then, has_a_day = np.zeros(len(day), bool), self.view["event"].copy()
        if not query.days(range(2000, 2001)):
            return dated
        first_year, last_year = (date.fromordinal(d).year for d in (day.min(), day.max()))
        asked = query.days(range(first_year, max(last_year, query.now.year) + 1)[-20:])[:40]
        self.days_asked = max((last - first + 1 for first, last in asked), default=0)
        self.events = filters.events(self.view, asked)
        rows, begin, end = self.view.spoken_of().T
        near = self.events.copy()
        for first, last in asked:
            self.said_then |= (first <= day) & (day <= last)
            if last - first < 7:
                dated["said soon after"] |= (first - 1 <= day) & (day <= last + 7)
            if last - first < 31:
                start = date.fromordinal(first).replace(day=1).toordinal()
                dated["said in that month"] |= (start <= day) & (day <= max(last, start + 30) + 3)
            overlaps = (begin <= last) & (first <= end)
            is_narrow = end - begin <= max(7, last - first)
            dated["speaks of then"][rows[overlaps & is_narrow]] = True
            near[rows[overlaps]] = True
        dated["speaks of then"] |= self.events
        has_a_day[rows] = True
        # "Yesterday we had tacos" is about the day before the one on which it was said.
        for first, last in (*asked, *dates.weeks_back(query.text, query.now.date())):
            if first == last:
                dated["that very day"] |= (day == first) & (near | ~has_a_day)
                dated["that very day"][rows[(begin == first) & (end == first)]] = True
        return dated

    def candidates(self, count: int) -> Rows:
        """Chroma and the keyword index propose. So do dates, preferences and facts, in fewer."""
        view, allowed = self.view, self.allowed
        then = (self.dated["said soon after"] | self.dated["speaks of then"]) & allowed
        matched = np.flatnonzero(self.words)
        favoured = 1 + self.speaker[matched] + self.dated["said in that month"][matched]
        proposed = [
            view.vectors.nearest(self.direction, count, allowed),
            matched[best(self.words[matched] * favoured, count)],
            view.vectors.scan(self.direction, 20, then),
            view.vectors.scan(self.direction, 20, self.dated["said in that month"] & allowed),
            view.vectors.scan(self.direction, 10, view["fact"] & allowed),
        ]
        if self.nearness.any():
            proposed.append(
                view.vectors.scan(
                    self.direction, 20, allowed & (self.nearness == self.nearness.max())
                )
            )
        if self.query.wants_advice:
            proposed.append(view.vectors.scan(self.direction, 20, self.prefers & allowed))
        return np.unique(np.concatenate(proposed))

    def with_neighbours(self, rows: Rows) -> Rows:
        around = self.view.around(rows).ravel()
        return np.union1d(rows, around[(around != NONE) & self.allowed[around]])

    def meaning(self, rows: Rows) -> Vectors:
        """The cosine, less what all texts share. For a long row, half at its best passage and half
        at its first, or it would win by having more chances."""
        if len(new := np.unique(rows[self.passage[rows] == NONE])):
            passages, starts = self.view.vectors.passages(new)
            vectors = self.view.vectors[passages]
            distance = np.sqrt((1 - 2 * (vectors @ self.mean) + self.mean @ self.mean).clip(1e-4))
            cosine = (vectors @ self.direction - self.mean @ self.direction) / distance
            owner = np.repeat(starts, np.diff(starts, append=len(passages)))
            top = np.lexsort((-cosine, owner))[starts]
            self.passage[new] = passages[top]
            self._meaning[new] = (cosine[top] + cosine[starts]) / 2 * self.query.understood
        return self._meaning[rows]

    def plain(self, rows: Rows) -> Vectors:
        return self.meaning(rows) + self.words[rows]

    def evidence(self, rows: Rows) -> Vectors:
        """How plainly each row matches. Unlike a score, it means the same for any query."""
        centred, query = self.meaning(rows), self.query
        cosine = self.view.vectors[self.passage[rows]] @ query.encoding.vector * query.understood
        # Some embedders put all texts close together; less what they share, they are far apart.
        has = self.shares @ np.minimum(self.matches[:, rows], 1)
        return np.asarray(np.minimum(cosine, centred + 0.25) + has * (1.5 - query.understood))

    def leaders(self, rows: Rows, count: int) -> Rows:
        return rows[best(self.plain(rows) + 0.3 * self.speaker[rows], count)]

    def repeats(self, rows: Rows, scores: Vectors) -> Mask:
        """Which rows say what a better one says. Only a reply may differ a little: of a user's
        near twins, either could be the true one."""
        vectors = self.view.vectors[self.passage[rows]]
        echo = np.where(self.view["assistant"][rows], 0.85, 0.999)
        rank = np.argsort(np.lexsort((rows, scores)))
        repeats = ((_dots(vectors, vectors) > echo) & (rank[:, None] > rank)).any(axis=0)
        return np.asarray(repeats & ~self.view["event"][rows])  # Each has a date of its own.

    def word_meanings(self, rows: Rows) -> tuple[Vectors, Vectors]:
        """Late interaction: each of the query's words meets its closest word in a row.

        Returns the scores of the rows by themselves, and together with their neighbours.
        """
        encoding, lexical = self.query.encoding, self.view.keywords
        wanted = set(self.query.terms)
        involved = self.with_neighbours(rows)
        self.meaning(involved)
        signs = self.view.vectors.signs(self.passage[involved])
        width = len(encoding.vector)
        counts = np.array([len(each) for each in signs]) // (width // 8)
        rarity = np.array(
            [
                max(map(lexical.rarity, wanted.intersection(terms_of(w))), default=0)
                for w in encoding.words
            ]
        )
        telling = best(rarity, MAX_TERMS // 2)
        asked = unit(encoding.word_vectors[telling]) / np.float32(np.sqrt(width))

        bits = np.unpackbits(np.frombuffer(b"".join(signs), np.uint8)).reshape(-1, width)
        cosines = 2 * _dots(bits.astype(np.float32), asked).T - asked.sum(axis=1, keepdims=True)
        closest = np.zeros((len(asked), len(involved) + 1), np.float32)
        if len(worded := np.flatnonzero(counts)):
            closest[:, worded] = np.maximum.reduceat(cosines, (counts.cumsum() - counts)[worded], 1)
        around = self.view.around(rows)
        there = (around != NONE) & self.allowed[around]
        own = closest[:, np.searchsorted(involved, rows)]
        nearby = closest[:, np.where(there, np.searchsorted(involved, around), -1)].max(axis=1)
        weights = shares(rarity[telling]) * self.query.understood
        return weights @ own, weights @ np.maximum(own, nearby)


def _dots(many: Vectors, few: Vectors) -> Vectors:
    """`many @ few.T`, a row at a time. For the whole, BLAS wakes threads that go on spinning."""
    return (few @ many[:, :, None])[:, :, 0]


def shares(weights: Any) -> NDArray[np.float32]:
    array = np.asarray(weights, np.float32)
    return array / np.float32(array.sum() or 1)
