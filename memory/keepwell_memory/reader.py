"""The ways to read a user's memory. A user's handle and a thread's both have them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any, TypeVar, get_args

import networkx as nx

from keepwell_memory import typed, validation
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ingest import documents
from keepwell_memory.privacy.notes import Watch
from keepwell_memory.recall import context, describe, profile, search
from keepwell_memory.recall.clips import Clip, seen
from keepwell_memory.recall.pages import Pages
from keepwell_memory.recall.search import Hit
from keepwell_memory.recall.selection import Wishes
from keepwell_memory.records import (
    GRAPH,
    TOPICS,
    Entity,
    Fact,
    Item,
    Message,
    Relation,
    short_id,
    topic_key,
)
from keepwell_memory.tables import Table
from keepwell_memory.text import names
from keepwell_memory.typed import M
from keepwell_memory.upkeep.work_queue import backlog
from keepwell_memory.validation import Time
from keepwell_memory.views import fields, filters, topics, traversal
from keepwell_memory.views.combined_graph import Direction, distinct
from keepwell_memory.views.filters import Only
from keepwell_memory.views.topics import By, Part, Topic, Total
from keepwell_memory.views.traits import ROLES
from keepwell_memory.views.traversal import Reached
from keepwell_memory.views.user_store import UserStore

T = TypeVar("T", bound=Item)

SHOWN = 100
"""A total counts as showing so many of its facts. Among more, it gives none away."""


class MemoryReader:
    """Every read goes through `_store`, and gives out its items through `_given`."""

    def __init__(self, store: UserStore, thread: str = "") -> None:
        self._whole, self._thread = store, thread

    @property
    def _store(self) -> UserStore:
        """While a run's tool is at work, only what that run's filter lets through."""
        watch = Watch.current(self._whole.user)
        return replace(self._whole, fence=watch.fence) if watch else self._whole

    def _given(self, items: Iterable[T], page: slice = slice(None)) -> list[T]:
        given = self._store.fence.admitted(items)[page]
        self._shown(item.id for item in given)
        return given

    def _shown(self, ids: Iterable[str]) -> None:
        """So that forgetting can follow the text."""
        if watch := Watch.current(self._whole.user):
            watch.ids.update(ids)

    def now(self) -> datetime:
        """The time in the user's zone."""
        return self._store.now()

    def _time(self, value: Time | None) -> datetime:
        return validation.time(value, self._store.zone)

    def _optional_time(self, value: Time | None) -> datetime | None:
        return validation.optional_time(value, self._store.zone)

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        """Those of the ids that this user has, whether or not they still hold."""
        with self._store.read_unchecked() as transaction:
            found = transaction.get(validation.labels(ids, "An id"))
        return {item.id: item for item in self._given(found.values())}

    def resolve(self, id: str) -> str:
        """The whole id of the item that has this short `id`. Any other id comes back as it is."""
        with self._store.search() as view:
            is_short = len(id) == 8 and id not in view.rows
            found = (
                [each for each in view.rows if id in each and short_id(each) == id]
                if is_short
                else []
            )
        if len(found) > 1:
            raise InvalidInputError(
                f"Several items have the short id {id!r}. Search for the whole one."
            )
        return found[0] if found else id

    def read(self, id: str) -> str:
        """The whole text of the message, fact, document or conversation `id`, also if it is shared.

        For a passage, it is that of its document.
        """
        for user, store in reversed(self._store.readable().items()):
            found = documents.whole(store, validation.name(id, "The id").removeprefix(f"{user}/"))
            if (
                found := self._given(found)
                if user == self._store.user
                else store.fence.admitted(found)
            ):
                return "\n\n".join(item.text for item in found)
        with self._store.search() as view:
            said = [
                message
                for message in view.thread(id)
                if message.spoken and not (message.aside or message.until)
            ]
        if said := self._given(said):
            return "\n".join(map(describe.turn, said))
        raise NotFoundError(f"No message, fact, document or conversation has the id {id!r}.")

    # Recall

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        entities: Iterable[str] = (),
        tags: Iterable[str] = (),
        as_of: Time | None = None,
        where: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        thread: str | Iterable[str] = (),
        roles: Iterable[str] = (),
    ) -> Table[Hit]:
        """The best live messages and facts, best first.

        Args:
            query: What to look for, in words.
            limit: How many hits. It is filled if so many items pass the filters.
            entities: Keep to what names one of these, or an entity within two hops.
            tags: Keep to what has any of these.
            as_of: Search as things stood then.
            where: A filter on metadata, such as `{"status": "open", "version": {"$gte": 3}}`.
            since: Keep to what was said from then on. An event counts by its own date.
            until: And before then.
            thread: Keep to the messages of this thread, or of these.
            roles: Keep to messages with any of these roles, or to `fact`.
        """
        only = replace(
            self._only(as_of, where, since, until, thread, roles),
            entities=validation.labels(entities, "An entity"),
            tags=validation.labels(tags, "A tag"),
        )
        count = validation.count(limit, "The limit")
        hits = search.recall(self._store, validation.query(query), count, only)
        self._shown(hit.id for hit in hits if not hit.scope)
        return Table(hits)

    def context(
        self,
        query: str,
        *,
        budget: int = 1000,
        as_of: Time | None = None,
        where: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        thread: str | Iterable[str] = (),
        roles: Iterable[str] = (),
    ) -> str:
        """The best hits, as text for a prompt: more of them, the likelier they are to matter.

        Args:
            query: The user's message, or any question.
            budget: The most tokens that it may take.
            as_of, where, since, until, thread, roles: As for `recall`.
        """
        only = self._only(as_of, where, since, until, thread, roles)
        clips = self._choose(query, only, Wishes(budget, reasons=False, where=where))
        return "\n".join(self.render(clips, as_of=as_of).values())

    def choose(
        self,
        query: str,
        *,
        budget: int = 1000,
        as_of: Time | None = None,
        where: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        thread: str | Iterable[str] = (),
        roles: Iterable[str] = (),
        exclude: Collection[str] = (),
        weak: bool = False,
        profile_budget: int | None = None,
        earlier: str = "",
        ids: bool = False,
        reasons: bool = True,
    ) -> list[Clip]:
        """The first half of `context`: what to show, and not its text.

        Args:
            query, budget, as_of, where, since, until, thread, roles: As for `context`.
            exclude: The ids of items that the prompt has anyway.
            weak: Fill the budget, however poor the matches.
            profile_budget: Tokens of its own for the profile. By default, half of `budget` at most.
            earlier: The turn before. A follow-up such as "and her?" is searched with it as well.
            ids: End each line in a short id, which `resolve` and the tools take.
            reasons: Give each clip its score, and the reasons for it.
        """
        only = replace(self._only(as_of, where, since, until, thread, roles), exclude=exclude)
        return self._choose(
            query, only, Wishes(budget, profile_budget, weak, earlier, ids, reasons, where)
        )

    def _choose(self, query: str, only: Only, wishes: Wishes) -> list[Clip]:
        validation.count(wishes.budget, "The budget")
        wishes = replace(wishes, thread=self._thread)
        with self._store.traced("search_memory", query := validation.query(query)) as counts:
            clips = context.choose(self._store.pinned(), query, only, wishes)
            counts["records"] = len(clips)
        return clips

    def _only(
        self,
        as_of: Time | None,
        where: Mapping[str, Any] | None,
        since: Time | None,
        until: Time | None,
        thread: str | Iterable[str],
        roles: Iterable[str],
    ) -> Only:
        roles = validation.labels(roles or (), "A role")
        if unknown := set(roles).difference(ROLES):
            raise InvalidInputError(f"{min(unknown)!r} is none of the roles {', '.join(ROLES)}.")
        return Only(
            as_of=self._optional_time(as_of),
            where=(*fields.parse(where), *self._store.fence.where),
            since=self._optional_time(since),
            until=self._optional_time(until),
            threads=validation.labels(thread or (), "The thread"),
            roles=roles,
        )

    def render(self, clips: Sequence[Clip], *, as_of: Time | None = None) -> dict[str, str]:
        """The second half of `context`: the text of each clip that still holds, by its id.

        Args:
            clips: From `choose`.
            as_of: The same as there.
        """
        lines = context.render(self._store, clips, self._optional_time(as_of))
        self._shown(seen(clips))
        return lines

    def profile(self, *, budget: int = 600, as_of: Time | None = None) -> str:
        """The standing facts and instructions that are in every prompt. Empty if there are none.

        Args:
            budget: The most tokens for their lines. It says how many didn't fit.
            as_of: As they stood then.
        """
        at, room = self._optional_time(as_of), validation.count(budget, "The budget")
        clips, _ = context.choose_profile(
            self._store, Only(at, where=self._store.fence.where), room
        )
        return profile.text(clips, self.render(clips, as_of=at))

    def profile_as(self, model: type[M], *, as_of: Time | None = None) -> M:
        """A pydantic `model`, filled from the facts with its fields as keys, now or `as_of`."""
        keys = {name.casefold() for name in model.model_fields}
        with self._store.search() as view:
            keyed = [fact for fact in view.facts.values() if (fact.key or "").casefold() in keys]
        at = self._time(as_of)
        held = self._given(fact for fact in keyed if fact.holds(at) and not fact.finding)
        return typed.filled(model, sorted(held, key=lambda fact: fact.confirmed))

    def facts(
        self,
        *,
        category: str | None = None,
        topic: str | None = None,
        as_of: Time | None = None,
        findings: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> Table[Fact]:
        """The facts that hold, oldest first.

        Args:
            category: Only those of this category.
            topic: Only those of this topic, in any case.
            as_of: Those that held then.
            findings: Also what came from the assistant or a tool, and not from the user.
            limit: How many at most.
            offset: How many to skip, for the next page.
        """
        at = self._time(as_of)
        with self._store.read() as transaction:
            held = [
                f for f in transaction.find(Fact) if f.holds(at) and category in (None, f.category)
            ]
        held = [f for f in held if topic is None or topic_key(f.topic) == topic_key(topic)]
        held = sorted((f for f in held if findings or not f.finding), key=lambda fact: fact.since)
        return Table(self._given(held, validation.page(limit, offset)))

    def coming_up(self) -> list[tuple[date, Fact]]:
        """The events that are ahead or going on, each after its next day. The soonest is first."""
        today = self.now().date()
        days = ((filters.next_day(fact, today, 366), fact) for fact in self.facts() if fact.on)
        return sorted(((day, fact) for day, fact in days if day), key=lambda pair: pair[0])

    # Topics

    def topics(self) -> Table[Topic]:
        """The names under which the facts that hold are filed, the latest first."""
        self._shown([TOPICS])
        with self._store.search() as view:
            return Table(topics.listed(view, topics.holding(view, self._store.fence)))

    def tally(
        self,
        topic: str,
        *,
        tag: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        by: By | None = None,
    ) -> Table[Total]:
        """The total of a topic's amounts, for each unit. A topic with no amounts is only counted.

        Args:
            topic: Its name, in any case.
            tag: Only the facts that have it.
            since: Only from then on. A fact counts on the day that it happened, or else was said.
            until: And before then.
            by: A row for each "day", "week", "month" or "tag". Weeks count from `since`, or else
                from Monday.
        """
        store, part = self._store, self._part(tag, since, until, by)
        with store.search() as view:
            allowed = topics.holding(view, store.fence)
            rows = topics.rows_of(view, allowed, validation.name(topic, "The topic"), part)
            found = topics.totals(view, rows, part, backlog(store, view, self._thread))
        self._shown([TOPICS, *(fact.id for fact in topics.facts(view, rows[-SHOWN:]))])
        return Table(found)

    def page(
        self,
        topic: str,
        *,
        tag: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        by: By | None = None,
        offset: int = 0,
        budget: int = 2000,
    ) -> str:
        """A topic's totals and its facts that hold, as text for a prompt. Empty if there is none.

        Args:
            topic, tag, since, until, by: As for `tally`.
            offset: How many of the newest facts to skip.
            budget: The most tokens that it may take. It says how many older facts didn't fit.
        """
        store, part = self._store, self._part(tag, since, until, by)
        room, skipped = (
            validation.count(budget, "The budget"),
            validation.count(offset, "The offset"),
        )
        with store.search() as view:
            allowed, unread = topics.holding(view, store.fence), backlog(store, view, self._thread)
            pages = Pages(view, allowed, self.now(), True, unread)
            text, ids, *_ = pages.page(validation.name(topic, "The topic"), part, room, skipped)
        self._shown(ids)
        return text

    def _part(self, tag: str | None, since: Time | None, until: Time | None, by: By | None) -> Part:
        if by not in (None, *get_args(By)):
            raise InvalidInputError('`by` must be "day", "week", "month" or "tag".')
        tag = tag and validation.name(tag, "The tag")
        return Part(tag, self._optional_time(since), self._optional_time(until), by)

    # The entity graph. An unknown name is noted too, since its error gives the nearest names.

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

    def mentions(self, entity: str, *, as_of: Time | None = None) -> list[Message | Fact]:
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
