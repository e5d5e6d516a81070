"""Keyword search: BM25 over one user's texts."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.terms import terms
from keepwell_memory.views.growing import Growing

K1 = 1.2
B = 0.3


class LexicalIndex:
    def __init__(self) -> None:
        # For each term: row, count, row, count and so on.
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._lengths = Growing(np.float32)

    def extend(self, texts: Sequence[str]) -> None:
        lengths = []
        for row, text in enumerate(texts, len(self._lengths.array)):
            found = terms(text)
            lengths.append(len(found))
            for term, count in Counter(found).items():
                self._postings[term].extend((row, count))
        self._lengths.extend(lengths)

    def rarity(self, term: str) -> float:
        having = len(self._postings.get(term, ())) // 2
        return math.log(1 + (len(self._lengths.array) - having + 0.5) / (having + 0.5))

    def scores(self, query: Iterable[str]) -> NDArray[np.float32]:
        """Each row's score, where 1 is about that of a text which has every term once."""
        lengths = self._lengths.array
        scores, mean, most = np.zeros(len(lengths), np.float32), lengths.mean() or 1, 0.0
        for term in dict.fromkeys(query):
            most += (rarity := self.rarity(term))
            if term in self._postings:
                rows, counts = np.array(self._postings[term]).reshape(-1, 2).T
                damping = K1 * (1 - B + B * lengths[rows] / mean)
                scores[rows] += rarity * counts * (K1 + 1) / (counts + damping)
        return scores / np.float32(most or 1)
