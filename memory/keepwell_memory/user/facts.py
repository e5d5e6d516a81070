"""Stating a user's facts, and changing them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from keepwell_memory.reader.base import Reader
from keepwell_memory.records import Ending, Fact, new_id, project_of, validation
from keepwell_memory.records.validation import Time
from keepwell_memory.text import cues
from keepwell_memory.views import versions
from keepwell_memory.writes import claims, facts, relations


class WritingFacts(Reader):
    """Facts are corrected and ended here. Their history stays."""

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        category: str | None = None,
        importance: float = 0.5,
        tags: Iterable[str] = (),
        sources: Iterable[str] = (),
        quote: str | None = None,
        at: Time | None = None,
        expires: Time | None = None,
        finding: bool = False,
        changeable: bool | None = None,
        on: date | str | None = None,
        through: date | str | None = None,
        yearly: bool = False,
        metadata: Mapping[str, Any] | None = None,
        within: Mapping[str, Any] | None = None,
        source: str | None = None,
        topic: str | None = None,
        value: Any = None,
        unit: str | None = None,
        formula: str | None = None,
        repeats: str | None = None,
        starts: Time | None = None,
        due: date | str | None = None,
        id: str | None = None,
    ) -> Fact | None:
        """Stores an exact fact. It returns None if the screen withholds it, or its id is forgotten.

        Args:
            text: One statement that makes sense by itself.
            key: For what has one value at a time. A later fact with this key supersedes it.
            category: Such as "health" or "work". A standing "instruction" is one to follow.
            importance: From 0 to 1. From 0.7, it is in the profile, and so in every prompt.
            tags: For `recall(tags=...)`.
            sources: The ids of the messages that state it.
            quote: Their words that do. With it, forgetting the fact takes only those sentences.
            at: When it was said, if not now.
            expires: When it stops holding.
            finding: It came from the assistant or a tool, and not from the user.
            changeable: It may stop being true without anyone saying so, like an address.
            on: For an event, its day.
            through: Its last day, if it lasts several.
            yearly: It comes again each year, like a birthday.
            metadata: Your own JSON object, to filter by.
            within: Metadata that is also its project. Each project has keys of its own.
            source: Where it came from, such as a URL.
            topic: The page that it is on, such as "To-do list". By default, its category's.
            value: Any JSON value. A number counts in `tally`. With no key, each is a new amount.
            unit: Of that number, such as "EUR".
            formula: In place of a value, how to work it out, such as "6 * 42 * 1.2".
            repeats: An RFC 5545 rule that begins at `on`, such as "FREQ=WEEKLY". An amount then
                counts once for each of its days so far.
            starts: When it begins to hold, if not at once. What it supersedes holds until then.
            due: The day by which it must be done. After that it is overdue, until it is ended.
            id: Your own for it. The same id again adds nothing, so a retry is safe.
        """
        since = self._time(at)
        begins = self._optional_time(starts)
        day = validation.optional_day(on)
        if repeats is not None:
            day = day or (begins or since).date()
            repeats = validation.rule(repeats, day)
        project = validation.metadata(within)
        fact = Fact(
            id=validation.name(id, "The id") if id else new_id(),
            text=validation.text(text, "The fact", validation.MAX_FACT),
            key=validation.name(key, "The key") if key else None,
            category=validation.name(category, "The category") if category else None,
            importance=validation.share(importance, "Importance"),
            tags=validation.labels(tags, "A tag"),
            sources=validation.labels(sources, "A source"),
            since=since,
            stated=(since,),
            expires=self._optional_time(expires),
            finding=finding,
            on=day,
            through=validation.optional_day(through),
            yearly=yearly,
            repeats=repeats,
            starts=begins,
            deadline=validation.optional_day(due),
            metadata=validation.metadata(metadata) | project,
            project=project_of(project, project),
            source=validation.source(source),
            topic=validation.topic(topic) if topic else "",
            unit=validation.entity(unit, "The unit") if unit else None,
            **validation.amount_fields(value, formula),
        )
        if changeable is None:
            is_done = finding or day or due or fact.amount is not None
            changeable = not is_done and cues.is_changeable(fact.text, fact.key)
        stored = facts.remember(
            self._store, replace(fact, changeable=changeable), self._quote(quote)
        )
        self._shown([stored.id] if stored else ())
        return stored

    def revise(
        self,
        id: str,
        text: str,
        *,
        sources: Iterable[str] = (),
        quote: str | None = None,
        value: Any = None,
        formula: str | None = None,
        unit: str | None = None,
        on: date | str | None = None,
        due: date | str | None = None,
        topic: str | None = None,
    ) -> Fact:
        """Supersedes a fact with a corrected one.

        Args:
            id: Of the fact that holds now.
            text: The corrected statement.
            sources, quote: As for `remember`. By default, it keeps those of the old fact.
            value: Its new value. By default, an amount follows its number in the text.
            formula: In place of a value, how to work it out.
            unit, on, due, topic: As for `remember`. By default, they stay.
        """
        given = Fact(
            text=validation.text(text, "The fact", validation.MAX_FACT),
            since=self.now(),
            unit=validation.entity(unit, "The unit") if unit else None,
            on=validation.optional_day(on),
            deadline=validation.optional_day(due),
            topic=validation.topic(topic) if topic else "",
            **validation.amount_fields(value, formula),
        )
        cited = validation.labels(sources, "A source")
        id = validation.name(id, "The id")
        fact = facts.revise(self._store, id, given, cited, self._quote(quote))
        self._shown([fact.id])
        return fact

    def rename_topic(self, old: str, new: str) -> None:
        """Gives the topic `old` the name `new`. If another has that name, the two become one."""
        facts.rename_topic(self._store, validation.topic(old), validation.topic(new))

    def histories(self) -> list[list[Fact]]:
        """Each fact followed by its earlier versions. Those that hold come first, newest first."""
        with self._store.search() as view:
            stored = list(view.facts.values())
        found = versions.histories(stored)
        now = self.now()
        found.sort(key=lambda history: (history[0].holds(now), history[0].since), reverse=True)
        given = {fact.id for fact in self._given(fact for history in found for fact in history)}
        return [history for history in found if all(fact.id in given for fact in history)]

    def retract(self, id: str, *, at: Time | None = None, source: str | None = None) -> None:
        """Ends a fact or relation that is no longer true. Its history stays.

        Args:
            id: Of the fact or relation.
            at: When it ended, if not now.
            source: The id of the message that says so. If that goes, it holds again.
        """
        relations.retract(
            self._store, validation.name(id, "The id"), self._optional_time(at), source
        )

    def skip(self, id: str, day: date | str, *, source: str | None = None) -> None:
        """Says that a fact that repeats doesn't happen on one of its days, nor count for it.

        Args:
            id: Of the fact.
            day: The day that is left out.
            source: The id of the message that says so. If that goes, the day counts again.
        """
        sources = (source,) if source else ()
        ending = Ending(at=self.now(), only_on=validation.optional_day(day), sources=sources)
        with self._store.write() as transaction:
            facts.skip(transaction, validation.name(id, "The id"), ending)

    def reinstate(self, id: str) -> None:
        """Undoes the retraction of the fact or relation `id`."""
        with self._store.write() as transaction:
            claims.reinstate(transaction, validation.name(id, "The id"))
