"""Keeping a search to a part of memory."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import numpy as np

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.records import Entity, Fact, Indexed, KeyedValue, Namespace
from keepwell_memory.text import dates, names
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views import traversal
from keepwell_memory.views.combined_graph import CombinedGraph
from keepwell_memory.views.fields import Condition
from keepwell_memory.views.search import Mentions, SearchView
from keepwell_memory.views.traits import ROLES
from keepwell_memory.views.vectors import Mask, Rows

HOPS = 2


@dataclass(frozen=True)
class SearchFilter:
    """What a search may find. `recall` says what each of these means."""

    as_of: datetime | None = None
    entities: Sequence[str] = ()
    tags: Sequence[str] = ()
    where: Sequence[Condition] = ()
    since: datetime | None = None
    until: datetime | None = None
    threads: Sequence[str] = ()
    namespaces: Sequence[Namespace] = ()
    roles: Sequence[str] = ()
    exclude: Collection[str] = ()

    def allowed(self, view: SearchView) -> Mask:
        """The rows that pass every filter but `entities`, which needs the graph."""
        mask = view.live(self.as_of)
        mask[[view.rows[id] for id in self.exclude if id in view.rows]] = False
        if self.where:
            mask &= view.passing(self.where)
        if self.tags:
            mask &= _tagged(view, self.tags)
        if self.since or self.until:
            mask &= self._in_time(view)
        if self.threads:
            mask &= _only(view, (row for name in self.threads for row in view.thread_rows(name)))
        if self.namespaces:
            slots = map(KeyedValue.slot_of, self.namespaces)
            mask &= _only(view, (row for slot in slots for row in view.slot_rows(KeyedValue, slot)))
        if self.roles:
            mask &= np.isin(view["role"], [ROLES.index(role) for role in self.roles])
        return mask

    def _in_time(self, view: SearchView) -> Mask:
        """What was said then, and the events that fall then."""
        start = self.since or datetime(1900, 1, 1, tzinfo=UTC)
        end = self.until or datetime(2200, 1, 1, tzinfo=UTC)
        days = [(start.toordinal(), (end - timedelta(microseconds=1)).toordinal())]
        said = (start.timestamp() <= view["since"]) & (view["since"] < end.timestamp())
        return np.asarray((said & ~view["event"]) | events(view, days))


def events(view: SearchView, days: Sequence[dates.Days]) -> Mask:
    """The facts that happen, or are due, on some days."""
    found = _only(view, ())
    for first, last in days:
        found |= view["event"] & (view["happened"] <= last) & (first <= view["last_day"])
    for row in np.flatnonzero(view["repeats"]):
        if isinstance(fact := view.items[row], Fact):
            spans = ((date.fromordinal(first), date.fromordinal(last)) for first, last in days)
            found[row] = any(_days_touching(fact, *span) for span in spans)
    for first, last in days:
        found |= (first <= view["deadline"]) & (view["deadline"] <= last)
    return found


def next_day(fact: Fact, today: date, ahead: int) -> date | None:
    """The day of an event that is to come or going on, or of a deadline that isn't past.

    What repeats counts so many days `ahead`.
    """
    if fact.rule:
        return next(iter(_days_touching(fact, today, today + timedelta(ahead))), None)
    if fact.on and today <= (fact.through or fact.on):
        # What was paid or done today is no longer to come, though dinner tonight is.
        is_logged = fact.amount is not None and fact.confirmed.date() >= (fact.through or fact.on)
        return None if is_logged else fact.on
    return fact.deadline if fact.deadline and today <= fact.deadline else None


def _days_touching(fact: Fact, first: date, last: date) -> list[date]:
    """The days on which a fact that repeats begins, if it then lasts into some days."""
    length = (fact.through or fact.day) - fact.day
    return fact.days(max(first, date.min + length) - length, last)


def _tagged(view: SearchView, tags: Collection[str]) -> Mask:
    def has_one(item: Indexed) -> bool:
        its = item.tags if isinstance(item, Fact) else item.metadata.get("tags", ())
        return isinstance(its, list | tuple) and any(tag in its for tag in tags)

    return _only(view, (row for row, item in enumerate(view.items) if has_one(item)))


def _only(view: SearchView, rows: Iterable[int]) -> Mask:
    mask = np.zeros(len(view.items), bool)
    mask[list(rows)] = True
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
) -> list[Indexed]:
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
    found = min(rows, key=len)
    found = found[found >= start]
    for each in rows:
        found = found[np.isin(found, each)]
    return found
