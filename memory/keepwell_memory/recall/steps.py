"""A step of a task as a query: which sentences in memory share its rare words.

Nothing is embedded, since every step waits for this.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from keepwell_memory.text import sentences
from keepwell_memory.text.places import PIECE, Places, identifiers
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Mask

PLAINLY = 0.8
"""The score from which a sentence bears on a step. One rare name in both is about enough."""
RARE = 0.2
"""A term that weighs less counts for nothing. It weighs 1 if memory has it only once."""
NAME = 3.0
"""So many times as much does a name weigh, or a whole identifier."""
DAMPING = 4.0
"""Keeps a sentence with one rare word from matching on that alone."""
MOST_PIECES = 10
"""In each text, the sentences of so many pieces are scored."""
SHORT_LINE = 70
SHOWN = 220
"""In characters. What is said of a thing often runs on past the sentence that names it."""

_LONG_WORD = re.compile(r"\b\w{4,}")

Feature = str | tuple[str, str]
"""A term, or two that stand side by side."""


class Cue:
    """A step in sentences, each with its rare terms weighed against one user's memory."""

    def __init__(self, step: str, view: SearchView, allowed: Mask) -> None:
        self._view, self._allowed = view, allowed
        places = Places(step)
        texts = [step[start:end] for start, end in _sentences(places, range(len(places.spans)))]
        terms = [terms_of(text) for text in texts]
        self._step = _without_spaces(step)
        self._rarities = _rarities({term for its in terms for term in its}, view, allowed)
        self._identifiers = len(_whole(identifiers(step)) & self._rarities.keys())
        self._weights: dict[Feature, dict[int, float]] = defaultdict(dict)
        """For each feature, its weight in each sentence that has it."""
        for number, (text, its) in enumerate(zip(texts, terms, strict=True)):
            for feature, weight in self._weighed(text, its).items():
                self._weights[feature][number] = weight

    def _weighed(self, text: str, terms: list[str]) -> dict[Feature, float]:
        """The weights of a sentence's features. The more it has, the less a match of one says."""
        rare = self._rarities
        weights: dict[Feature, float] = {term: rare[term] for term in terms if term in rare}
        if not weights:
            return {}
        from_code = identifiers(text)
        capitalised = [word for word in _LONG_WORD.findall(text) if word.istitle()]
        for term in _whole([*from_code, *capitalised]) & rare.keys():
            weights[term] = NAME * rare[term]
        crowding = DAMPING + sum(weights.values())
        if from_code:  # Any page of code shares some identifiers with any other.
            crowding *= max(1, self._identifiers)
        for first, second in pairwise(terms):
            if first in rare or second in rare:
                weights[first, second] = max(rare.get(first, 0), rare.get(second, 0))
        return {feature: weight / math.sqrt(crowding) for feature, weight in weights.items()}

    def likely_rows(self) -> list[int]:
        """The rows that have enough of the rare terms of one sentence, the likeliest first."""
        shared: dict[tuple[int, int], float] = defaultdict(float)
        for term in self._rarities:
            rows = self._view.keywords.having(term)
            for row in rows[self._allowed[rows]].tolist():
                for sentence, weight in self._weights[term].items():
                    shared[row, sentence] += weight
        # The index has no pairs, and a term's two can add twice its weight.
        enough = [each for each, score in shared.items() if 3 * score >= PLAINLY]
        ranked = sorted(enough, key=shared.__getitem__, reverse=True)
        return list(dict.fromkeys(row for row, _ in ranked))

    def places_in(
        self, text: str, is_known: Callable[[Span], bool]
    ) -> Iterator[tuple[float, Span]]:
        """The places in a text that plainly bear on the step and aren't known, with their scores.

        A sentence that the step only repeats tells it nothing, so its score goes to what follows.
        """
        places = Places(text)
        spans = _sentences(places, self._likely_pieces(places))
        passed_on = 0.0
        for position, (start, end) in enumerate(spans):
            score = passed_on + self._score(terms_of(text[start:end]))
            if _without_spaces(text[start:end]) in self._step:
                passed_on = score
                continue
            if score >= PLAINLY and not is_known((start, end)):
                last = start + (PIECE if passed_on else SHOWN)
                ends = [later for _, later in spans[position:] if later <= last]
                yield score, (start, max(ends, default=end))
            passed_on = 0

    def _likely_pieces(self, places: Places) -> list[int]:
        """The pieces that have most of the step's rare terms, and the one after each."""
        if len(places.spans) <= MOST_PIECES:
            return list(range(len(places.spans)))
        weights = np.zeros(len(places.spans))
        for term in self._rarities:
            weights[places.having(term)] += max(self._weights[term].values(), default=0)
        best = np.argsort(-weights, kind="stable")[:MOST_PIECES].tolist()
        with_next = {*best, *(piece + 1 for piece in best)}
        return sorted(with_next - {len(places.spans)})

    def _score(self, terms: Sequence[str]) -> float:
        """How much a sentence shares with the sentence of the step that is most like it."""
        shared = Counter[int]()
        for feature in self._weights.keys() & {*terms, *pairwise(terms)}:
            shared.update(self._weights[feature])
        return max(shared.values(), default=0)


def _sentences(places: Places, pieces: Iterable[int]) -> list[Span]:
    """The sentences in some pieces of a text. A short line of code takes in the next."""
    spans: list[Span] = []
    for piece in pieces:
        for start, end in sentences.split(places.text, *places.spans[piece]):
            is_near = spans and end - spans[-1][0] < PIECE
            if is_near and _is_a_short_line(places.text[slice(*spans[-1])]):
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _is_a_short_line(text: str) -> bool:
    return len(text) < SHORT_LINE and not text.endswith((".", "!", "?", "。"))


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _whole(names: Iterable[str]) -> set[str]:
    """For each name, the term that stands for all of it."""
    return {term for name in names for term in terms_of(name)[-1:]}


def _rarities(terms: set[str], view: SearchView, allowed: Mask) -> dict[str, float]:
    """The weights of the terms that are rare in the allowed rows. Counts and times are left out."""
    pieces = max(50.0, float(np.ceil(view["length"][allowed] / PIECE).sum()))
    rarities = {}
    for term in terms:
        is_a_number = term[0].isdigit() and not (term.isalnum() and len(term) > 5)
        if not is_a_number and (count := view.keywords.occurrences(term, allowed)):
            weight = max(0.0, 1 - math.log(count, pieces)) ** 3
            if weight >= RARE:
                rarities[term] = weight
    return rarities
