"""Keyword search: BM25 over one user's texts."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, pairwise

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.text.languages import Stem
from keepwell_memory.views.growing import Growing

K1 = 1.2
B = 0.3
ROOT = 4
"""Terms that begin with this many letters in common may be one word under two endings."""


class KeywordIndex:
    def __init__(self) -> None:
        # For each term: row, count, row, count and so on.
        self._postings: dict[str, array[int]] = {}
        self._by_root: dict[str, list[str]] = defaultdict(list)
        self._lengths = Growing(np.float32)

    def extend(self, texts: Sequence[Sequence[str]]) -> NDArray[np.intp]:
        """Adds a row for each list of terms.

        Returns, for each new row, how many of its terms no earlier row has.
        """
        start = len(self._lengths.array)
        lengths = [len(text) for text in texts]
        self._lengths.extend(lengths)
        # Each distinct term gets the next number.
        numbers: dict[str, int] = defaultdict(count().__next__)
        terms = np.fromiter(map(numbers.__getitem__, chain.from_iterable(texts)), np.int64)
        rows = np.repeat(np.arange(len(texts)), lengths)
        # A term and a row make one integer, so that `unique` sorts and counts the pairs.
        pairs, counts = np.unique(terms * len(texts) + rows, return_counts=True)
        terms, rows = np.divmod(pairs, len(texts))
        postings = np.stack([start + rows, counts], axis=1).astype(np.intc).tobytes()
        firsts = np.searchsorted(terms, np.arange(len(numbers) + 1)).tolist()
        new = []
        for term, (first, end) in zip(numbers, pairwise(firsts), strict=True):
            if term not in self._postings:
                self._postings[term] = array("i")
                new.append(first)
                if len(term) >= ROOT and term.isalpha():
                    self._by_root[term[:ROOT]].append(term)
            self._postings[term].frombytes(postings[8 * first : 8 * end])
        return np.bincount(rows[new], minlength=len(texts))

    def rarity(self, term: str) -> float:
        """A term's inverse document frequency."""
        having = len(self._postings.get(term, ())) // 2
        return math.log(1 + (len(self._lengths.array) - having + 0.5) / (having + 0.5))

    def occurrences(self, term: str, among: NDArray[np.bool_]) -> int:
        """How often a term stands in some rows, all together."""
        if term not in self._postings:
            return 0
        postings = np.array(self._postings[term])
        return int(postings[1::2] @ among[postings[::2]])

    def having(self, term: str) -> NDArray[np.intp]:
        """The rows that have a term."""
        return np.array(self._postings.get(term, ()), np.intp)[::2]

    def counts(self, term: str, among: NDArray[np.bool_]) -> tuple[NDArray[np.intc], ...]:
        """The rows `among` some that have a term, and how often each has it."""
        postings = np.array(self._postings.get(term, ()), np.intc)
        wanted = among[postings[::2]]
        return postings[::2][wanted], postings[1::2][wanted]

    def lengths(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """How many terms each of some rows has."""
        return self._lengths.array[rows]

    def matches(self, terms: Sequence[str], stem: Stem | None = None) -> NDArray[np.float32]:
        """For each term and row, about 1 if the row has the term once, and 0 if not at all."""
        lengths = self._lengths.array
        matches = np.zeros((len(terms), len(lengths)), np.float32)
        mean = lengths.mean() or 1
        for match, term in zip(matches, terms, strict=True):
            for form, weight in self._forms(term, stem):
                rows, counts = np.array(self._postings[form]).reshape(-1, 2).T
                damping = K1 * (1 - B + B * lengths[rows] / mean)
                match[rows] = weight * counts * (K1 + 1) / (counts + damping)
        return matches

    def _forms(self, term: str, stem: Stem | None) -> Iterator[tuple[str, float]]:
        """A term's forms, each with a weight: misspelt or under other endings, then itself."""
        similar = self._by_root.get(term[:ROOT], ())[:50] if term.isalpha() else ()
        for other in similar:
            if other == term:
                continue
            shared = math.ceil(0.7 * min(len(term), len(other)))
            if stem and stem(other) == stem(term):
                yield other, 0.9
            elif other[:shared] == term[:shared]:
                yield other, 0.4
        if term in self._postings:
            yield term, 1
