"""Keeping a search to some tags, or to the surroundings of some entities."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import reduce

import numpy as np

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.records import Entity, Fact, Message
from keepwell_memory.text import names
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views import traversal
from keepwell_memory.views.combined_graph import CombinedGraph
from keepwell_memory.views.search import Mentions, SearchView
from keepwell_memory.views.vectors import Mask, Rows

HOPS = 2


def tagged(view: SearchView, tags: Collection[str]) -> Mask:
    """The facts that have any of the tags."""
    mask = np.zeros(len(view.items), bool)
    mask[[view.rows[f.id] for f in view.facts.values() if set(f.tags).intersection(tags)]] = True
    return mask


def nearness(
    view: SearchView, graph: CombinedGraph, entities: Sequence[str], at: datetime
) -> Vectors:
    """For each row, from 1 if it mentions every one of the entities to 0 if it is far from all."""
    total = np.zeros(len(view.items), np.float32)
    for name in entities:
        start = graph.resolve(name).name
        hops = {s.name: len(s.path) for s in traversal.walk(graph, start, at, "both", None, HOPS)}
        near = np.zeros_like(total)
        for other, distance in reversed({start: 0, **hops}.items()):
            near[mentions(view, graph, graph.resolve(other))] = 0.25**distance
        total += near / len(entities)
    return total


def naming(
    view: SearchView, graph: CombinedGraph, entity: Entity, as_of: datetime | None
) -> list[Message | Fact]:
    """The live items that name an entity, newest first."""
    rows = mentions(view, graph, entity)
    rows = rows[view.live(as_of)[rows]]
    return [view.items[row] for row in rows[np.lexsort((-rows, -view["since"][rows]))]]


def mentions(view: SearchView, graph: CombinedGraph, entity: Entity) -> Rows:
    """The rows that name an entity, also those from before it was known.

    The keyword index proposes rows. Each is read once, until a new entity could change the reading.
    """
    if view.mentions.edition != graph.edition:
        view.mentions = Mentions(graph.edition)
    cache = view.mentions
    upto, found = cache.rows.get(entity.id, (0, np.zeros(0, np.intp)))
    if upto < len(view.items):
        spellings = {
            tuple(terms_of(spelling))
            for name in (entity.name, *graph.profile(entity).aliases)
            for spelling in (name, " ".join(names.words(name)), names.key(name))
        }
        proposed = np.unique(np.concatenate([_having_all(view, each, upto) for each in spellings]))
        for row in proposed.tolist():
            if row not in cache.named:
                cache.named[row] = [each.id for each in graph.named_in(view.items[row].text)]
        found = np.append(found, proposed[[entity.id in cache.named[row] for row in proposed]])
        cache.rows[entity.id] = len(view.items), found
    return found


def _having_all(view: SearchView, wanted: Sequence[str], start: int) -> Rows:
    rows = [view.keywords.having(term) for term in wanted] or [np.arange(len(view.items))]
    return reduce(
        lambda a, b: a[np.isin(a, b)], rows, (fewest := min(rows, key=len))[fewest >= start]
    )
