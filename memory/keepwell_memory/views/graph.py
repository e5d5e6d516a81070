"""A user's entities and relations as a NetworkX graph, history included."""

import difflib
from collections.abc import Sequence
from itertools import chain
from typing import ClassVar

import networkx as nx

from keepwell_memory import names
from keepwell_memory.errors import NotFoundError
from keepwell_memory.ledger import Change
from keepwell_memory.records import Entity, Item, Relation
from keepwell_memory.text import label

LONGEST_NAME = 8
"""In words, when a text is searched for the entities that it names."""


class GraphView:
    kinds: ClassVar[tuple[type[Item], ...]] = (Entity, Relation)

    def __init__(self) -> None:
        self.graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        self.entities: dict[str, Entity] = {}
        self.names: dict[str, str] = {}
        self.edition = object()
        """Another one whenever an entity changes."""

    def apply(self, changes: Sequence[Change]) -> None:
        for item, _ in changes:
            if isinstance(item, Entity):
                self.entities[item.slot] = item
                self.edition = object()
                self.names[item.id] = item.name
                self.graph.add_node(item.name)
            elif isinstance(item, Relation):
                self.graph.add_edge(item.subject, item.object, item.id, relation=item)

    def resolve(self, name: str) -> Entity:
        if entity := self.entities.get(key := names.key(name)):
            return entity
        near = difflib.get_close_matches(key, self.entities, n=5, cutoff=0.5)
        hint = ", ".join(label(self.entities[each].name) for each in near)
        raise NotFoundError(f"No entity is named {label(name)}." + (hint and f" Nearest: {hint}."))

    def named_in(self, text: str) -> list[Entity]:
        """The entities that a text names. Of names that overlap, the longest counts."""
        words, found, start = names.tokens(text), {}, 0
        while self.entities and start < len(words):
            for end in range(min(start + LONGEST_NAME, len(words)), start, -1):
                if entity := self.entities.get(names.join(chain(*words[start:end]))):
                    found[entity.id] = entity
                    break
            start = end
        return list(found.values())
