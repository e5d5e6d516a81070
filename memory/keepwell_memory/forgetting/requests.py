"""What is asked to be forgotten. Every way in builds one request, and does nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.forgetting.losses import Forgettable, Losses, sentences_with
from keepwell_memory.records import Message, Passage, Text, topic_key, validation
from keepwell_memory.records.screening import Screen
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.fence import Fence

Quotes = str | Mapping[str, Sequence[str]]
"""Words that are in each of some messages or, by id, in only some of them."""


@dataclass(frozen=True)
class Request:
    """Some items by their `ids`, or a `thread`, or a `topic`."""

    ids: tuple[str, ...] = ()
    """A document's own id stands for all of its passages."""
    thread: str | None = None
    topic: str | None = None
    """Stands for the topic's name, and for its facts of any time."""
    quotes: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """For some of the ids, or for the thread: only the sentences that have any of these words."""
    keep: tuple[str, ...] = ()
    """The ids of items that are to stay as they are."""

    @classmethod
    def of(
        cls,
        screen: Screen,
        ids: Iterable[str] = (),
        *,
        thread: str | None = None,
        topic: str | None = None,
        quote: Quotes | None = None,
        keep: Iterable[str] = (),
    ) -> Self:
        """A request from a caller's arguments, which it checks."""
        ids = validation.labels(ids, "The id")
        keep = validation.labels(keep, "An id to keep")
        thread = None if thread is None else validation.name(str(thread), "The thread")
        topic = None if topic is None else validation.topic(topic)
        if [bool(ids), bool(thread), bool(topic)].count(True) != 1:
            raise InvalidInputError("Give at least one id as `ids`, or a `thread`, or a `topic`.")
        if topic and quote:
            raise InvalidInputError("A quote is of a message, so it doesn't go with a topic.")
        if both := set(ids).intersection(keep):
            raise InvalidInputError(f"{min(both)!r} can't be both forgotten and kept.")
        if quote is not None and not isinstance(quote, Mapping):
            quote = dict.fromkeys(ids or [str(thread)], (quote,))
        quotes = {id: _as_stored(screen, its) for id, its in (quote or {}).items()}
        return cls(ids, thread, topic, quotes, keep)

    @property
    def whole_thread(self) -> str | None:
        """The thread, if all of it is to go."""
        return None if self.quotes else self.thread

    def items(self, losses: Losses, fence: Fence) -> list[Forgettable]:
        """The stored items that the request names, as far as the fence lets them through."""
        found = [item for id in self.ids for item in _named(id, losses, fence)]
        if self.thread:
            found += fence.admitted(losses.view.thread(self.thread))
        if self.topic:
            key = topic_key(self.topic)
            found += fence.admitted(
                f for f in losses.view.facts.values() if topic_key(f.topic) == key
            )
            found += fence.admitted(
                n for n in losses.topic_names.values() if topic_key(n.text) == key
            )
        return [item for item in found if self.sentences(item) != []]

    def sentences(self, item: Forgettable) -> list[Span] | None:
        """The sentences of an item that have the request's quotes. None if all of it is to go."""
        if not isinstance(item, Text):
            return None
        quotes = self.quotes.get(item.id)
        if isinstance(item, Passage) and item.document:
            quotes = quotes or self.quotes.get(item.document)
        elif isinstance(item, Message) and item.thread == self.thread:
            quotes = quotes or self.quotes.get(item.thread)
        if not quotes:
            return None
        return sorted({span for words in quotes for span in sentences_with(words, item.text)})

    def check(self, losses: Losses, fence: Fence, *, has_checkpoints: bool) -> None:
        """Raises an error if the request names what isn't stored, or words that aren't there."""
        for id in self.ids:
            named = _named(id, losses, fence)
            if not named:
                raise NotFoundError(f"Nothing is stored under the id {id!r}.")
            if named[0].id == id and self.sentences(named[0]) == []:
                raise InvalidInputError(f"The message {id!r} doesn't have those words.")
        if self.thread and not fence.admitted(losses.view.thread(self.thread)):
            is_known = has_checkpoints or losses.view.notes.get(self.thread)
            if not is_known:
                raise NotFoundError(f"Nothing is stored of the thread {self.thread!r}.")
        found = self.items(losses, fence)
        if self.topic and not found:
            raise NotFoundError(f"No topic is called {self.topic!r}.")
        if self.quotes and not any(isinstance(item, Text) for item in found):
            raise InvalidInputError(
                "None of these is a message or a document that has those words."
            )


def _named(id: str, losses: Losses, fence: Fence) -> list[Forgettable]:
    """The item with an id or else, if that is a document's, its passages of any time."""
    item = losses.find(id)
    if item and fence.admits(item):
        return [item]
    return [*fence.admitted(losses.view.in_slot(Passage, Passage.slot_of(document=id)))]


def _as_stored(screen: Screen, quotes: Sequence[str]) -> tuple[str, ...]:
    """Quotes as a stored text has them, whether it came in before the app had a screen or after."""
    masked = [mask(validation.text(words, "The quote")) for words in quotes]
    return tuple(dict.fromkeys([*masked, *filter(None, map(screen.text, masked))]))
