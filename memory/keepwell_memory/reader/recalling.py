"""Searching a user's memory, and writing what is found as text for a prompt."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.reader.base import Reader
from keepwell_memory.recall import context, profile, search
from keepwell_memory.recall.clips import Clip, seen
from keepwell_memory.recall.search import Hit
from keepwell_memory.recall.selection import ContextOptions
from keepwell_memory.records import validation
from keepwell_memory.records.validation import Time
from keepwell_memory.tables import Table
from keepwell_memory.views import fields
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.traits import ROLES


class Recalling(Reader):
    """Finds what bears on a query."""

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
        clips = self._choose(query, only, ContextOptions(budget, reasons=False, where=where))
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
            query, only, ContextOptions(budget, profile_budget, weak, earlier, ids, reasons, where)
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
        at = self._optional_time(as_of)
        room = validation.count(budget, "The budget")
        only = SearchFilter(at, where=self._store.fence.where)
        clips, _ = context.choose_profile(self._store, only, room)
        return profile.text(clips, self.render(clips, as_of=at))

    def _choose(self, query: str, only: SearchFilter, options: ContextOptions) -> list[Clip]:
        validation.count(options.budget, "The budget")
        options = replace(options, thread=self._thread)
        query = validation.query(query)
        with self._store.traced("search_memory", query) as counts:
            clips = context.choose(self._store.pinned(), query, only, options)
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
    ) -> SearchFilter:
        roles = validation.labels(roles or (), "A role")
        if unknown := set(roles).difference(ROLES):
            raise InvalidInputError(f"{min(unknown)!r} is none of the roles {', '.join(ROLES)}.")
        return SearchFilter(
            as_of=self._optional_time(as_of),
            where=(*fields.parse(where), *self._store.fence.where),
            since=self._optional_time(since),
            until=self._optional_time(until),
            threads=validation.labels(thread or (), "The thread"),
            roles=roles,
        )
