"""Which stored message a given one is. Callers reuse ids: across threads, and to edit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from keepwell_memory.credentials import MASK, mask
from keepwell_memory.records import CUT, DEFAULT_THREAD, Forgotten, Item, Message
from keepwell_memory.text.strings import well_formed


@dataclass(frozen=True)
class Identities:
    """What the ledger has, as a view or a transaction knows it."""

    look_up: Callable[[str], Item | Forgotten | None]
    renamed: Callable[[str, str], Iterable[Message]]
    """The messages of a thread that came with an id, and are stored under another."""
    digest: Callable[[str], bytes]

    def find(self, thread: str, id: str, text: str) -> Message | Forgotten | None:
        """This very message, or what is left of it. None if it is new."""
        if not (holder := self.look_up(id)):
            return None
        versions = self.versions(thread, id)
        for version in versions:
            if version.text == text or (version.original and version.original == self.mark(text)):
                return version
        other = self.look_up(self.other_id(thread, id, text))
        if isinstance(other, Message | Forgotten):
            return other
        for version in versions:
            if says_the_same(version.text, text):
                return version
        if isinstance(holder, Forgotten) and holder.thread in (None, self.digest(thread)):
            return holder
        return None

    def versions(self, thread: str, id: str) -> list[Message]:
        """The messages that have come to this thread under this id."""
        holder = self.look_up(id)
        own = [holder] if isinstance(holder, Message) and holder.thread == thread else []
        return [*own, *self.renamed(thread, id)]

    def originals(self, message: Message) -> list[Message]:
        """A message's other versions. With no thread named, an id that is reused is no edit."""
        versions = self.versions(message.thread, message.given_id or message.id)
        return [m for m in versions if m.id != message.id and m.thread != DEFAULT_THREAD]

    def with_free_id(self, new: Message, text: str) -> Message:
        """A new message, under another id if its own is taken. `text` is as it was given."""
        if not self.look_up(new.id):
            return new
        return replace(new, id=self.other_id(new.thread, new.id, text), given_id=new.id)

    def in_place(self, new: Message) -> Message:
        """An edit stands where the original did, and keeps the metadata that it doesn't give."""
        for old in (old for old in self.originals(new) if old.follows == new.parent):
            metadata, project = {**old.metadata, **new.metadata}, new.project or old.project
            return replace(new, at=old.at, serial=old.serial, metadata=metadata, project=project)
        return new

    def mark(self, text: str) -> str:
        """The digest of a text, by which a message that the screen changed is known again."""
        return self.digest(well_formed(mask(text))).hex()

    def other_id(self, thread: str, id: str, text: str) -> str:
        """The id for a message whose own is taken. It is the same each time."""
        return self.digest(f"{thread} {id} {well_formed(text)}").hex()


def says_the_same(stored: str, given: str) -> bool:
    """Whether two texts are equal, but for sentences and credentials that the stored one lost."""
    if stored == given:
        return True
    # A checkpoint gives a text back well formed.
    stored = well_formed(mask(stored))
    given = well_formed(mask(given))
    for mark in (CUT, MASK):
        if stored.count(mark) > given.count(mark):
            return stored != mark and _has_in_order(given, stored.split(mark))
    return stored == given


def _has_in_order(text: str, pieces: list[str]) -> bool:
    first, *middle, last = pieces
    at = len(first)
    for piece in middle:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(first) and text[at:].endswith(last)
