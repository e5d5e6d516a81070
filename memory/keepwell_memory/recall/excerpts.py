"""Which sentences of a long text answer a query."""

import numpy as np

from keepwell_memory.embeddings.embedder import passages
from keepwell_memory.recall.match import Match
from keepwell_memory.text import sentences
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.text.terms import fold

LOOKED_AT = 3
"""The sentences of this many passages are scored."""


def choose(match: Match, row: int, tokens: int) -> list[Span]:
    """The best that fit, in order. Only a sentence that is too long by itself is cut."""
    text = match.view.items[row].text
    spans, meaning = _candidates(match, row)
    scores = _word_scores(match, [text[start:end] for start, end in spans])
    # The answer often follows the sentence that names the topic.
    scores = scores + 0.4 * np.roll(scores, 1) + 0.15 * np.roll(scores, -1) + meaning
    if match.view["own"][row]:  # People tell in statements, and ask in questions.
        scores += [0.15 * (text[end - 1] not in "?？") for _, end in spans]
    chosen: list[Span] = []
    for start, end in (spans[n] for n in np.argsort(-scores, kind="stable").tolist()):
        if (cost := count_tokens(text[start:end]) + 2) <= tokens:
            chosen.append((start, end))
            tokens -= cost
        elif not chosen:
            return [_around_the_rarest_word(match, text, (start, end), tokens)]
    return _joined(sorted(chosen), text)


def _candidates(match: Match, row: int) -> tuple[list[Span], list[float]]:
    """The sentences in and beside the best passages, each with how near its passage is."""
    text, vectors = match.view.items[row].text, match.view.vectors
    parts, stored = passages(text), vectors.passages(np.array([row]))[0]
    if len(stored) > len(parts):  # Some were halved to fit the embedder.
        parts = list(match.view.embedder.passages(text))
    meaning = np.zeros(len(parts))
    embedded = vectors[stored[: len(parts)]] @ match.direction
    meaning[: len(embedded)] = embedded - embedded.mean()
    scores = _word_scores(match, parts) + meaning
    ends = np.cumsum([len(part) for part in parts])
    best = np.argsort(-scores, kind="stable")[:LOOKED_AT].tolist()
    found: dict[Span, float] = {}
    for start, end in sentences.split(text, 0, int(ends[min(max(best) + 1, len(parts) - 1)])):
        first, last = np.searchsorted(ends, [start + 1, end]).tolist()
        if near := [meaning[n] for n in best if first - 1 <= n <= last]:
            found[start, end] = meaning[first] if first in best else min(near[0], meaning[first])
    return list(found), list(found.values())


def _word_scores(match: Match, texts: list[str]) -> np.ndarray:
    """A word of the query that all of the texts have tells none apart."""
    roots = [term.removesuffix("i") or term for term in match.terms]  # "citi", of "city".
    rows = [[root in text for root in roots] for text in map(fold, texts)]
    has = np.array(rows, np.float32).reshape(len(texts), len(roots))
    return np.asarray((has / np.sqrt(has.sum(axis=0).clip(1))) @ match.shares)


def _around_the_rarest_word(match: Match, text: str, span: Span, tokens: int) -> Span:
    sentence = fold(text[span[0] : span[1]])
    rarest = next((at for term in match.terms if (at := sentence.find(term[:-1] or term)) >= 0), 0)
    length = (span[1] - span[0]) * tokens // count_tokens(text[span[0] : span[1]])
    start = max(span[0], min(span[0] + rarest - length // 3, span[1] - length))
    return start, start + length


def _joined(spans: list[Span], text: str) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and not text[joined[-1][1] : start].strip():
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
