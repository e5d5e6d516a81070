"""The places in a long text that have a query's words. It suits code, logs and JSON like prose."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.text.terms import fold, terms_of

PIECE = 400
"""The characters that are scored together, unless a caller wants longer pieces."""
MOST_WORDS = 200
MOST_NAME = 120

_INLINE_FILE = re.compile(r"base64,[\w+/=-]{100,}", re.ASCII)
_JOINED_WORDS = re.compile(r"\w+(?:(?:[./-]|::)\w+)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"[_/]|::|[a-z][A-Z]|\w\w\.[A-Za-z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{6}")


def identifiers(text: str) -> list[str]:
    """The paths, ids and names from code in a text, such as src/app.py, HAT045 or maxRetries."""
    words = _JOINED_WORDS.findall(_INLINE_FILE.sub(" ", text))
    return [word for word in words if 4 < len(word) <= MOST_NAME and _LOOKS_LIKE_CODE.search(word)]


class Places:
    """A text in pieces of up to `size` characters, without any files that it has as data URIs."""

    def __init__(self, text: str, size: int = PIECE) -> None:
        self.text = text
        self.spans = list(_pieces(text, size))
        folded = [fold(text[start:end]) for start, end in self.spans]
        self._folded = "".join(folded)
        self._ends = list(accumulate(map(len, folded)))

    def having(self, word: str) -> list[int]:
        """The numbers of the pieces in which a folded word, or the stem of one, begins."""
        stem = word.removesuffix("i") or word  # "citi" is the stem of "city".
        found: list[int] = []
        position = self._folded.find(stem)
        while position >= 0:
            found.append(bisect_right(self._ends, position))
            position = self._folded.find(stem, self._ends[found[-1]])
        return found

    def scores(self, query: str) -> NDArray[np.float64]:
        """How well each piece has the query's words. One that many pieces have counts for less."""
        words = dict.fromkeys([*map(fold, identifiers(query)), *terms_of(query)])
        scores = np.zeros(len(self.spans))
        for word in list(words)[:MOST_WORDS]:
            if pieces := self.having(word):
                scores[pieces] += math.log((len(self.spans) + 1) / len(pieces)) ** 2
        return scores

    def matching(self, query: str) -> list[int]:
        """The numbers of the pieces that have any of the query's words, best first."""
        scores = self.scores(query)
        phrase = " ".join(fold(query).split())
        if phrase:
            scores[self.having(phrase)] += scores.max(initial=0) + 1
        return [piece for piece in np.argsort(-scores, kind="stable").tolist() if scores[piece]]

    def within(self, pieces: Iterable[int], tokens: int, each: int = 0) -> list[Span]:
        """The first of these pieces that fit in `tokens`, in the order of the text.

        Args:
            pieces: Their numbers, the most wanted first.
            tokens: The room for them.
            each: What a piece costs besides its text, unless a neighbour is taken as well.
        """
        taken: set[int] = set()
        for piece in dict.fromkeys(pieces):
            start, end = self.spans[piece]
            tokens -= count_tokens(self.text[start:end])
            if taken.isdisjoint((piece - 1, piece + 1)):
                tokens -= each
            if tokens < 0:
                break
            taken.add(piece)
        return joined([self.spans[piece] for piece in sorted(taken)])


def joined(spans: Sequence[Span]) -> list[Span]:
    """The spans, with those made one that touch."""
    result: list[Span] = []
    for start, end in spans:
        if result and result[-1][1] == start:
            start = result.pop()[0]
        result.append((start, end))
    return result


def _pieces(text: str, size: int) -> Iterator[Span]:
    start = 0
    for file in _INLINE_FILE.finditer(text):
        yield from _pieces_between(text, start, file.start(), size)
        start = file.end()
    yield from _pieces_between(text, start, len(text), size)


def _pieces_between(text: str, start: int, end: int, size: int) -> Iterator[Span]:
    """Each ends with a line if it can, or else with a sentence, or else with a word."""
    while end - start > size:
        cut = start + size
        for mark in ("\n", ". ", "。", ", ", " ", ","):
            found = text.rfind(mark, start + size // 3, start + size)
            if found >= 0:
                cut = found + len(mark)
                break
        yield start, cut
        start = cut
    if start < end:
        yield start, end
