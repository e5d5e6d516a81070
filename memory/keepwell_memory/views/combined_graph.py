"""The graphs that a user may read, their own and the shared ones, as one graph."""

import difflib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Any, Literal

import networkx as nx
import regex

from keepwell_memory.errors import NotFoundError
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.records import STATED, Dispute, Entity, Relation
from keepwell_memory.text import names
from keepwell_memory.text.strings import label
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.graph import OWNS, GraphView

Direction = Literal["in", "out", "both"]


@dataclass(frozen=True, slots=True)
class GraphChange:
    """An edge has begun to hold, or has ended."""

    change: Literal["added", "ended"]
    at: datetime
    edge: Relation


class CombinedGraph:
    """The `views` of some shared scopes and, last, that of the `user`."""

    def __init__(
        self, views: Sequence[GraphView], fence: Fence | None = None, user: str = ""
    ) -> None:
        self._user, self._own = user, views[-1]
        self._fence = fence if fence and fence.where else None
        # Nothing is copied. The first graph keeps its names, and the others' are mapped to them.
        self._views = [view for view in views if view.entities]
        self.edition = [self._fence, *(view.edition for view in self._views)]
        # For each graph: its view, the combined name of each entity that an earlier graph has
        # too, and for each of those combined names, the graph's own names.
        self._layers: list[tuple[GraphView, dict[str, str], dict[str, list[str]]]] = []
        for position, view in enumerate(self._views):
            shown: dict[str, str] = {}
            local = defaultdict(list)
            if earlier := self._views[:position]:
                for entity in view.entities.values():
                    root = view.root(entity.name)
                    if root not in shown and (met := _find(earlier, entity.name)):
                        shown[root] = met.name
                        local[met.name].append(root)
            self._layers.append((view, shown, local))

    def find(self, words: Sequence[str]) -> Entity | None:
        for view, shown, _ in self._layers:
            entity = view.find(words)
            if entity and self._shows(view, entity):
                return _find(self._views, shown[entity.name]) if entity.name in shown else entity
        return None

    def _shows(self, view: GraphView, entity: Entity) -> bool:
        """Whether an entity is visible. It isn't if only another project's edges name it."""
        if not self._fence:
            return True
        edges = view.edges_of(view.root(entity.name))
        return not edges or any(map(self._fence.admits, edges))

    def _holds(self, relation: Relation, at: datetime) -> bool:
        return relation.holds(at) and (not self._fence or self._fence.admits(relation))

    def name_of(self, id: str) -> str | None:
        return next((view.names[id] for view in self._views if id in view.names), None)

    def resolve(self, name: str) -> Entity:
        """The entity of this name. Raises `NotFoundError`, which lists the nearest names."""
        words = names.words(name)
        if entity := self.find(words):
            return entity
        known = {
            key: each.name
            for view in self._views
            for key, each in view.entities.items()
            if self._shows(view, each)
        }
        key = names.join(words)
        longer = [k for k in known if key in k and {*words} <= {*names.words(known[k])}]
        near = dict.fromkeys(longer + difflib.get_close_matches(key, known, n=5, cutoff=0.5))
        hint = ", ".join(label(known[each]) for each in list(near)[:5])
        message = f"No entity is named {label(name)}."
        if hint:
            message += f" Nearest: {hint}."
        raise NotFoundError(message)

    def profile(self, entity: Entity) -> Entity:
        """The entity with its aliases, and the type and properties it has under any of them."""
        type = entity.type
        properties = entity.properties
        aliases = []
        for view, shown, local in self._layers:
            for root in _local_names(entity.name, shown, local):
                for name in (root, *view.aliases.get(root, ())):
                    if part := view.entities.get(names.key(name)):
                        type = type or view.kind(part)
                        properties = {**part.properties, **properties}
                        if part.slot != entity.slot:
                            aliases.append(part.name)
        return replace(entity, type=type, properties=properties, aliases=(*dict.fromkeys(aliases),))

    def named_in(self, text: str, *, first_names: bool = False) -> list[Entity]:
        """The entities that a text names. Of names that overlap, the longest counts."""
        words = names.tokens(text)
        start = 0
        found: list[Entity] = []
        longest = names.LONGEST * (1 if text.isascii() else 2)
        while self._views and start < len(words):
            for end in range(min(start + longest, len(words)), start, -1):
                if entity := self.find([*chain(*words[start:end])]):
                    found.append(entity)
                    break
            else:
                if first_names:
                    found += self._by_first_name(names.join(words[start]), text)
            start = end
        return list({entity.id: entity for entity in found}.values())

    def _by_first_name(self, word: str, text: str) -> list[Entity]:
        """The entities with this first name: every Sam for "Sam", but not New York for "new"."""
        called = (name for view in self._views for name in view.first_names.get(word, ()))
        full = [entity for name in called if (entity := self.find(names.words(name)))]
        capital = full and regex.search(rf"\b{regex.escape(word.title())}\b(?! \p{{Lu}})", text)
        return [entity for entity in full if capital or entity.type == "person"]

    def edges(
        self, name: str, at: datetime, direction: Direction, skip: Container[str] = ()
    ) -> list[tuple[str, Relation]]:
        """The relations of an entity that hold, each with the entity at its other end."""
        if direction == "both":
            return self.edges(name, at, "in", skip) + self.edges(name, at, "out", skip)
        found = []
        for view, shown, local in self._layers:
            # The dicts under NetworkX's `pred` and `succ`, which are several times slower.
            graph: Any = view.graph
            side = graph._pred if direction == "in" else graph._succ
            own_names = _local_names(name, shown, local) if shown else (name,)
            for own in own_names:
                for neighbour, parallel in side.get(own, {}).items():
                    other = shown.get(neighbour, neighbour)
                    if other in skip:
                        continue
                    for data in parallel.values():
                        relation = data["relation"]
                        if self._holds(relation, at):
                            found.append((other, self._as_read(relation, shown, at)))
        return found

    def publishers(self) -> set[str]:
        return {shown.get(name, name) for v, shown, _ in self._layers for name in v.publishers}

    def owners(self, at: datetime) -> dict[str, tuple[str, ...]]:
        """By the name of each entity that has any, its owners: from edges, and its properties."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for view, shown, _ in self._layers:
            for edge in (_renamed(e, shown) for e in view.owning.values() if self._holds(e, at)):
                if names.verb(edge.relation) == OWNS:
                    found[edge.object][edge.subject] = None
                else:
                    found[edge.subject][edge.object] = None
            for name, owner in view.named_owners.items():
                root = view.root(name)
                found[shown.get(root, root)][owner] = None
        return {name: tuple(its) for name, its in found.items()}

    def relations(self, at: datetime) -> Iterator[Relation]:
        for view, shown, _ in self._layers:
            held = (relation for relation in view.stored.values() if self._holds(relation, at))
            yield from (self._as_read(view.shown(relation), shown, at) for relation in held)

    def changes(self, now: datetime) -> list[GraphChange]:
        """Each time that an edge began or ceased to hold in any of the graphs, oldest first."""
        periods = defaultdict(list)
        for view, shown, _ in self._layers:
            for stored in view.stored.values():
                is_admitted = not self._fence or self._fence.admits(stored)
                if is_admitted and not stored.aside and stored.since != stored.until:
                    edge = self._as_read(view.shown(stored), shown, now)
                    periods[_matter(edge)].append(edge)
        found = [change for edges in periods.values() for change in _changes(edges)]
        return sorted(found, key=lambda each: (each.at, each.change == "added", _matter(each.edge)))

    def _as_read(self, relation: Relation, shown: dict[str, str], at: datetime) -> Relation:
        """A relation under its names in the combined graph, with any dispute of it by then."""
        relation = _renamed(relation, shown)
        dispute = self._disputes.get(_matter(relation)) if self._disputes else None
        if dispute and relation.holds(at) and max((relation.since, *relation.stated)) < dispute.at:
            return replace(relation, disputed=dispute) if dispute.at <= at else relation
        return relation

    @cached_property
    def _disputes(self) -> dict[tuple[str, str, str], Dispute]:
        """For each edge, the user's word that it is over, unless they have stated it since."""
        shown = next((shown for view, shown, _ in self._layers if view is self._own), {})
        disputes = {}
        for edge in self._own.denied.values():
            said = [e for e in edge.endings if STATED in e.origins and not (e.aside or e.withdrawn)]
            if not said or (self._fence and not self._fence.admits(edge)):
                continue
            last = max(said, key=lambda ending: ending.at)
            stated = (time for twin in self._own.twins(edge) for time in twin.stated)
            if all(time <= last.at for time in stated):
                dispute = Dispute(self._user, last.at, next(iter(last.sources), ""))
                disputes[_matter(_renamed(edge, shown))] = dispute
        return disputes

    def copy(self, at: datetime) -> "nx.MultiDiGraph[str]":
        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        for view, shown, _ in self._layers:
            for entity in view.entities.values():
                if not entity.same_as and entity.name not in shown and self._shows(view, entity):
                    whole = self.profile(entity)
                    graph.add_node(
                        whole.name,
                        type=whole.type,
                        aliases=whole.aliases,
                        properties=dict(whole.properties),
                    )
        for edge in distinct(self.relations(at)):
            about = {"since": edge.since, "sources": edge.sources, "confidence": edge.confidence}
            graph.add_edge(edge.subject, edge.object, edge.id, relation=edge.relation, **about)
        return graph


