"""A user's texts and facts, indexed by words and by meaning. Each has a row, for good."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.embeddings.embedder import Embedder, unpack
from keepwell_memory.ledger.reading import Change
from keepwell_memory.records import (
    Digest,
    Fact,
    Forgotten,
    Indexed,
    Item,
    KeyedValue,
    Lesson,
    Message,
    Namespace,
    Shown,
    Text,
    Title,
    searchable,
    topic_key,
    words,
)
from keepwell_memory.text import dates, foreign_dates, languages, wording
from keepwell_memory.views import traits
from keepwell_memory.views.fields import Condition, FieldIndex
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.keywords import KeywordIndex
from keepwell_memory.views.repeats import Groups, Repeated, Repeats
from keepwell_memory.views.sequences import Sequences
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Embedded, Mask, Rows, VectorBackend, VectorIndex
from keepwell_memory.views.versions import ended_for_good

T = TypeVar("T", bound=Text)

_BLANK = Message(thread="", role="system", text="", at=datetime.min.replace(tzinfo=UTC))
"""Stands in the row of what has been destroyed."""


@dataclass
class Mentions:
    """Which rows name which entities, as far as that was asked, for one edition of the entities."""

    edition: object = None
    named: dict[int, list[str]] = field(default_factory=dict)
    rows: dict[str, tuple[int, Rows]] = field(default_factory=dict)
    """For an entity, how many rows were searched, and those that name it."""


class SearchView:
    """What recall searches. `view["since"]` gives one of the columns that traits.py names."""

    kinds: ClassVar[tuple[type[Item], ...]] = (Message, Fact, Shown, Title)
    """`Message` stands for all four texts, which share its kind."""

    def __init__(self, new_backend: Callable[[], VectorBackend], embedder: Embedder) -> None:
        self.embedder = embedder
        self.items: list[Indexed] = []
        self.rows: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.topics: dict[str, int] = {}
        """By `topic_key`, the number that the trait `topic` has for a topic."""
        self.originals: dict[str, str] = {}
        """By the id of its copy in a shared scope, the id of one of this user's lessons."""
        self.forgotten: dict[str, Forgotten] = {}
        self.notes: dict[str, list[Shown]] = defaultdict(list)
        """By thread, the notes of what it was shown."""
        self.titles: dict[str, Title] = {}
        """By thread, its title."""
        self.replies_that_saw: dict[str, list[int]] = defaultdict(list)
        """By the id of an item, the rows of the replies that had it in their prompt."""
        self.results: dict[tuple[str, str], str] = {}
        """By a thread and the id of a call in it, the id of its latest result."""
        self.embedded: dict[bytes, int] = {}
        """By the digest of a text, a row that has its vectors."""
        self.speakers: dict[str, int] = {}
        self.keywords = KeywordIndex()
        self.vectors = VectorIndex(new_backend)
        self.waiting: set[int] = set()
        """The rows whose vectors are still to come."""
        self.fields = FieldIndex(self.items)
        self.mentions = Mentions()
        self._traits = {name: Growing(kind) for name, kind in traits.COLUMNS.items()}
        self._text_digests: list[bytes] = []
        self._unindexed: dict[int, str] = {}
        self._sequences = Sequences(self.__getitem__)
        self._repeats = Repeats()
        self._renamed: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._keyed: dict[tuple[Namespace, str], dict[str, None]] = defaultdict(dict)
        self._spoken_of = Growing(np.int32)
        self._dated_up_to = 0
        self._outdated: tuple[int, dict[str, list[str]]] | None = None

    def __getitem__(self, trait: str) -> NDArray[Any]:
        return self._traits[trait].array

    def get(self, id: str) -> Indexed | None:
        return self.items[self.rows[id]] if id in self.rows else None

    def unindexed(self, row: int) -> str:
        """A row's words that keyword search doesn't have, such as its metadata."""
        if row not in self._unindexed:
            self._unindexed[row] = words.all_of(self.items[row], besides=["text", "topic"])
        return self._unindexed[row]

    def has_expired(self, id: str) -> bool:
        """Whether the item with this id was destroyed only for its age."""
        return id in self.forgotten and self.forgotten[id].expired

    def has_forgotten_in(self, thread: bytes) -> bool:
        """Whether a message was destroyed in the thread that has this digest."""
        return any(gone.thread == thread for gone in self.forgotten.values())

    def of_role(self, role: str) -> Mask:
        return np.asarray(self["role"] == traits.ROLES.index(role))

    def passing(self, where: Sequence[Condition]) -> Mask:
        """The rows that meet a filter. A digest does if all of its conversation does."""
        mask = self.fields.passing(where)
        for row in np.flatnonzero(self.of_role(Digest.role) & (self["until"] > 0)).tolist():
            said = self.thread_rows(cast(Digest, self.items[row]).thread)
            mask[row] = mask[said].all()
        return mask

    # Threads, documents and namespaces

    def slot_rows(self, kind: type[Text], slot: str) -> list[int]:
        """The rows of a type's texts in one slot, in order, those that are set aside too."""
        return self._sequences.rows(kind, slot)

    def in_slot(self, kind: type[T], slot: str) -> list[T]:
        """The texts of `slot_rows`."""
        return [cast(T, self.items[row]) for row in self._sequences.rows(kind, slot)]

    def slots(self, kind: type[Text]) -> list[str]:
        """The slots in which a type has any text."""
        return self._sequences.slots(kind)

    def thread_rows(self, name: str) -> list[int]:
        return self._sequences.rows(Message, name)

    def thread(self, name: str) -> list[Message]:
        """A thread's messages in the order said, those that are set aside too."""
        return self.in_slot(Message, name)

    def current(self, thread: str) -> list[Message]:
        """The messages of a thread's current branch, without reading the ledger again."""
        return [message for message in self.thread(thread) if not (message.aside or message.until)]

    def digests(self, thread: str) -> list[Digest]:
        return self.in_slot(Digest, Digest.slot_of(thread))

    def renamed_from(self, thread: str, id: str) -> list[Message]:
        """The messages that came to a thread with this id, and are stored under another."""
        found = map(self.get, self._renamed.get((thread, id), ()))
        return [message for message in found if isinstance(message, Message)]

    def under_key(self, namespace: Namespace, key: str) -> list[KeyedValue]:
        """The values under a key. Each project may have one."""
        found = map(self.get, self._keyed.get((namespace, key), ()))
        return [value for value in found if isinstance(value, KeyedValue)]

    # Keeping up with the ledger

    def apply(self, changes: Sequence[Change]) -> None:
        new: dict[str, Change] = {}
        arrived: dict[int, Change] = {}
        for change in changes:
            item = change.item
            if not isinstance(item, Message):
                self._outdated = None
            if not isinstance(item, Indexed):
                self._apply_other(item)
            elif (row := self.rows.get(item.id)) is None:
                new[item.id] = change
            elif self._text_digests[row] == change.digest:
                self._update(row, item)
                arrived[row] = change
            else:  # Its text has changed, so it gets a new row.
                self._blank(item.id)
                new[item.id] = change
        late = {row: change for row, change in arrived.items() if row in self.waiting}
        self._fill({row: self._unpacked(change)[0] for row, change in late.items()})
        if new:
            self._extend(list(new.values()))
        self._sequences.put_in_order()

    def _apply_other(self, item: Item | Forgotten) -> None:
        match item:
            case Title():
                self.titles[item.thread] = item
            case Shown():
                self.notes[item.thread].append(item)
            case Forgotten(id, Title.kind):
                self.titles = {name: title for name, title in self.titles.items() if title.id != id}
            case Forgotten(id, Shown.kind):
                for notes in self.notes.values():
                    notes[:] = [note for note in notes if note.id != id]
            case Forgotten():
                self._blank(item.id)
                self.forgotten[item.id] = item

    def _unpacked(self, change: Change) -> tuple[Embedded | None, bytes]:
        """A change's vectors and stored wording.

        One that this process made comes without, if the view has the same text already.
        """
        if change.vector:
            vectors, signs, worded = unpack(change.vector)
            return Embedded(vectors, signs, change.digest), worded
        if change.digest not in self.embedded:
            return None, b""
        passages, _ = self.vectors.passages(np.array([self.embedded[change.digest]]))
        vectors = self.vectors[passages].astype("<f2").tobytes()
        return Embedded(vectors, self.vectors.signs(passages), change.digest), b""

    def _fill(self, given: dict[int, Embedded | None]) -> None:
        """Gives rows their vectors."""
        found = {row: embedded for row, embedded in given.items() if embedded}
        if not found:
            return
        rows = list(found)
        self.vectors.fill(rows, list(found.values()))
        self.waiting.difference_update(rows)
        self.embedded |= {self._text_digests[row]: row for row in rows}
        own = np.array(rows)[self["own"][rows]]
        passages, starts = self.vectors.passages(own)
        kinds = self.embedder.kinds("message", self.vectors[passages[starts]]) if len(own) else {}
        self["like_a_preference"][own] = kinds.get("preference", 0)

    def _extend(self, new: list[Change]) -> None:
        """Gives each of the changed items a new row."""
        start = len(self.items)
        items = cast(list[Indexed], [change.item for change in new])
        embedded, stored = zip(*map(self._unpacked, new), strict=True)
        wordings = [
            worded if wording.is_current(worded) else wording.of(searchable(item))
            for item, worded in zip(items, stored, strict=True)
        ]
        terms = list(map(wording.terms, wordings))
        self.items += items
        self._text_digests += [change.digest for change in new]
        columns = traits.of(items)
        columns |= traits.of_wordings(wordings, columns["own"])
        columns["novelty"] = self.keywords.extend(terms)
        for name, column in self._traits.items():
            blank = NONE if name in traits.LINKS else 0
            column.extend(columns[name] if name in columns else np.full(len(items), blank))
        self["thread"][start:] = np.arange(start, len(self.items))
        self.vectors.add_rows(len(new))
        self.waiting.update(range(start, len(self.items)))
        self._fill(dict(enumerate(embedded, start)))
        for row, item in enumerate(items, start):
            self.rows[item.id] = row
            self.forgotten.pop(item.id, None)  # An expired id may be used again.
            if isinstance(item, Fact):
                self._file(row, item)
                continue
            self._sequences.add(row, item, in_bulk=len(items) > 50)
            if isinstance(item, Message):
                self._index_message(row, item)
                self._repeats.add(row, terms[row - start], self.items)
            elif isinstance(item, KeyedValue):
                self._keyed[item.namespace, item.key][item.id] = None

    def _update(self, row: int, item: Indexed) -> None:
        """Takes in an item whose text is as it was."""
        self.items[row] = item
        self._unindexed.pop(row, None)
        self.fields.changed(row)
        for name, [value] in traits.of([item]).items():
            self[name][row] = value
        if isinstance(item, Fact):
            self._file(row, item)
        else:
            self._sequences.changed(item)

    def _blank(self, id: str) -> None:
        """Empties an item's row, which stays and is never live."""
        row = self.rows.pop(id, None)
        if row is None:
            return
        if isinstance(item := self.items[row], Text):
            self._sequences.remove(row, item)
        self.items[row] = _BLANK
        self._unindexed.pop(row, None)
        self["until"][row] = -np.inf
        self.vectors.forget(row)
        self.waiting.discard(row)
        self.embedded.pop(self._text_digests[row], None)
        self.facts.pop(id, None)

    def _index_message(self, row: int, message: Message) -> None:
        if message.name and message.role != "tool":
            self["speaker"][row] = self.speakers.setdefault(message.name, len(self.speakers))
        if message.call and not message.is_call:
            self.results[message.thread, message.call] = message.id
        if message.given_id:
            self._renamed[message.thread, message.given_id][message.id] = None
        for id in message.recalled:
            self.replies_that_saw[id].append(row)
            if id in self.rows:
                self["uses"][self.rows[id]] += 1

    def _file(self, row: int, fact: Fact) -> None:
        self.facts[fact.id] = fact
        self["topic"][row] = self.topics.setdefault(topic_key(fact.topic), len(self.topics))
        self["amount"][row] = fact.amount
        self["unit"][row] = fact.unit
        self["tags"][row] = tuple({tag.casefold() for tag in fact.tags}) or (None,)
        self["happened"][row] = fact.day.toordinal()
        self["last_day"][row] = (date.max if fact.rule else fact.through or fact.day).toordinal()
        self["deadline"][row] = fact.deadline.toordinal() if fact.deadline else 0
        self["repeats"][row] = bool(fact.rule)
        if isinstance(fact, Lesson):
            self.originals |= {key.rpartition("/")[2]: fact.id for key in fact.copies}

    def unembedded(self, count: int) -> list[Indexed]:
        """Some items whose vectors are still to come: the user's own first, and the newest."""
        rows = np.fromiter(self.waiting, np.intp)
        rows = rows[np.lexsort((-self["since"][rows], ~self["own"][rows]))]
        return [self.items[row] for row in rows[:count]]

    # For ranking

    def spoken_of(self) -> NDArray[np.int32]:
        """The days that texts speak of: row, first day, last day. Read when a query has a date."""
        for row in range(self._dated_up_to, len(self.items)):
            item = self.items[row]
            day = date.fromordinal(self["day"][row])
            if not (isinstance(item, Fact) and item.on) and item is not _BLANK:
                text = item.text[:2000]
                text = text if languages.is_english(text) else foreign_dates.in_english(text)
                self._spoken_of.extend([(row, *span) for span in dates.spans(text, day)])
        self._dated_up_to = len(self.items)
        return self._spoken_of.array.reshape(-1, 3)

    def around(self, rows: Rows) -> NDArray[np.intp]:
        """For each row, those two and one before it in its thread, and one and two after."""

        def step(link: str, rows: Rows) -> Rows:
            return np.where(rows == NONE, NONE, self[link][rows])

        before = step("previous", rows)
        after = step("next", rows)
        return np.stack([step("previous", before), before, after, step("next", after)])

    def live(self, as_of: datetime | None) -> Mask:
        """The messages that had been said, and the facts that held."""
        at = (as_of or datetime.now(UTC)).timestamp()
        # Another machine's clock may be ahead; its messages are still found at once.
        begun = (self["since"] <= at) | (~self["fact"] & (as_of is None))
        return np.asarray(begun & (at < self["until"]))

    def repeats(self, now: datetime) -> Groups:
        """The old messages that say what others do."""
        return self._repeats.groups(self["until"] == np.inf, self["since"], now)

    def repeated(self, row: int, groups: Groups) -> Repeated | None:
        """How often a row's words were said, if it is in one of the `groups`."""
        rows = groups.beside(row)
        if not len(rows):
            return None
        return Repeated(len(rows), date.fromordinal(self["day"][rows[0]]).isoformat())

    def outdated(self, at: datetime) -> dict[str, list[str]]:
        """By the id of a message, the texts of the facts from it that have ended, and stay so."""
        until = self["until"]
        rows = np.flatnonzero(self["fact"] & (-np.inf < until) & (until <= at.timestamp()))
        if self._outdated is None or self._outdated[0] != len(rows):
            facts = [cast(Fact, self.items[row]) for row in rows]
            self._outdated = len(rows), self._by_source(ended_for_good(facts, self.facts, at))
        return self._outdated[1]

    def _by_source(self, facts: Iterable[Fact]) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = defaultdict(list)
        for fact in facts:
            for source in fact.sources:
                texts[source].append(fact.text)
        for id in list(texts):
            if isinstance(message := self.get(id), Message):
                for digest in self.digests(message.thread):
                    texts[digest.id] += texts[id]
        return dict(texts)
