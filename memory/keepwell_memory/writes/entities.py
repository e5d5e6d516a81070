"""Making, describing and merging entities. A wrong merge is worse than a missed one."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Entity, Relation
from keepwell_memory.records.screening import Admitted
from keepwell_memory.text import names
from keepwell_memory.text.strings import label
from keepwell_memory.views.combined_graph import CombinedGraph
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.user_store import NOTHING, UserStore

EXTERNAL = "external"


@contextmanager
def editing(
    store: UserStore, admitted: Admitted[Any] = NOTHING
) -> Iterator[tuple[UserTransaction, "Directory"]]:
    """A write that knows the user's graph as it stands. It stores the entities that change."""
    with store.graph():  # Loaded first, so that no other writer waits for that.
        pass
    with (
        store.write(admitted) as transaction,
        store.pinned_to(transaction, search=False).graph() as view,
    ):
        directory = Directory(view)
        yield transaction, directory
        transaction.put(list(directory.changed.values()))


class Directory:
    """A user's entities, with the changes that one write has made so far."""

    def __init__(self, view: GraphView) -> None:
        self.view = view
        self.changed: dict[str, Entity] = {}
        self._entities = ChainMap(self.changed, view.entities)
        self._roles: dict[str, set[str]] = defaultdict(set)

    def get(self, name: str) -> Entity | None:
        return self._entities.get(names.key(name))

    def root(self, name: str) -> Entity:
        entity = self._entities[names.key(name)]
        return self.root(entity.same_as) if entity.same_as else entity

    def kind(self, entity: Entity) -> str | None:
        return self.view.kind(entity, *self._roles.get(entity.name, ()))

    def ensure(self, name: str) -> Entity:
        if not (key := names.key(name)):
            raise InvalidInputError(f"The name {name!r} has no letter or digit in it.")
        return self._entities.get(key) or self.changed.setdefault(key, Entity(name=name))

    def link(self, relation: Relation) -> Relation:
        """The relation between entities, which it brings into being if need be."""
        subject = self.ensure(relation.subject).name
        object = self.ensure(relation.object).name
        for name, role in names.roles(subject, relation.relation, object):
            self._roles[name].add(role)
        self._join_twin(subject, apart_from=object)
        self._join_twin(object, apart_from=subject)
        return replace(relation, subject=subject, object=object)

    def describe(self, name: str, type: str | None, properties: Mapping[str, str]) -> None:
        entity = self.ensure(name)
        kept = {name: value for name, value in {**entity.properties, **properties}.items() if value}
        self._set(entity, type=type or entity.type, properties=kept)

    def define(self, name: str) -> None:
        """Notes that a manifest defines an entity. It is then no alias of another defined one."""
        entity = self.ensure(name)
        freed = not entity.distinct and self.root(name).distinct
        self._set(entity, distinct=True, same_as=None if freed else entity.same_as)

    def alias(self, name: str, aliases: Iterable[str]) -> list[str]:
        """Gives an entity aliases. Returns those that it can't have, as they name another."""
        root = self.root(name)
        taken = []
        for alias in aliases:
            known = self.get(alias)
            if not known or (known.type == EXTERNAL and not known.same_as and known != root):
                self._set(self.ensure(alias), same_as=root.name, type=None)
            elif self.root(alias) != root:
                taken.append(alias)
        return taken

    def merge(self, name: str, into: str) -> None:
        merged, kept = (CombinedGraph([self.view]).resolve(each) for each in (name, into))
        if merged != kept:
            self._set(merged, same_as=kept.name, distinct=True)

    def unmerge(self, name: str) -> None:
        entity = self.get(name) or CombinedGraph([self.view]).resolve(name)
        if not entity.same_as:
            aliases = ", ".join(map(label, self.view.aliases.get(entity.name, ())))
            hint = aliases and f" These are merged into it: {aliases}."
            raise InvalidInputError(f"{label(name)} isn't merged into another entity.{hint}")
        self._set(self.root(name), distinct=True)
        self._set(entity, same_as=None, distinct=True)

    def _join_twin(self, name: str, apart_from: str) -> None:
        """Merges `orders.created` and `orders-created-queue`, if the first is known as a queue."""
        entity = self._entities[names.key(name)]
        *stem, last = names.words(name)
        shorter = self._entities.get(names.join(stem)) if last in names.KINDS else None
        for bare in filter(None, (shorter, entity)):
            kind = self.kind(bare)
            words = [word for word, meant in names.KINDS.items() if meant == kind]
            longer = [it for word in words if (it := self.get(f"{bare.name} {word}"))]
            if len(longer) != 1 or self.kind(longer[0]) not in (None, kind):
                continue
            ours = self.root(name)
            twin = self.root((longer[0] if bare is entity else bare).name)
            graph, pair = self.view.graph, (ours.name, twin.name)
            linked = graph.has_edge(*pair) or graph.has_edge(*reversed(pair))
            both_settled = ours.distinct and twin.distinct
            if not (linked or both_settled or twin in (ours, self.root(apart_from))):
                self._set(ours, same_as=twin.name)
                self._set(twin, distinct=ours.distinct or twin.distinct)

    def _set(self, entity: Entity, **fields: Any) -> None:
        if (updated := replace(entity, **fields)) != entity:
            self.changed[entity.slot] = updated