def distinct(relations: Iterable[Relation]) -> list[Relation]:
    """The relations without repeats: merged entities, or two scopes, may have the same edge."""
    first: dict[tuple[str, str, str], Relation] = {}
    for relation in relations:
        first.setdefault((relation.subject, relation.relation, relation.object), relation)
    return list(first.values())


def _matter(relation: Relation) -> tuple[str, str, str]:
    return relation.subject, names.verb(relation.relation), relation.object


def _changes(edges: Sequence[Relation]) -> Iterator[GraphChange]:
    """When the first of some twin edges began and the last ended, each time that none held."""
    events = [GraphChange("added", edge.since, edge) for edge in edges]
    events += [GraphChange("ended", edge.until, edge) for edge in edges if edge.until]
    holding = 0
    for event in sorted(events, key=lambda each: (each.at, each.change)):
        held_before = holding
        holding += 1 if event.change == "added" else -1
        if not (held_before and holding):
            yield event


def _find(views: Sequence[GraphView], name: str) -> Entity | None:
    return next(filter(None, (view.find(names.words(name)) for view in views)), None)


def _local_names(name: str, shown: dict[str, str], local: dict[str, list[str]]) -> list[str]:
    """One graph's own names for the entity that the combined graph calls `name`."""
    return local.get(name, []) + ([] if name in shown else [name])


def _renamed(relation: Relation, shown: dict[str, str]) -> Relation:
    """The relation with its ends under their names in the combined graph."""
    if not shown:
        return relation
    subject = shown.get(relation.subject, relation.subject)
    object = shown.get(relation.object, relation.object)
    return replace(relation, subject=subject, object=object)
