"""Which sentences of a long text answer a query."""

import numpy as np

from keepwell_memory.embeddings.embedder import passages
from keepwell_memory.recall.match import Match
from keepwell_memory.text import sentences
from keepwell_memory.text.places import Places
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.text.terms import fold
from keepwell_memory.views.query import Query

LOOKED_AT = 3
"""The sentences of this many passages are scored."""


def choose(match: Match, row: int, tokens: int) -> list[Span]:
    """The best sentences of a row that fit in so many `tokens`, in the order of its text.

    Only a sentence that is too long by itself is cut.
    """
    text = match.view.items[row].text
    if match.view["tool"][row] and (spans := _by_identifiers(text, match.query, tokens)):
        return spans
    chosen: list[Span] = []
    for start, end in _ranked_sentences(match, row):
        cost = count_tokens(text[start:end]) + 2
        if cost <= tokens:
            chosen.append((start, end))
            tokens -= cost
        elif not chosen:
            return [_around_the_rarest_word(match, text, (start, end), tokens)]
    return _joined(sorted(chosen), text)


def _by_identifiers(text: str, query: Query, tokens: int) -> list[Span]:
    """The places in a tool's result that have the query's identifiers. Code has no sentences."""
    if not any(name in text.lower() for name in query.identifiers):
        return []
    places = Places(text, size=tokens)
    return places.within(places.matching(query.text), tokens, each=2)


def _ranked_sentences(match: Match, row: int) -> list[Span]:
    """The sentences of a row that may answer the query, best first."""
    text = match.view.items[row].text
    meanings = _candidates(match, row)
    spans = list(meanings)
    words = _word_scores(match, [text[start:end] for start, end in spans])
    # The answer often follows the sentence that names the topic.
    scores = words + 0.4 * np.roll(words, 1) + 0.15 * np.roll(words, -1) + list(meanings.values())
    if match.view["own"][row]:  # People tell in statements, and ask in questions.
        scores += [0.0 if text[end - 1] in "?？" else 0.15 for _, end in spans]
    return [spans[n] for n in np.argsort(-scores, kind="stable").tolist()]


def _candidates(match: Match, row: int) -> dict[Span, float]:
    """The sentences in and beside the best passages, each with how near its passage is."""
    text = match.view.items[row].text
    parts, meaning = _passages(match, row)
    scores = _word_scores(match, parts) + meaning
    best = np.argsort(-scores, kind="stable")[:LOOKED_AT].tolist()
    ends = np.cumsum([len(part) for part in parts])
    last_needed = min(max(best) + 1, len(parts) - 1)
    found: dict[Span, float] = {}
    for start, end in sentences.split(text, 0, int(ends[last_needed])):
        first, last = np.searchsorted(ends, [start + 1, end]).tolist()  # The passages it spans.
        best_nearby = [n for n in best if first - 1 <= n <= last]
        if first in best:
            found[start, end] = meaning[first]
        elif best_nearby:
            found[start, end] = min(meaning[best_nearby[0]], meaning[first])
    return found


def _passages(match: Match, row: int) -> tuple[list[str], np.ndarray]:
    """A row's passages, and how much nearer to the query each is than their average."""
    text = match.view.items[row].text
    parts = passages(text)
    stored, _ = match.view.vectors.passages(np.array([row]))
    if len(stored) > len(parts):  # Some were halved to fit the embedder.
        parts = list(match.view.embedder.passages(text))
    cosines = match.view.vectors[stored[: len(parts)]] @ match.direction
    meaning = np.zeros(len(parts))
    meaning[: len(cosines)] = cosines - cosines.mean()
    return parts, meaning


def _word_scores(match: Match, texts: list[str]) -> np.ndarray:
    """How well each text has the query's words. A word that many of them have counts for less."""
    roots = [term.removesuffix("i") or term for term in match.terms]  # "citi", of "city".
    rows = [[root in text for root in roots] for text in map(fold, texts)]
    has = np.array(rows, np.float32).reshape(len(texts), len(roots))
    texts_with_it = has.sum(axis=0).clip(1)
    return np.asarray((has / np.sqrt(texts_with_it)) @ match.shares)


def _around_the_rarest_word(match: Match, text: str, span: Span, tokens: int) -> Span:
    """The part of a long sentence that fits, with the query's rarest word a third of the way in."""
    start, end = span
    sentence = text[start:end]
    length = len(sentence) * tokens // count_tokens(sentence)
    rarest = start + _position_of_the_rarest_word(match, fold(sentence))
    cut = max(start, min(rarest - length // 3, end - length))
    return cut, cut + length


def _position_of_the_rarest_word(match: Match, sentence: str) -> int:
    """Where the rarest of the query's words stands that the sentence has, or else 0."""
    for term in match.terms:
        position = sentence.find(term[:-1] or term)
        if position >= 0:
            return position
    return 0


def _joined(spans: list[Span], text: str) -> list[Span]:
    """The `spans`, with those made one that have only white space between them."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and not text[joined[-1][1] : start].strip():
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
