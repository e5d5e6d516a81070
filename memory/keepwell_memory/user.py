"""A user's handle: all that can be done with one user's memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import networkx as nx

from keepwell_memory import (
    archive,
    checks,
    context,
    cues,
    entities,
    erasure,
    facts,
    names,
    narrowing,
    recall,
    relations,
    traversal,
)
from keepwell_memory.atlas import Direction, distinct
from keepwell_memory.checks import StrPath, Time
from keepwell_memory.context import Clip
from keepwell_memory.erasure import Receipt
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ingest import Report, ingest
from keepwell_memory.messages import MessageLike, parse_all, store
from keepwell_memory.recall import Hit
from keepwell_memory.records import STATED, Entity, Fact, Item, Message, Relation
from keepwell_memory.scope import Scope
from keepwell_memory.tables import Table
from keepwell_memory.timing import timed
from keepwell_memory.traversal import DEPENDENCIES, Reached


class UserMemory:
    """Made by `Memory.user`. Cheap to make, and safe to share between threads."""

    def __init__(self, scope: Scope) -> None:
        self.id = scope.user
        self.scope = scope
        """For the modules that work below this handle, such as upkeep's."""

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        """Those of the ids that this user has, whether or not they still hold."""
        with self.scope.read() as account:
            return account.get(checks.labels(ids, "An id"))

    # Messages

    def record(self, messages: Iterable[MessageLike], *, thread: str | None = None) -> list[str]:
        """Stores all the messages or none. An id that is there or was forgotten adds nothing."""
        parsed = parse_all(messages, thread and checks.name(thread, "The thread"))
        store(self.scope, parsed)
        return [message.id for message in parsed]

    def threads(self) -> list[str]:
        """Oldest first."""
        return list(dict.fromkeys(m.thread for m in self._messages(None) if m.spoken))

    def transcript(self, thread: str) -> Table[Message]:
        """A thread's whole history, however much of it has left the window."""
        return Table(self._messages([str(thread)]))

    def _messages(self, threads: list[str] | None) -> list[Message]:
        with self.scope.read() as account:
            return sorted(account.find(Message, threads), key=lambda message: message.at)

    # Recall

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        entities: Iterable[str] = (),
        tags: Iterable[str] = (),
        as_of: Time | None = None,
    ) -> Table[Hit]:
        """The best live messages and facts, best first."""
        hits = recall.recall(
            self.scope,
            checks.query(query),
            checks.count(limit, "The limit"),
            checks.optional_time(as_of),
            checks.labels(entities, "An entity"),
            checks.labels(tags, "A tag"),
        )
        return Table(hits)

    def context(self, query: str, *, budget: int = 1000, as_of: Time | None = None) -> str:
        """What bears on the query, as text for a prompt. Empty if nothing does."""
        clips = self.choose(query, budget=budget, as_of=as_of)
        return "\n".join(self.render(clips, as_of=as_of).values())

    def choose(
        self,
        query: str,
        *,
        budget: int = 1000,
        as_of: Time | None = None,
        exclude: Collection[str] = (),
        weak: bool = False,
    ) -> list[Clip]:
        """The first half of `context`: what to show, not its text. `weak` admits poor matches."""
        budget, at = checks.count(budget, "The budget"), checks.optional_time(as_of)
        with timed(__name__, "context") as counts:
            clips = context.choose(
                self.scope.pinned(), checks.query(query), budget, at, exclude, weak
            )
            counts["clips"] = len(clips)
        return clips

    def render(self, clips: Sequence[Clip], *, as_of: Time | None = None) -> dict[str, str]:
        """The second half of `context`: the text of each clip that still holds, by its id."""
        return (
            context.render(self.scope.pinned(), clips, checks.optional_time(as_of)) if clips else {}
        )

    # Facts

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        category: str | None = None,
        importance: float = 0.5,
        tags: Iterable[str] = (),
        sources: Iterable[str] = (),
        at: Time | None = None,
        expires: Time | None = None,
        finding: bool = False,
        changeable: bool | None = None,
    ) -> Fact:
        """Stores an exact fact. A later one with the same key supersedes it."""
        since = checks.time(at)
        fact = Fact(
            text=checks.content(text, "The fact", checks.MAX_FACT),
            key=checks.name(key, "The key") if key else None,
            category=checks.name(category, "The category") if category else None,
            importance=checks.share(importance, "Importance"),
            tags=checks.labels(tags, "A tag"),
            sources=checks.labels(sources, "A source"),
            since=since,
            stated=(since,),
            expires=checks.optional_time(expires),
            finding=finding,
        )
        if changeable is None:
            changeable = not finding and cues.is_changeable(fact.text, fact.key, fact.category)
        return facts.remember(self.scope, replace(fact, changeable=changeable))

    def facts(
        self, *, category: str | None = None, as_of: Time | None = None, findings: bool = False
    ) -> Table[Fact]:
        """The facts that hold, oldest first. Findings are among them only if you ask."""
        at = checks.time(as_of)
        with self.scope.read() as account:
            held = [f for f in account.find(Fact) if f.holds(at) and category in (None, f.category)]
        held.sort(key=lambda fact: fact.since)
        return Table(fact for fact in held if findings or not fact.finding)

    def revise(self, id: str, text: str, *, sources: Iterable[str] = ()) -> Fact:
        """Supersedes a fact with a corrected one."""
        id, text = checks.name(id, "The id"), checks.content(text, "The fact", checks.MAX_FACT)
        return facts.revise(self.scope, id, text, checks.labels(sources, "A source"))

    def retract(self, id: str, *, at: Time | None = None) -> None:
        """A fact or relation is no longer true. Its history stays."""
        relations.retract(self.scope, checks.name(id, "The id"), checks.optional_time(at))

    # The entity graph

    def relate(
        self,
        subject: str,
        relation: str,
        object: str,
        *,
        at: Time | None = None,
        sources: Iterable[str] = (),
        confidence: float = 1.0,
        origin: str = STATED,
    ) -> Relation:
        """Adds an edge from the dependant to what it needs, unless the same one is live."""
        verb = names.verb(checks.name(relation, "The relation"))
        edge = Relation(
            subject=checks.entity(subject, "The subject"),
            relation=verb if verb in DEPENDENCIES else relation.strip(),
            object=checks.entity(object, "The object"),
            since=checks.time(at),
            sources=checks.labels(sources, "A source"),
            origins={checks.name(origin, "The origin"): checks.share(confidence, "Confidence")},
        )
        return relations.relate(self.scope, edge)

    def relations(self, *, entity: str | None = None, as_of: Time | None = None) -> Table[Relation]:
        """The edges that hold: all of them, or those of one entity."""
        with self.scope.atlas() as atlas:
            if entity is None:
                return Table(distinct(atlas.relations(checks.time(as_of))))
            name = atlas.resolve(checks.entity(entity)).name
            return Table(
                distinct(edge for _, edge in atlas.edges(name, checks.time(as_of), "both"))
            )

    def walk(
        self,
        entity: str,
        *,
        direction: Direction = "both",
        relations: Iterable[str] | None = None,
        depth: int | None = 2,
        as_of: Time | None = None,
    ) -> Table[Reached]:
        """The entities around one, nearest first."""
        if direction not in get_args(Direction):
            raise InvalidInputError('The direction must be "in", "out" or "both".')
        depth = None if depth is None else checks.count(depth, "The depth")
        only = None if relations is None else checks.labels(relations, "A relation")
        verbs = None if only is None else {names.verb(relation) for relation in only}
        with self.scope.atlas() as atlas:
            start = atlas.resolve(checks.entity(entity)).name
            return Table(traversal.walk(atlas, start, checks.time(as_of), direction, verbs, depth))

    def impact(self, entity: str, *, as_of: Time | None = None) -> Table[Reached]:
        """Everything that depends on an entity, at any depth."""
        with self.scope.atlas() as atlas:
            start = atlas.resolve(checks.entity(entity)).name
            return Table(traversal.impact(atlas, start, checks.time(as_of)))

    def graph(self, *, as_of: Time | None = None) -> "nx.MultiDiGraph[str]":
        """A copy of the entities and the edges that hold."""
        with self.scope.atlas() as atlas:
            return atlas.copy(checks.time(as_of))

    def ingest(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        origin: str | None = None,
        at: Time | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Reads manifests and prose, and retires what that origin no longer has."""
        origin = origin and checks.name(origin, "The origin")
        return ingest(self.scope, checks.paths(paths), origin, checks.optional_time(at), dry_run)

    # Entities

    def entity(self, name: str) -> Entity:
        """By any of its spellings, with its type, properties and aliases."""
        with self.scope.atlas() as atlas:
            return atlas.profile(atlas.resolve(checks.entity(name)))

    def mentions(self, entity: str, *, as_of: Time | None = None) -> list[Message | Fact]:
        """The user's messages and facts that name an entity, newest first."""
        with self.scope.search() as view, self.scope.atlas() as atlas:
            found = atlas.resolve(checks.entity(entity))
            return narrowing.naming(view, atlas, found, checks.optional_time(as_of))

    def describe(
        self,
        name: str,
        *,
        type: str | None = None,
        properties: Mapping[str, object] | None = None,
        aliases: Iterable[str] = (),
    ) -> Entity:
        """Makes an entity, or adds to what is known of one."""
        name, type = checks.entity(name), type and checks.name(type, "The type")
        described = checks.properties(properties or {})
        with entities.editing(self.scope) as (_, directory):
            directory.describe(name, type and type.strip().lower(), described)
            if taken := directory.alias(name, checks.labels(aliases, "An alias")):
                raise InvalidInputError(f"{taken[0]!r} is another entity. `merge` joins two.")
        return self.entity(name)

    def merge(self, entity: str, into: str) -> Entity:
        """Two entities are one, under the name of the second."""
        with entities.editing(self.scope) as (_, directory):
            directory.merge(checks.entity(entity), checks.entity(into))
        return self.entity(into)

    def unmerge(self, entity: str) -> Entity:
        """Undoes a merge. The entity has again the edges that were stated under its name."""
        with entities.editing(self.scope) as (_, directory):
            directory.unmerge(checks.entity(entity))
        return self.entity(entity)

    # Privacy

    def forget(self, id: str, *more: str, dry_run: bool = False) -> Receipt:
        """Destroys an item, its earlier versions, its sources, and all that came of those."""
        return erasure.forget(self.scope, checks.labels([id, *more], "The id"), dry_run)

    def erase(self) -> Receipt:
        """Destroys all of this user."""
        return erasure.erase(self.scope)

    def export(self) -> Iterator[dict[str, Any]]:
        """Everything, history included, as JSON-ready rows."""
        return archive.export(self.scope)

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> int:
        """Takes in an export, whole or not at all. Returns how many items were new."""
        return archive.restore(self.scope, rows)
