"""What one user's memory should hold. It is plain enough to be right at a glance."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from keepwell_memory.text import sentences

MARKER = re.compile(r"z[qv]\d{4}x")
"""A made-up word. One with a v is the value of a fact, and may be said many times."""


@dataclass
class Text:
    """A message, a passage, a keyed value or a title."""

    text: str
    project: str | None = None
    unread: bool = False
    barred: set[str] = field(default_factory=set)
    """The values that were forgotten while it was unread."""
    source: str | None = None
    """For a tool's result, its call."""
    failed: bool = False
    turn: str | None = None
    """For a step of a loop, the id of its question."""

    def markers(self):
        return MARKER.findall(f"{self.text} {self.source}")


@dataclass(eq=False)
class Statement:
    project: str
    key: str
    """A fact with no key, and an edge, is its own."""
    value: str
    at: tuple[datetime, int]
    source: str | None = None
    quote: str = ""
    ends: bool = False
    void: bool = False
    """It was kept while its source was set aside, and that has been forgotten."""


@dataclass
class Reference:
    texts: dict[str, Text] = field(default_factory=dict)
    branches: dict[str, list[str]] = field(default_factory=dict)
    """By thread, the ids of its current messages."""
    statements: list[Statement] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Of entities."""
    unrecorded: set[str] = field(default_factory=set)
    """What was said with `remember=False`."""
    echoes: set[str] = field(default_factory=set)
    """What replies with `remember=False` have repeated."""
    topics: set[str] = field(default_factory=set)
    """The names of topics that were left unticked, or have outlived their first fact's age."""
    lessons: dict[str, tuple[str, datetime]] = field(default_factory=dict)
    """By id, a lesson's words and when it was learned."""

    def current(self):
        return [id for branch in self.branches.values() for id in branch]

    def counts(self, statement):
        return not statement.void and statement.source in (None, *self.current())

    def holding(self):
        """For each project and key, the last value stated, unless that has been ended since."""
        values = {}
        for each in sorted(filter(self.counts, self.statements), key=lambda each: each.at):
            if not each.ends:
                values[each.project, each.key] = each.value
            elif values.get((each.project, each.key)) == each.value:
                del values[each.project, each.key]
        return sorted((project, value) for (project, _), value in values.items())

    def markers(self):
        texts = [f"{each.text} {each.source}" for each in self.texts.values()]
        texts += [f"{each.value} {each.quote}" for each in self.statements if not each.ends]
        texts += [words for words, _ in self.lessons.values()]
        return {*MARKER.findall(" ".join(texts)), *self.names, *self.unrecorded, *self.topics}

    def is_lost(self, statement):
        source = self.texts.get(statement.source)
        return statement.source and not (source and statement.quote in source.text)

    def forget(self, ids, cuts, claims, spared):
        """Exactly what is ticked. `claims` has the statements of each stored fact and edge.

        Returns the ids of those that had a statement whose words stay.
        """
        counted, outlived = list(filter(self.counts, self.statements)), set()
        for id, spans in cuts.items():
            self.texts[id].text = sentences.replaced(self.texts[id].text, spans, "[forgotten]")
        self.texts = {id: text for id, text in self.texts.items() if id not in ids}
        self.lessons = {id: lesson for id, lesson in self.lessons.items() if id not in ids}
        self.branches = {t: [id for id in its if id not in ids] for t, its in self.branches.items()}
        for id, its in claims.items():
            lost = list(filter(self.is_lost, its))
            outlived |= {id for each in its if not each.ends and each not in lost}
            # What stays, and has lost all its words, stays without a source.
            kept = [each for each in lost if (id in spared if each.ends else id not in outlived)]
            going = its if id in ids else [each for each in lost if each not in kept]
            self.statements = [each for each in self.statements if each not in going]
            for each in kept:
                each.source, each.quote, each.void = None, "", each not in counted
        return outlived

    def expire(self, ids, cutoff, claims):
        """The texts with these `ids`, and what was stated before the cutoff. Nothing later."""
        counted = list(filter(self.counts, self.statements))
        self.unrecorded |= self.echoes & self.markers()
        self.forget(
            {*ids, *(id for id, (_, at) in self.lessons.items() if at < cutoff)}, {}, {}, ()
        )
        for its in claims:
            unsourced = [each for each in its if each.source not in self.texts]
            going = [each for each in unsourced if not each.ends and each.at[0] < cutoff]
            if all(each.ends or each in going for each in its):
                going = its
            self.statements = [each for each in self.statements if each not in going]
            for each in filter(self.is_lost, unsourced):
                each.source, each.quote, each.void = None, "", each not in counted
