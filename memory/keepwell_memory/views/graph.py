"""A user's entities and relations as a NetworkX graph, history included."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import networkx as nx

from keepwell_memory.ledger.reading import Change
from keepwell_memory.records import Entity, Forgotten, Item, Relation
from keepwell_memory.text import names

OWNS, OWNED_BY = "OWNS", "OWNED_BY"


class GraphView:
    """The graph, in which entities that are merged are one node.

    The ledger keeps a relation under the names it was stated with, so that a merge can be undone.
    """

    kinds: ClassVar[tuple[type[Item], ...]] = (Entity, Relation)

    def __init__(self) -> None:
        self.entities: dict[str, Entity] = {}
        """The entities by the key of their name, aliases too."""
        self.names: dict[str, str] = {}
        """The entities' names by their id."""
        self.stored: dict[str, Relation] = {}
        self.named_owners: dict[str, str] = {}
        """By an entity's name, its property `owner` or `team`."""
        self.first_names: dict[str, dict[str, None]] = defaultdict(dict)
        self.edition = object()
        """Is replaced whenever an entity changes."""
        self.forgotten = 0
        """How many entities and relations have ever been forgotten."""
        self._same_as: dict[str, str] = {}
        self._clear()

    def _clear(self) -> None:
        self.graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        self.publishers: set[str] = set()
        self.roles: dict[str, set[str]] = defaultdict(set)
        self.aliases: dict[str, list[str]] = defaultdict(list)
        self.ended: dict[str, Relation] = {}
        self.owning: dict[str, Relation] = {}
        self.denied: dict[str, Relation] = {}
        """The edges that anyone has let go of, whether or not that has ended them."""
        self._waiting = dict(self.stored)
        self._regrouped = False

    def apply(self, changes: Sequence[Change]) -> None:
        for item, *_ in changes:
            if isinstance(item, Relation):
                self.stored[item.id] = self._waiting[item.id] = item
            elif isinstance(item, Entity):
                self.entities[item.slot], self.names[item.id] = item, item.name
                self.edition = object()
                self.named_owners.pop(item.name, None)
                if owner := item.properties.get("owner") or item.properties.get("team"):
                    self.named_owners[item.name] = owner
                if first := names.first_name(item.name):
                    self.first_names[first][item.name] = None
                self._regrouped |= self._same_as.pop(item.name, None) != item.same_as
                if item.same_as:
                    self._same_as[item.name] = item.same_as
            else:
                self._forget(item.id)
                if isinstance(item, Forgotten) and not item.expired:
                    self.forgotten += 1

    def _forget(self, id: str) -> None:
        self._regrouped |= id in self.stored or id in self.names
        self.stored.pop(id, None)
        self._waiting.pop(id, None)
        if name := self.names.pop(id, None):
            del self.entities[names.key(name)]
            self._same_as.pop(name, None)
            self.named_owners.pop(name, None)
            self.first_names.get(names.first_name(name) or "", {}).pop(name, None)
            self.edition = object()

    def flush_edges(self) -> None:
        """Adds the edges that wait. They do, since a changed entity comes after its relations."""
        if self._regrouped:
            self._clear()
            for alias in self._same_as:
                self.aliases[self.root(alias)].append(alias)
        for relation in map(self.shown, self._waiting.values()):
            self.graph.add_edge(relation.subject, relation.object, relation.id, relation=relation)
            for name, role in names.roles(relation.subject, relation.relation, relation.object):
                self.roles[name].add(role)
            if relation.relation == "PUBLISHES_TO":
                self.publishers.add(relation.subject)
            if names.verb(relation.relation) in (OWNS, OWNED_BY):
                self.owning[relation.id] = relation
            if relation.until and not relation.aside:
                self.ended[relation.id] = relation
            else:
                self.ended.pop(relation.id, None)
            if relation.endings:
                self.denied[relation.id] = relation
            else:
                self.denied.pop(relation.id, None)
        self._waiting = {}

    def root(self, name: str) -> str:
        """The name that an entity shows under."""
        while name in self._same_as:
            name = self._same_as[name]
        return name

    def group(self, root: str) -> list[Entity]:
        """An entity, and those that are merged into it."""
        return [self.entities[names.key(name)] for name in (root, *self.aliases.get(root, ()))]

    def shown(self, relation: Relation) -> Relation:
        """A relation between the names that its ends show under."""
        if relation.subject not in self._same_as and relation.object not in self._same_as:
            return relation
        return replace(
            relation, subject=self.root(relation.subject), object=self.root(relation.object)
        )

    def find(self, words: Sequence[str]) -> Entity | None:
        """An entity by any spelling. A last word such as "queue" may name its type instead."""
        if entity := self.entities.get(names.join(words)):
            return self.entities[names.key(self.root(entity.name))] if entity.same_as else entity
        if len(words) > 1 and (kind := names.KINDS.get(words[-1])):
            entity = self.entities.get(names.join(words[:-1]))
            if entity and self.kind(entity) == kind:
                return self.find(words[:-1])
        return None

    def kind(self, entity: Entity, *more_roles: str) -> str | None:
        """An entity's type or else, if they agree, what its relations make of it."""
        roles = {*self.roles.get(self.root(entity.name), ()), *more_roles}
        return entity.type or (roles.pop() if len(roles) == 1 else None)

    def edges_of(self, root: str) -> list[Relation]:
        """The stored relations, of any time, that begin or end at an entity."""
        if root not in self.graph:
            return []
        touching = (*self.graph.in_edges(root, keys=True), *self.graph.out_edges(root, keys=True))
        return [self.stored[str(id)] for _, _, id in touching]

    def twins(self, relation: Relation) -> list[Relation]:
        """The stored relations, of any time, that say the same in its project, however spelt."""
        ends = self.root(relation.subject), self.root(relation.object)
        between = [self.stored[str(id)] for id in self.graph.get_edge_data(*ends, default={})]
        same = names.verb(relation.relation), relation.project
        return [r for r in between if (names.verb(r.relation), r.project) == same]
