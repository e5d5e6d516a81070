"""The floor: which hits bear on a query at all. A score only says which hit is better.

benchmarks/quality.py measures both sides of these thresholds, with the default embedder.
"""

import numpy as np

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.recall.match import Match
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Mask, Rows

ANY = 0.55
"""A query gets nothing unless one hit has this much evidence,"""
REPLY = 0.35
"""or so much more if it is a reply, since replies touch on every topic,"""
PERSONAL = 0.3
"""or this much if it is about the user or a speaker."""
EACH = 0.25
"""Then each hit needs this much, or to be next to one that has enough by itself."""
ANYWAY, OWN_WORDS = 8, 0.12
"""A question about the user gets so many hits in any case, and their own words on this much."""
PREFERENCE = 0.25
"""Enough for a preference when advice is asked for: the two have little in common,"""
RESTRICTION, RESTRICTIONS = 0.08, 3
"""and when a suggestion is asked for, leaving one out may do harm: the best few always come."""


def evidence(match: Match, rows: Rows) -> Vectors:
    """The plain cosine, plus the share of the query's words. A small number is no evidence."""
    query = match.query
    centred = match.meaning(rows)
    cosine = match.view.vectors[match.passage[rows]] @ query.encoding.vector * query.understood
    # Some embedders put all texts close together; less what they share, they are far apart.
    cosine = np.minimum(cosine, centred + 0.25)
    telling = np.array([not (term.isdigit() and len(term) < 3) for term in match.terms], bool)
    has = np.minimum(match.matches[:, rows], 1) * telling[:, None]
    complete = (has > 0.5).all(axis=0) & telling.any()
    complete |= ((has > 0.5).sum(axis=0) >= 3) & (match.shares @ has >= 0.6)
    return np.asarray(cosine + match.shares @ has * (1.5 - query.understood) + 0.25 * complete)


def relevant(match: Match, rows: Rows) -> Mask:
    view, query = match.view, match.query
    own = evidence(match, rows)
    if query.is_open:  # It gets the latest, and here only what plainly matches as well.
        return np.asarray(own >= ANY)
    personal = query.personal or match.speaker.any()
    strong = own >= (PERSONAL if personal else ANY + REPLY * view["assistant"][rows])
    if personal or query.looks_back:
        strong |= match.dated["said then"][rows] | match.dated["speaks of then"][rows]
        strong |= match.dated["said in that month"][rows] & query.looks_back
    beside = np.isin(view.around(rows), np.setdiff1d(rows[strong], NONE)).any(axis=0)
    enough = RESTRICTION if query.wants_suggestion else PREFERENCE
    preferred = match.prefers[rows] & query.wants_advice & (own >= enough)
    if query.wants_suggestion:
        preferred[np.flatnonzero(match.prefers[rows])[:RESTRICTIONS]] = True
    kept = strong | preferred | strong.any() & ((own >= EACH) | beside)
    if personal and query.is_question:
        # What a count or an order needs may have little in common with the question.
        kept |= (np.arange(len(rows)) < ANYWAY) | (view["own"][rows] & (own >= OWN_WORDS))
    is_off = match.dated["another day"][rows] & (match.words[rows] == 0)
    return np.asarray(kept & ~is_off)
