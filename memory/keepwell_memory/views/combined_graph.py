"""The graphs that a user may read, their own and the shared ones, as one graph."""

import difflib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import Any, Literal

import networkx as nx
import regex

from keepwell_memory.errors import NotFoundError
from keepwell_memory.records import Entity, Relation
from keepwell_memory.text import names
from keepwell_memory.text.strings import label
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.graph import GraphView

Direction = Literal["in", "out", "both"]


class CombinedGraph:
    def __init__(self, views: Sequence[GraphView], fence: Fence | None = None) -> None:
        self._fence = fence if fence and fence.where else None
        # Nothing is copied. The first graph keeps its names, and the others' are mapped to them.
        self._views = [view for view in views if view.entities]
        self.edition = [self._fence, *(view.edition for view in self._views)]
        self._layers: list[tuple[GraphView, dict[str, str], dict[str, list[str]]]] = []
        for position, view in enumerate(self._views):
            shown: dict[str, str] = {}
            local = defaultdict(list)
            for entity in view.entities.values() if position else ():
                root = view.root(entity.name)
                if root not in shown and (met := _find(self._views[:position], entity.name)):
                    shown[root] = met.name
                    local[met.name].append(root)
            self._layers.append((view, shown, local))

    def find(self, words: Sequence[str]) -> Entity | None:
        for view, shown, _ in self._layers:
            if (entity := view.find(words)) and self._shows(view, entity):
                return _find(self._views, shown[entity.name]) if entity.name in shown else entity
        return None

    def _shows(self, view: GraphView, entity: Entity) -> bool:
        """Not if only another project's edges name it."""
        edges = view.edges_of(view.root(entity.name)) if self._fence else []
        return not (self._fence and edges) or any(map(self._fence.admits, edges))

    def _holds(self, relation: Relation, at: datetime) -> bool:
        return relation.holds(at) and (not self._fence or self._fence.admits(relation))

    def name_of(self, id: str) -> str | None:
        return next((view.names[id] for view in self._views if id in view.names), None)

    def resolve(self, name: str) -> Entity:
        if entity := self.find(words := names.words(name)):
            return entity
        known = {k: e.name for v in self._views for k, e in v.entities.items() if self._shows(v, e)}
        key = names.join(words)
        longer = [k for k in known if key in k and {*words} <= {*names.words(known[k])}]
        near = dict.fromkeys(longer + difflib.get_close_matches(key, known, n=5, cutoff=0.5))
        hint = ", ".join(label(known[each]) for each in list(near)[:5])
        raise NotFoundError(f"No entity is named {label(name)}." + (hint and f" Nearest: {hint}."))

    def profile(self, entity: Entity) -> Entity:
        """With its aliases, and the type and properties that it has under any of them."""
        type, properties, aliases = entity.type, entity.properties, []
        for view, shown, local in self._layers:
            for root in _local_names(entity.name, shown, local):
                for name in (root, *view.aliases.get(root, ())):
                    if part := view.entities.get(names.key(name)):
                        type = type or view.kind(part)
                        properties = {**part.properties, **properties}
                        aliases += [part.name] if part.slot != entity.slot else []
        return replace(entity, type=type, properties=properties, aliases=(*dict.fromkeys(aliases),))

    def named_in(self, text: str, *, first_names: bool = False) -> list[Entity]:
        """The entities that a text names. Of names that overlap, the longest counts."""
        words, start = names.tokens(text), 0
        found: list[Entity] = []
        longest = names.LONGEST * (1 if text.isascii() else 2)
        while self._views and start < len(words):
            for end in range(min(start + longest, len(words)), start, -1):
                if entity := self.find([*chain(*words[start:end])]):
                    found.append(entity)
                    break
            else:
                found += self._called(names.join(words[start]), text) if first_names else []
            start = end
        return list({entity.id: entity for entity in found}.values())

    def _called(self, word: str, text: str) -> list[Entity]:
        """Every Sam, for "Sam". But not New York, for "new"."""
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
            for own in _local_names(name, shown, local) if shown else (name,):
                for other, parallel in side.get(own, {}).items():
                    if (other := shown.get(other, other)) not in skip:
                        for data in parallel.values():
                            if self._holds(relation := data["relation"], at):
                                found.append((other, _renamed(relation, shown)))
        return found

    def publishers(self) -> set[str]:
        return {shown.get(name, name) for v, shown, _ in self._layers for name in v.publishers}

    def relations(self, at: datetime) -> Iterator[Relation]:
        for view, shown, _ in self._layers:
            held = (relation for relation in view.stored.values() if self._holds(relation, at))
            yield from (_renamed(view.shown(relation), shown) for relation in held)

    def copy(self, at: datetime) -> "nx.MultiDiGraph[str]":
        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        for view, shown, _ in self._layers:
            for entity in view.entities.values():
                if not entity.same_as and entity.name not in shown and self._shows(view, entity):
                    it = self.profile(entity)
                    known = dict(it.properties)
                    graph.add_node(it.name, type=it.type, aliases=it.aliases, properties=known)
        for r in distinct(self.relations(at)):
            about = {"since": r.since, "sources": r.sources, "confidence": r.confidence}
            graph.add_edge(r.subject, r.object, r.id, relation=r.relation, **about)
        return graph


def distinct(relations: Iterable[Relation]) -> list[Relation]:
    """One of each: merged entities, or two scopes, may have the same edge."""
    first: dict[tuple[str, str, str], Relation] = {}
    for relation in relations:
        first.setdefault((relation.subject, relation.relation, relation.object), relation)
    return list(first.values())


def _find(views: Sequence[GraphView], name: str) -> Entity | None:
    return next(filter(None, (view.find(names.words(name)) for view in views)), None)


def _local_names(name: str, shown: dict[str, str], local: dict[str, list[str]]) -> list[str]:
    return local.get(name, []) + ([] if name in shown else [name])


def _renamed(r: Relation, shown: dict[str, str]) -> Relation:
    if not shown:
        return r
    return replace(r, subject=shown.get(r.subject, r.subject), object=shown.get(r.object, r.object))
