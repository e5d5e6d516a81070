"""Lessons: findings that say what to do in a situation."""

from dataclasses import dataclass, field, fields
from typing import Annotated

from keepwell_memory.records.facts import Fact
from keepwell_memory.records.words import Holds, Ids

THEN = " → "
"""Stands in a lesson's text between its situation and its advice."""
LESSON = "lesson"
"""The category of every lesson."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Lesson(Fact):
    """What to do in a situation. It is a fact in all else: judged, ended, exported and forgotten.

    Each of its statements is one run, and rests on all the steps that it cites.
    """

    finding: bool = True
    category: Annotated[str | None, Holds.LABEL] = LESSON
    statements: Annotated[tuple["Lesson", ...], Holds.RECORDS] = field(
        default=(), compare=False, repr=False
    )
    """One statement for each run. Empty if the lesson is its own only statement."""
    copies: Ids = field(default=(), compare=False, repr=False)
    """Each copy that was made for a shared scope, as "scope/id". It may have gone since."""

    @staticmethod
    def text_for(when: str, do: str) -> str:
        """A lesson's text, which has both of its parts."""
        return when.strip().replace(THEN.strip(), "->") + THEN + do.strip()

    @property
    def when(self) -> str:
        """The situation."""
        return self.text.partition(THEN)[0]

    @property
    def do(self) -> str:
        """What to do in it."""
        return self.text.partition(THEN)[2]

    @property
    def seen(self) -> str | None:
        """The call and the result that last showed it. `source` is the same."""
        return self.source

    def next_version(self, new: Fact) -> "Lesson":
        """A correction is a lesson too. If it names no situation, that stays."""
        given = {each.name: getattr(new, each.name) for each in fields(Fact)}
        text = new.text if THEN in new.text else self.text_for(self.when, new.text)
        given.update(text=text, finding=True, source=self.seen)
        return Lesson(**given)
