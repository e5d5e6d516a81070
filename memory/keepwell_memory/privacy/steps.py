"""What is asked to be forgotten, and the steps of a plan for that. A step has no text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import CUT, DOCUMENT, Message
from keepwell_memory.text import sentences
from keepwell_memory.text.sentences import Span

Fate = Literal["chosen", "goes", "edited", "suspect"]
Quotes = str | Mapping[str, Sequence[str]]
"""Words that are in each of some messages or, by id, in only some of them."""


@dataclass(frozen=True)
class Request:
    ids: tuple[str, ...] = ()
    thread: str | None = None
    quotes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For some of the ids or the thread: only the sentences that have any of these words."""

    @classmethod
    def of(cls, ids: Iterable[str], thread: str | None = None, quote: Quotes | None = None) -> Self:
        if not (ids := validation.labels(ids, "The id")) and thread is None:
            raise InvalidInputError("Give at least one id.")
        thread = None if thread is None else validation.name(str(thread), "The thread")
        if quote is not None and not isinstance(quote, Mapping):
            quote = dict.fromkeys(ids or [str(thread)], (quote,))
        quotes = {
            id: tuple(validation.content(words, "The quote") for words in its)
            for id, its in (quote or {}).items()
        }
        return cls(ids, thread, quotes)

    def quotes_for(self, message: Message) -> tuple[str, ...]:
        """A passage has those of its document."""
        return self.quotes.get(message.id) or self.quotes.get(
            message.thread.removeprefix(DOCUMENT), ()
        )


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
    """How many cuts it had before. With one more, these places are no longer right."""
    blanked: bool = False
    """It loses its `source`."""
    reworded: bool = False
    """A fact takes the words of a message that stays."""
    hidden: bool = False
    """It is outside the run's filter, so it is listed without its text."""

    @property
    def effect(self) -> object:
        return (self.cuts, self.blanked, self.reworded) if self.fate == "edited" else "goes"

    def lost(self, text: str) -> str:
        """What goes of the item's text."""
        return " ".join(text[start:end] for start, end in self.cuts) or text

    def left(self, text: str) -> str:
        return sentences.replaced(text, self.cuts, CUT)
