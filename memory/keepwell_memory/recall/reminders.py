"""Recall inside a loop: the few places that share rare words with the step just taken.

It embeds nothing, since every step waits for it. Noise makes an agent worse, so it is strict.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from keepwell_memory.recall.clips import Clip
from keepwell_memory.records import CUT, Fact, Indexed
from keepwell_memory.text.places import PIECE, Places, identifiers
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import count_tokens, quote
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Mask, best

RARE = 0.02
"""A term is rare if at most this share of all pieces have it, or `FEW` of them."""
FEW = 4
PLAINLY = 3.0
"""The weight that a place must share with one piece of the step. A term weighs 1 at most."""
IDENTIFIER = 2.5
"""So many times as much does a term weigh if it is a whole identifier."""
REPEATED = 0.8
"""A piece of a text is only repeated by a step that has this share of its terms."""
MOST_ROWS = 4
HEAD_TOKENS = 60
"""For what a line says before its text."""


class Known(NamedTuple):
    """What the model has already."""

    text: str
    clips: Sequence[Clip]

    def has(self, item: Indexed, span: Span) -> bool:
        """Whether it has most of a piece of an item's text, from that item or from any other."""
        start, end = span
        for clip in self.clips:
            spans = clip.get("spans", [span])
            if clip["id"] == item.id and any(start < to and since < end for since, to in spans):
                return True
            if item.id in clip.get("facts", ()):
                return True
        lines = [line.strip() for line in item.text[start:end].splitlines()]
        lacking = [line for line in lines if line not in self.text]
        return 2 * sum(map(len, lacking)) <= sum(map(len, lines))


class _Place(NamedTuple):
    weight: float
    item: Indexed
    span: Span
    scope: str | None


def choose(store: UserStore, cue: str, known: Known, only: SearchFilter, budget: int) -> list[Clip]:
    """Clips of the best places that aren't `known`, as many as fit in the `budget`."""
    pieces = [_terms(cue[start:end]) for start, end in Places(cue).spans]
    places: list[_Place] = []
    for user, each in store.readable().items():
        with each.search() as view:
            scope = None if user == store.user else user
            places += _places(view, only.allowed(view), pieces, known, scope)

    clips: dict[str, Clip] = {}
    for _, item, (start, end), scope in sorted(places, key=lambda place: -place.weight):
        tokens = count_tokens(quote(item.text[start:end])) + HEAD_TOKENS
        if tokens <= budget:
            budget -= tokens
            clip = clips.setdefault(item.id, _clip(item, scope))
            clip["spans"] = sorted([*clip["spans"], [start, end]])
            clip["tokens"] += tokens
    return list(clips.values())


def _terms(text: str) -> dict[str, float]:
    """A text's terms, each with the factor for its weight."""
    terms = dict.fromkeys(terms_of(text), 1.0)
    for identifier in identifiers(text):
        for whole in terms_of(identifier)[-1:]:
            terms[whole] = IDENTIFIER
    return terms


def _rarities(view: SearchView, terms: set[str]) -> dict[str, float]:
    """Those of the terms that are rare, each with its weight: 1 if only two pieces have it."""
    pieces = float(np.ceil(view["length"] / PIECE).sum())
    most = max(FEW, RARE * pieces)
    rarities = {}
    for term in terms:
        if 0 < view.keywords.rows_with(term) <= most:
            count = view.keywords.occurrences(term)
            if count <= most:
                rarities[term] = math.log(2 * most / max(count, 2), most) ** 2
    return rarities


def _places(
    view: SearchView, allowed: Mask, cue: list[dict[str, float]], known: Known, scope: str | None
) -> Iterator[_Place]:
    """The places in one user's memory that plainly bear on a piece of the cue."""
    said = {term for piece in cue for term in piece}
    rarities = _rarities(view, said)
    weighed = [
        {term: factor * rarities[term] for term, factor in piece.items() if term in rarities}
        for piece in cue
    ]
    rows_with = {term: view.keywords.having(term) for term in rarities}
    scores = np.zeros(len(allowed))
    for piece in weighed:
        shared = np.zeros(len(allowed))
        for term, weight in piece.items():
            shared[rows_with[term]] += weight
        scores = np.maximum(scores, shared)
    rows = np.flatnonzero(allowed & (scores >= PLAINLY))

    unseen = 0
    for row in rows[best(scores[rows], 4 * MOST_ROWS)].tolist():
        item = view.items[row]
        if item.text not in known.text and (unseen := unseen + 1) <= MOST_ROWS:
            has = {term for term, having in rows_with.items() if row in having}
            for weight, span in _best_pieces(item.text, has, weighed, said):
                if not known.has(item, span):
                    yield _Place(weight, item, span, scope)


def _best_pieces(
    text: str, terms: set[str], cue: Sequence[Mapping[str, float]], said: set[str]
) -> Iterator[tuple[float, Span]]:
    """The pieces of a text that share enough of these terms with one piece of the cue.

    A piece that the step only repeats tells it nothing, so its weight goes to what follows.
    """
    places = Places(text)
    # A whole identifier's term may lack the signs that the text has between its parts.
    likely = {piece for term in terms for piece in places.having(term)} or range(len(places.spans))
    passed_on = 0.0
    for piece, (start, end) in enumerate(places.spans):
        if piece not in likely and passed_on < PLAINLY:
            passed_on = 0
            continue
        its = set(terms_of(text[start:end]))
        has = its & terms
        weight = max(sum(weights.get(term, 0) for term in has) for weights in cue)
        if len(its) > 10 and len(its & said) >= REPEATED * len(its):
            passed_on += weight
            continue
        if weight + passed_on >= PLAINLY:
            yield weight + passed_on, (start, end)
        passed_on = 0


def _clip(item: Indexed, scope: str | None) -> Clip:
    kind = "fact" if isinstance(item, Fact) else "message"
    clip = Clip(kind=kind, id=item.id, tokens=0, spans=[], cuts=item.text.count(CUT))  # type: ignore[typeddict-item]
    if scope:
        clip["scope"] = scope
    return clip
