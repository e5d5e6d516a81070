"""The list from which a person confirms what is forgotten: in a chat, a terminal or a page."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from keepwell_memory.privacy import exposure
from keepwell_memory.privacy.forgetting import Receipt
from keepwell_memory.recall import describe
from keepwell_memory.records import Item, Message
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import excerpt, quote
from keepwell_memory.user import UserMemory

MOST_SUSPECTS = 20


@dataclass(frozen=True)
class Entry:
    id: str
    fate: Literal["chosen", "goes", "edited", "suspect"]
    reason: str
    ticked: bool
    cuts: tuple[Span, ...] = ()
    """For an edited message, the sentences that it loses."""

    @property
    def has_the_same_words(self) -> bool:
        return self.reason == exposure.SAME_WORDS


@dataclass(frozen=True)
class Checklist:
    """What is ticked goes or loses sentences, and no other message is touched. It has no text."""

    entries: tuple[Entry, ...]
    thread: str | None = None
    """If a whole conversation was chosen."""
    more_suspects: int = 0

    @classmethod
    def of(cls, user: UserMemory, ids: Collection[str] = (), *, thread: str | None = None) -> Self:
        """From a dry run of forgetting the items with these `ids`, or else a `thread`."""
        dry = (
            user.forget_thread(thread, dry_run=True) if thread else user.forget(*ids, dry_run=True)
        )
        why = dry.reasons
        entries = [
            *(Entry(id, "chosen", why[id], True) for id in dry.ids if id in ids),
            *(Entry(id, "goes", why[id], True) for id in dry.ids if id not in ids),
            *(Entry(id, "edited", why[id], True, tuple(dry.cuts[id])) for id in dry.edited),
            *(Entry(id, "suspect", why[id], False) for id in dry.suspects[:MOST_SUSPECTS]),
        ]
        return cls(tuple(entries), thread, max(0, len(dry.suspects) - MOST_SUSPECTS))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """From what `dataclasses.asdict` made of one."""
        return cls(**{**saved, "entries": tuple(Entry(**entry) for entry in saved["entries"])})

    @property
    def ticked(self) -> list[str]:
        return [entry.id for entry in self.entries if entry.ticked]

    @property
    def suspects(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.fate == "suspect"]

    def with_ticks(self, ids: Iterable[str]) -> Self:
        """With just these ticked."""
        ticked = set(ids)
        return replace(self, entries=tuple(replace(e, ticked=e.id in ticked) for e in self.entries))

    def toggled(self, answer: str) -> Self | None:
        """After an answer such as "2, 5". None if it isn't the numbers of some entries."""
        if not re.fullmatch(r"[\s,]*(\d{1,6}\b[\s,.]*)+", answer):
            return None
        numbered = {number: entry.id for number, entry in enumerate(self.entries, 1)}
        numbers = set(map(int, re.findall(r"\d+", answer)))
        if not numbers <= numbered.keys():
            return None
        return self.with_ticks({*self.ticked} ^ {numbered[number] for number in numbers})

    def lines(self, user: UserMemory) -> dict[str, str]:
        """By id, a numbered line for each entry that is still stored."""
        items = user.get(entry.id for entry in self.entries)
        return {
            entry.id: f"{number}. [{'x' if entry.ticked else ' '}] {_line(entry, items[entry.id])}"
            for number, entry in enumerate(self.entries, 1)
            if entry.id in items
        }

    def carry_out(self, user: UserMemory) -> Receipt:
        """Forgets what is ticked."""
        ticked = [entry for entry in self.entries if entry.ticked]
        whole = [entry.id for entry in ticked if entry.fate != "edited"]
        confirmed = Receipt({"": whole}, [], edited=[e.id for e in ticked if e.fate == "edited"])
        keep = [entry.id for entry in self.entries if not entry.ticked]
        added = list(user.get(e.id for e in ticked if e.fate in ("chosen", "suspect")))
        if not any(entry.fate == "chosen" for entry in ticked) and not self.thread:
            added = list(user.get(whole))
        receipt = Receipt({}, [])
        if self.thread:
            receipt = user.forget_thread(self.thread, keep=keep, confirmed=confirmed)
            added = list(user.get(added))
        return (
            receipt.plus(user.forget(*added, keep=keep, confirmed=confirmed)) if added else receipt
        )


def _line(entry: Entry, item: Item) -> str:
    if isinstance(item, Message) and entry.cuts:
        lost = " ".join(item.text[start:end] for start, end in entry.cuts)
        return f"{item.at.date()} {item.role}, only: {quote(excerpt(lost, 120))} {entry.reason}"
    return f"{describe.briefly(item).removeprefix('- ')} {entry.reason}"
