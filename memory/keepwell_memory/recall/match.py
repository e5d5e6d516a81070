"""One query held against one view: which rows may answer it, and how near each one is."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.embeddings.minilm import Vectors, unit
from keepwell_memory.text import dates
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views import filters
from keepwell_memory.views.query import Query
from keepwell_memory.views.repeats import Groups
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Mask, Rows, best

MAX_TERMS = 48
MAX_YEARS = 20
"""A date with no year is looked for in so many of the latest years."""
MAX_PERIODS = 40
PREFERENCE = 0.7
"""How sure the probe must be that a message states a preference."""

Period = tuple[int, int]
"""A first and a last day, as ordinals."""


class Match:
    """One query held against one view. Unless it takes `rows`, an array has all of the view's.

    Args:
        view: The user's rows.
        query: What was asked.
        allowed: Which rows may be found.
        nearness: How near each row is to the entities that the search names.
        groups: The old messages that repeat others. Only the latest of each is `allowed`.
    """

    def __init__(
        self, view: SearchView, query: Query, allowed: Mask, nearness: Vectors, groups: Groups
    ) -> None:
        view.vectors.check(query.encoding.vector)
        self.view = view
        self.query = query
        self.allowed = allowed
        self.nearness = nearness
        self.groups = groups

        self.mean = view.vectors.mean
        self.direction = unit(query.encoding.vector - self.mean)
        """The query's vector, less what all of the user's texts share."""
        self.passage = np.full(len(allowed), NONE)
        """For each row whose meaning has been asked for, its best passage."""
        self._meaning = np.zeros(len(allowed), np.float32)

        speakers = _named_speakers(view, query)
        self.speaker = np.zeros(len(allowed), bool)
        """Which rows were said by someone whom the query names."""
        for number in speakers:
            self.speaker |= view["speaker"] == number

        # A speaker's name says who, not what.
        wanted = [term for term in query.terms if term not in speakers.values()] or query.terms
        self.terms = sorted(wanted, key=view.keywords.rarity, reverse=True)[:MAX_TERMS]
        """The query's terms, rarest first."""
        self.shares = shares([view.keywords.rarity(term) for term in self.terms])
        """How much each term counts. They add up to 1."""
        self.matches = view.keywords.matches(self.terms, query.stem)
        """For each term and each row, how well the row has it."""
        self.words = (self.shares @ self.matches) * allowed
        """Each row's keyword score."""

        self.prefers = view["prefers"] | (view["like_a_preference"] > PREFERENCE)
        """Which rows state a preference."""
        self.outdated = view.outdated(query.now)
        """By the id of a message, the texts of the facts from it that have ended."""

        periods = _periods_asked(view, query)
        self.days_asked = max((last - first + 1 for first, last in periods), default=0)
        """How long the longest period is that the query names, or 0."""
        self.dated = Dated(view, query, periods)
        self.events = self.dated.events
        self.said_then = self.dated.said_then

    def candidates(self, count: int) -> Rows:
        """The rows worth scoring: `count` by meaning, `count` by keywords, and a few of each kind
        that a signal favours."""
        vectors = self.view.vectors

        def nearest_among(wanted: Mask, count: int) -> Rows:
            return vectors.scan(self.direction, count, wanted & self.allowed)

        matched = np.flatnonzero(self.words)
        boost = 1 + self.speaker[matched] + self.dated.said_in_that_month[matched]
        proposed = [
            vectors.nearest(self.direction, count, self.allowed),
            matched[best(self.words[matched] * boost, count)],
            nearest_among(self.dated.said_soon_after | self.dated.speaks_of_then, 20),
            nearest_among(self.dated.said_in_that_month, 20),
            nearest_among(self.view["fact"], 10),
        ]
        if self.nearness.any():
            proposed.append(nearest_among(self.nearness == self.nearness.max(), 20))
        if self.query.wants_advice:
            proposed.append(nearest_among(self.prefers, 20))
        return np.unique(np.concatenate(proposed))

    def with_neighbours(self, rows: Rows) -> Rows:
        """The `rows`, and the allowed ones beside them in their threads."""
        around = self.view.around(rows).ravel()
        is_there = (around != NONE) & self.allowed[around]
        return np.union1d(rows, around[is_there])

    def meaning(self, rows: Rows) -> Vectors:
        """Each row's cosine with the query, less what all texts share. It is worked out once."""
        new = np.unique(rows[self.passage[rows] == NONE])
        if len(new):
            self._work_out_meaning(new)
        return self._meaning[rows]

    def _work_out_meaning(self, rows: Rows) -> None:
        """A long row counts half at its best passage and half at its first, or it would win by
        having more chances."""
        passages, starts = self.view.vectors.passages(rows)
        vectors = self.view.vectors[passages]
        # The cosine of `vectors - mean`, with no copy of them made.
        length = np.sqrt((1 - 2 * (vectors @ self.mean) + self.mean @ self.mean).clip(1e-4))
        cosine = (vectors @ self.direction - self.mean @ self.direction) / length
        owner = np.repeat(starts, np.diff(starts, append=len(passages)))
        top = np.lexsort((-cosine, owner))[starts]
        self.passage[rows] = passages[top]
        self._meaning[rows] = (cosine[top] + cosine[starts]) / 2 * self.query.understood

    def plain(self, rows: Rows) -> Vectors:
        """A quick score for each row, from its meaning and its keywords alone."""
        return self.meaning(rows) + self.words[rows]

    def evidence(self, rows: Rows) -> Vectors:
        """How plainly each row matches. Unlike a score, it means the same for any query."""
        query = self.query
        centred = self.meaning(rows)
        cosine = self.view.vectors[self.passage[rows]] @ query.encoding.vector * query.understood
        # Some embedders put all texts close together; less what they share, they are far apart.
        by_meaning = np.minimum(cosine, centred + 0.25)
        by_words = self.shares @ np.minimum(self.matches[:, rows], 1)
        return np.asarray(by_meaning + by_words * (1.5 - query.understood))

    def leaders(self, rows: Rows, count: int) -> Rows:
        """The `count` best of the `rows`, by their quick scores and their speakers."""
        return rows[best(self.plain(rows) + 0.3 * self.speaker[rows], count)]

    def repeats(self, rows: Rows, scores: Vectors) -> Mask:
        """Which rows say what one with a better score says.

        Only a reply may differ a little: of a user's near twins, either could be the true one.
        """
        vectors = self.view.vectors[self.passage[rows]]
        least_cosine = np.where(self.view["assistant"][rows], 0.85, 0.999)
        says_the_same = _dots(vectors, vectors) > least_cosine
        rank = np.argsort(np.lexsort((rows, scores)))
        is_better = rank[:, None] > rank
        repeats = (says_the_same & is_better).any(axis=0)
        return np.asarray(repeats & ~self.view["event"][rows])  # Each has a date of its own.

    def word_meanings(self, rows: Rows) -> tuple[Vectors, Vectors]:
        """Late interaction: each of the query's words meets its closest word in a row.

        Returns the scores of the rows by themselves, and together with their neighbours.
        """
        rarity = self._rarity_of_words()
        telling = best(rarity, MAX_TERMS // 2)
        involved = self.with_neighbours(rows)
        closest = self._closest_words(telling, involved)

        own = closest[:, np.searchsorted(involved, rows)]
        around = self.view.around(rows)
        is_there = (around != NONE) & self.allowed[around]
        columns = np.where(is_there, np.searchsorted(involved, around), -1)
        nearby = closest[:, columns].max(axis=1)
        weights = shares(rarity[telling]) * self.query.understood
        return weights @ own, weights @ np.maximum(own, nearby)

    def _rarity_of_words(self) -> NDArray[Any]:
        """For each word of the query that has a vector, the rarity of its rarest term."""
        wanted = set(self.query.terms)
        rarities = []
        for word in self.query.encoding.words:
            terms = wanted.intersection(terms_of(word))
            rarities.append(max(map(self.view.keywords.rarity, terms), default=0))
        return np.array(rarities)

    def _closest_words(self, words: Rows, rows: Rows) -> Vectors:
        """For each of those `words` of the query and each row, the cosine of its closest word.

        A last column of zeros stands for a neighbour that isn't there.
        """
        encoding = self.query.encoding
        width = len(encoding.vector)
        asked = unit(encoding.word_vectors[words]) / np.float32(np.sqrt(width))

        self.meaning(rows)  # Finds each row's best passage.
        # A stored word has one bit for each dimension of its vector: the sign.
        signs = self.view.vectors.signs(self.passage[rows])
        bits = np.unpackbits(np.frombuffer(b"".join(signs), np.uint8)).reshape(-1, width)
        cosines = 2 * _dots(bits.astype(np.float32), asked).T - asked.sum(axis=1, keepdims=True)

        word_counts = np.array([len(each) for each in signs]) // (width // 8)
        first_words = word_counts.cumsum() - word_counts
        with_words = np.flatnonzero(word_counts)
        closest = np.zeros((len(asked), len(rows) + 1), np.float32)
        if len(with_words):
            closest[:, with_words] = np.maximum.reduceat(cosines, first_words[with_words], 1)
        return closest


class Dated:
    """How each row of a view stands to the `periods` that a query names. Each field is a mask."""

    def __init__(self, view: SearchView, query: Query, periods: Sequence[Period]) -> None:
        size = len(view["day"])
        self.said_then = np.zeros(size, bool)
        """Said within a period."""
        self.said_soon_after = np.zeros(size, bool)
        """Said from the day before a short period to a week after it."""
        self.said_in_that_month = np.zeros(size, bool)
        self.events = np.zeros(size, bool)
        """Facts that happen within a period."""
        self.speaks_of_then = np.zeros(size, bool)
        """The `events`, and texts that name a day within a period."""
        self.that_very_day = np.zeros(size, bool)
        """About a single day that the query names."""
        if not _names_a_date(query):
            return
        self.events = filters.events(view, periods)
        self._mark_when_said(view["day"], periods)
        self._mark_what_is_spoken_of(view, query, periods)

    def _mark_when_said(self, day: NDArray[Any], periods: Sequence[Period]) -> None:
        for first, last in periods:
            self.said_then |= (first <= day) & (day <= last)
            if last - first < 7:
                self.said_soon_after |= (first - 1 <= day) & (day <= last + 7)
            if last - first < 31:
                month_start = date.fromordinal(first).replace(day=1).toordinal()
                month_end = max(last, month_start + 30)
                self.said_in_that_month |= (month_start <= day) & (day <= month_end + 3)

    def _mark_what_is_spoken_of(
        self, view: SearchView, query: Query, periods: Sequence[Period]
    ) -> None:
        rows, begin, end = view.spoken_of().T  # One entry for each period that a text names.
        self.speaks_of_then |= self.events
        overlaps_a_period = self.events.copy()
        for first, last in periods:
            overlaps = (begin <= last) & (first <= end)
            is_narrow = end - begin <= max(7, last - first)
            self.speaks_of_then[rows[overlaps & is_narrow]] = True
            overlaps_a_period[rows[overlaps]] = True

        # "Yesterday we had tacos" is about the day before the one on which it was said.
        names_a_day = view["event"].copy()
        names_a_day[rows] = True
        may_be_about_its_day = overlaps_a_period | ~names_a_day
        for first, last in (*periods, *dates.weeks_back(query.text, query.now.date())):
            if first == last:
                self.that_very_day |= (view["day"] == first) & may_be_about_its_day
                self.that_very_day[rows[(begin == first) & (end == first)]] = True


def _names_a_date(query: Query) -> bool:
    any_year = range(2000, 2001)
    return bool(query.days(any_year))


def _periods_asked(view: SearchView, query: Query) -> Sequence[Period]:
    """The periods that the query names. A date with no year gives one for each year of the view."""
    if not _names_a_date(query):
        return []
    first_year = date.fromordinal(view["day"].min()).year
    last_year = max(date.fromordinal(view["day"].max()).year, query.now.year)
    years = range(first_year, last_year + 1)[-MAX_YEARS:]
    return query.days(years)[:MAX_PERIODS]


def _named_speakers(view: SearchView, query: Query) -> dict[int, str]:
    """By the number of each speaker whom the query names, the first term of their name."""
    named = {}
    for name, number in view.speakers.items():
        terms = terms_of(name)
        if terms and terms[0] in query.terms:
            named[number] = terms[0]
    return named


def _dots(many: Vectors, few: Vectors) -> Vectors:
    """`many @ few.T`, a row at a time. For the whole, BLAS wakes threads that go on spinning."""
    return (few @ many[:, :, None])[:, :, 0]


def shares(weights: Any) -> NDArray[np.float32]:
    """The `weights`, scaled so that they add up to 1."""
    array = np.asarray(weights, np.float32)
    return array / np.float32(array.sum() or 1)
