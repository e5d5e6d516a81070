"""Reading a user's facts, and their topics and totals."""

from collections.abc import Mapping
from datetime import date
from itertools import islice
from typing import Any, get_args

import numpy as np

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.reader.base import Reader
from keepwell_memory.recall.pages import Pages
from keepwell_memory.records import TOPICS, Fact, topic_key, typed, validation
from keepwell_memory.records.typed import M
from keepwell_memory.records.validation import Time
from keepwell_memory.tables import Table
from keepwell_memory.upkeep.work_queue import backlog
from keepwell_memory.views import fields, filters, topics
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.topics import By, Part, Topic, Total

SHOWN = 100
"""A total counts as showing so many of its facts. Among more, it gives none away."""

Where = Mapping[str, Any] | None


class ReadingFacts(Reader):
    """Lists the facts that hold, and adds them up."""

    def profile_as(self, model: type[M], *, as_of: Time | None = None, where: Where = None) -> M:
        """A pydantic model, filled from the facts that have its fields as keys.

        Args:
            model: Its class.
            as_of: As they stood then.
            where: Leave out the facts of other projects, as for `recall`.
        """
        keys = {name.casefold() for name in model.model_fields}
        with self._store.search() as view:
            keyed = [fact for fact in view.facts.values() if (fact.key or "").casefold() in keys]
        keyed = Fence(fields.parse(where)).admitted(keyed)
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
        page = validation.page(limit, offset)

        def is_wanted(fact: Fact) -> bool:
            in_topic = topic is None or topic_key(fact.topic) == topic_key(topic)
            in_category = category in (None, fact.category)
            return fact.holds(at) and in_topic and in_category and (findings or not fact.finding)

        with self._store.read() as transaction:
            held = filter(self._store.fence.admits, transaction.facts_begun_by(at))
            found = list(islice(filter(is_wanted, held), page.start, page.stop))
        return Table(self._given(found))

    def coming_up(self) -> list[tuple[date, Fact]]:
        """What is ahead, going on or soon due, each after its next day. The soonest is first."""
        today = self.now().date()
        days = ((filters.next_day(fact, today, 366), fact) for fact in self._dated())
        ahead = sorted(((day, fact) for day, fact in days if day), key=lambda pair: pair[0])
        self._shown(fact.id for _, fact in ahead)
        return ahead

    def overdue(self) -> Table[Fact]:
        """The facts that hold and are past their `due` day, the longest overdue first."""
        now = self.now()
        late = [f for f in self._dated() if f.due and f.due < now.date() and f.holds(now)]
        return Table(self._given(sorted(late, key=lambda fact: fact.due or date.max)))

    def _dated(self) -> list[Fact]:
        """The user's events and deadlines, among the facts that hold or are announced."""
        with self._store.search() as view:
            dated = view["own"] & (view["event"] | (view["deadline"] > 0))
            rows = np.flatnonzero(topics.holding(view, self._store.fence) & dated)
            return topics.facts(view, rows)

    def topics(self, *, where: Where = None) -> Table[Topic]:
        """The names under which the facts that hold are filed, the latest first.

        Args:
            where: Count only the facts that meet this filter, as for `recall`.
        """
        self._shown([TOPICS])
        with self._store.search() as view:
            allowed = topics.holding(view, self._store.fence, fields.parse(where))
            return Table(topics.listed(view, allowed))

    def tally(
        self,
        topic: str,
        *,
        tag: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        by: By | None = None,
        where: Where = None,
    ) -> Table[Total]:
        """The total of a topic's amounts, for each unit. A topic with no amounts is only counted.

        Args:
            topic: Its name, in any case.
            tag: Only the facts that have it.
            since: Only from then on. A fact counts on the day that it happened, or else was said.
            until: And before then.
            by: A row for each "day", "week", "month" or "tag". Weeks count from `since`, or else
                from Monday.
            where: Only the facts that meet this filter, as for `recall`.
        """
        store = self._store
        part = self._part(tag, since, until, by)
        with store.search() as view:
            allowed = topics.holding(view, store.fence, fields.parse(where))
            rows = topics.rows_of(view, allowed, validation.name(topic, "The topic"), part)
            entries = topics.entries(view, rows, part, self.now().date())
            found = topics.totals(entries, part, backlog(store, view, self._thread))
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
        store = self._store
        part = self._part(tag, since, until, by)
        room = validation.count(budget, "The budget")
        skipped = validation.count(offset, "The offset")
        with store.search() as view:
            allowed = topics.holding(view, store.fence)
            unread = backlog(store, view, self._thread)
            pages = Pages(view, allowed, self.now(), cited=True, unread=unread)
            text, ids, *_ = pages.page(validation.name(topic, "The topic"), part, room, skipped)
        self._shown(ids)
        return text

    def _part(self, tag: str | None, since: Time | None, until: Time | None, by: By | None) -> Part:
        if by not in (None, *get_args(By)):
            raise InvalidInputError('`by` must be "day", "week", "month" or "tag".')
        tag = tag and validation.name(tag, "The tag")
        return Part(tag, self._optional_time(since), self._optional_time(until), by)
