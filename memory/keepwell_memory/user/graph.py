"""Changing a user's entity graph."""

from collections.abc import Iterable, Mapping

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ingest.origins import Report, ingest
from keepwell_memory.reader.graph import ReadingGraph
from keepwell_memory.records import STATED, Entity, Relation, validation
from keepwell_memory.records.validation import StrPath, Time
from keepwell_memory.text import names
from keepwell_memory.views.traversal import DEPENDENCIES
from keepwell_memory.writes import entities, relations


class WritingGraph(ReadingGraph):
    """Edges, entities, and the files that they are read from."""

    def relate(
        self,
        subject: str,
        relation: str,
        object: str,
        *,
        at: Time | None = None,
        sources: Iterable[str] = (),
        quote: str | None = None,
        confidence: float = 1.0,
        origin: str = STATED,
    ) -> Relation | None:
        """Adds an edge from the dependant to what it needs, unless the same one is live.

        It returns None only if the screen withholds it.

        Args:
            subject: The entity that depends or acts.
            relation: Such as CALLS or WORKS_AT.
            object: The entity that it needs or acts on.
            at: From when it holds, if not now.
            sources, quote: As for `remember`.
            confidence: From 0 to 1.
            origin: Who holds that it is so. An edge ends when its last origin lets go.
        """
        verb = names.verb(validation.name(relation, "The relation"))
        since = self._time(at)
        edge = Relation(
            subject=validation.entity(subject, "The subject"),
            relation=verb if verb in DEPENDENCIES else relation.strip(),
            object=validation.entity(object, "The object"),
            since=since,
            stated=(since,),
            sources=validation.labels(sources, "A source"),
            origins={
                validation.name(origin, "The origin"): validation.share(confidence, "Confidence")
            },
        )
        stored = relations.relate(self._store, edge, self._quote(quote))
        self._shown([stored.id] if stored else ())
        return stored

    def past_relations(self) -> list[Relation]:
        """The edges that have ended, and don't hold again. The latest to end comes first."""
        with self._store.read() as transaction:
            edges = sorted(transaction.find(Relation), key=lambda edge: edge.since)
        latest = {edge.slot: edge for edge in edges}.values()
        ended = sorted(((e.until, n, e) for n, e in enumerate(latest) if e.until), reverse=True)
        return self._given(edge for _, _, edge in ended)

    def ingest(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        origin: str | None = None,
        at: Time | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Reads manifests and prose, and retires what that origin no longer has.

        Args:
            paths: Files or folders.
            origin: A lasting name for them. By default, each path is its own.
            at: When they took effect, if not now.
            dry_run: Only report what would change.
        """
        origin = origin and validation.name(origin, "The origin")
        return ingest(
            self._store, validation.paths(paths), origin, self._optional_time(at), dry_run
        )

    def describe(
        self,
        name: str,
        *,
        type: str | None = None,
        properties: Mapping[str, object] | None = None,
        aliases: Iterable[str] = (),
    ) -> Entity:
        """Makes an entity, or adds to what is known of one.

        Args:
            name: Any of its spellings.
            type: Such as service or person.
            properties: They are kept as text, and an empty one is removed.
            aliases: Other names for it.
        """
        name = validation.entity(name)
        type = validation.name(type, "The type").strip().lower() if type else None
        aliases = [validation.entity(each) for each in validation.labels(aliases, "An alias")]
        with entities.editing(self._store) as (_, directory):
            directory.describe(name, type, validation.properties(properties or {}))
            if taken := directory.alias(name, aliases):
                raise InvalidInputError(f"{taken[0]!r} is another entity. `merge` joins two.")
        return self.entity(name)

    def merge(self, entity: str, into: str) -> Entity:
        """Says that `entity` and `into` are one, under the name of the second."""
        with entities.editing(self._store) as (_, directory):
            directory.merge(validation.entity(entity), validation.entity(into))
        return self.entity(into)

    def unmerge(self, entity: str) -> Entity:
        """Undoes a merge. `entity` has again the edges that were stated under its name."""
        with entities.editing(self._store) as (_, directory):
            directory.unmerge(validation.entity(entity))
        return self.entity(entity)
