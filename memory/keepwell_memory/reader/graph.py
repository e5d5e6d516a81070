"""Reading the entity graph."""

from collections.abc import Iterable
from typing import get_args

import networkx as nx

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.reader.base import Reader
from keepwell_memory.records import GRAPH, Entity, Indexed, Relation, validation
from keepwell_memory.records.validation import Time
from keepwell_memory.tables import Table
from keepwell_memory.text import names
from keepwell_memory.views import filters, traversal
from keepwell_memory.views.combined_graph import Direction, GraphChange, distinct
from keepwell_memory.views.traversal import Reached


class ReadingGraph(Reader):
    """Every read notes the graph as shown, since even an error gives the nearest names."""

    def relations(self, *, entity: str | None = None, as_of: Time | None = None) -> Table[Relation]:
        """The edges that hold.

        Args:
            entity: Only those that begin or end at it.
            as_of: Those that held then.
        """
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            if entity is None:
                return Table(distinct(combined.relations(self._time(as_of))))
            name = combined.resolve(validation.entity(entity)).name
            edges = combined.edges(name, self._time(as_of), "both")
            return Table(distinct(edge for _, edge in edges))

    def walk(
        self,
        entity: str,
        *,
        direction: Direction = "both",
        relations: Iterable[str] | None = None,
        depth: int | None = 2,
        as_of: Time | None = None,
    ) -> Table[Reached]:
        """The entities around one, nearest first.

        Args:
            entity: Where to start.
            direction: Follow the edges that point "in", "out", or "both".
            relations: Follow only edges with these names.
            depth: How many hops at most, or None for any number.
            as_of: Walk the graph as it stood then.
        """
        if direction not in get_args(Direction):
            raise InvalidInputError('The direction must be "in", "out" or "both".')
        depth = None if depth is None else validation.count(depth, "The depth")
        only = None if relations is None else validation.labels(relations, "A relation")
        verbs = None if only is None else {names.verb(relation) for relation in only}
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            start = combined.resolve(validation.entity(entity)).name
            return Table(
                traversal.walk(combined, start, self._time(as_of), direction, verbs, depth)
            )

    def impact(self, entity: str, *, as_of: Time | None = None) -> Table[Reached]:
        """Everything that depends on an entity, at any depth.

        Args:
            entity: The one that would be missing.
            as_of: In the graph as it stood then.
        """
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            start = combined.resolve(validation.entity(entity)).name
            return Table(traversal.impact(combined, start, self._time(as_of)))

    def dependencies(self, entity: str, *, as_of: Time | None = None) -> Table[Reached]:
        """Everything that an entity needs, at any depth: all whose `impact` it is in.

        Args:
            entity: The one that needs them.
            as_of: In the graph as it stood then.
        """
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            start = combined.resolve(validation.entity(entity)).name
            return Table(traversal.dependencies(combined, start, self._time(as_of)))

    def graph_changes(
        self, *, since: Time | None = None, until: Time | None = None
    ) -> Table[GraphChange]:
        """The edges that were added and ended, by anyone or any manifest, oldest first.

        Args:
            since: Only from then on.
            until: And before then.
        """
        start = self._optional_time(since)
        end = self._optional_time(until)
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            changes = combined.changes(self.now())
        return Table(c for c in changes if (not start or start <= c.at) and (not end or c.at < end))

    def graph(self, *, as_of: Time | None = None) -> "nx.MultiDiGraph[str]":
        """A copy of the entities, and of the edges that hold now or at `as_of`."""
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            return combined.copy(self._time(as_of))

    def entity(self, name: str) -> Entity:
        """The entity that has `name` as one of its spellings, with all that is known of it."""
        self._shown([GRAPH])
        with self._store.combined_graph() as combined:
            return combined.profile(combined.resolve(validation.entity(name)))

    def mentions(self, entity: str, *, as_of: Time | None = None) -> list[Indexed]:
        """The user's messages and facts that name an entity, newest first.

        Args:
            entity: By any of its spellings.
            as_of: Only what had been said by then.
        """
        self._shown([GRAPH])
        pinned = self._store.pinned()
        with pinned.search() as view, pinned.combined_graph() as combined:
            found = combined.resolve(validation.entity(entity))
            naming = filters.naming(view, combined, found, self._optional_time(as_of))
        return self._given(naming)
