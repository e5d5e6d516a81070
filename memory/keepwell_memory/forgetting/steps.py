"""The steps of a plan, and the list of them that a person has seen. A step has no text."""

from dataclasses import dataclass
from typing import Literal

from keepwell_memory.forgetting.requests import Request
from keepwell_memory.records import CUT
from keepwell_memory.text import sentences
from keepwell_memory.text.sentences import Span

Fate = Literal["chosen", "suggested", "goes", "edited", "suspect"]
"""In the order listed. A `suggested` item is a suspect that a reviewer has ticked."""


@dataclass(frozen=True)
class Step:
    """What becomes of one item, if it is ticked."""

    id: str
    fate: Fate
    reason: str
    ticked: bool = True
    cuts: tuple[Span, ...] = ()
    """For a message, the sentences that it loses."""
    marks: int = 0
    """How many cuts the item had before. With one more, these places are no longer right."""
    cleared: tuple[str, ...] = ()
    """The fields that the item loses, such as "source" or "metadata.note"."""
    reworded: bool = False
    """A fact takes the words of a message that stays."""
    hidden: bool = False
    """The item is outside the run's filter, so it is listed without its text."""
    scope: str | None = None
    """The item is a lesson's copy in this shared scope."""

    @property
    def effect(self) -> object:
        """Equal for two steps that do the same to an item."""
        return (self.cuts, self.cleared, self.reworded) if self.fate == "edited" else "goes"

    def lost(self, text: str) -> str:
        """What goes of the item's text."""
        return " ".join(text[start:end] for start, end in self.cuts) or text

    def left(self, text: str) -> str:
        """What is left of the item's text."""
        return sentences.replaced(text, self.cuts, CUT)


@dataclass(frozen=True)
class Listing:
    """A request, and the steps for it that a person has been shown, with their ticks."""

    request: Request
    steps: tuple[Step, ...] = ()
    version: int | None = None
    """How far the ledger had come when the steps were listed. None if nobody is asked."""

    @property
    def ticked(self) -> list[str]:
        return [step.id for step in self.steps if step.ticked]

    @property
    def spared(self) -> set[str]:
        """The ids of what is to stay: by the request, or since its step was unticked."""
        unticked = {step.id for step in self.steps if not step.ticked and step.fate != "suspect"}
        return unticked.union(self.request.keep).difference(self.ticked)

    @property
    def takes_nothing(self) -> bool:
        """Whether every step has been unticked. A private thread has none, and still goes."""
        return bool(self.steps) and not self.ticked
