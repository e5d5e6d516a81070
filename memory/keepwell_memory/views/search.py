"""A user's messages and facts, indexed by words and by meaning. Each text has a row, for good."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.embeddings.embedder import Embedder, unpack
from keepwell_memory.ledger.transaction import Change
from keepwell_memory.records import (
    DIGEST,
    Fact,
    Forgotten,
    Item,
    Message,
    Shown,
    Title,
    searchable,
    topic_key,
)
from keepwell_memory.text import dates, foreign_dates, languages, wording
from keepwell_memory.views import traits
from keepwell_memory.views.fields import Condition, FieldIndex
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.keywords import KeywordIndex
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Embedded, Mask, Rows, VectorBackend, VectorIndex
from keepwell_memory.views.versions import ended_for_good

_BLANK = Message(thread="", role="system", text="", at=datetime.min.replace(tzinfo=UTC))


@dataclass
class Mentions:
    """Which rows name which entities, as far as that was asked, for one edition of the entities."""

    edition: object = None
    named: dict[int, list[str]] = field(default_factory=dict)
    rows: dict[str, tuple[int, Rows]] = field(default_factory=dict)
    """For an entity, how many rows were searched, and those that name it."""


class SearchView:
    kinds: ClassVar[tuple[type[Item], ...]] = (Message, Fact, Shown, Title)

    def __init__(self, new_backend: Callable[[], VectorBackend], embedder: Embedder) -> None:
        self.embedder = embedder
        self.items: list[Message | Fact] = []
        self.rows: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.topics: dict[str, int] = {}
        """By `topic_key`, the number that the trait `topic` has for it."""
        self.summaries: dict[str, Message] = {}
        self.forgotten: dict[str, Forgotten] = {}
        self.notes: dict[str, list[Shown]] = defaultdict(list)
        """By thread."""
        self.titles: dict[str, Title] = {}
        """Likewise."""
        self.replies_that_saw: dict[str, list[int]] = defaultdict(list)
        """By the id of what was in their prompt."""
        self._renamed: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self.embedded: dict[bytes, int] = {}
        """By the digest of a text, a row that has its vectors."""
        self.speakers: dict[str, int] = {}
        self.keywords = KeywordIndex()
        self.vectors = VectorIndex(new_backend)
        self.waiting: set[int] = set()
        """The rows whose vectors are still to come."""
        self.fields = FieldIndex(self.items)
        self._spoken_of, self._dated_up_to = Growing(np.int32), 0
        self.mentions = Mentions()
        self._traits = {name: Growing(kind) for name, kind in traits.COLUMNS.items()}
        self._digests: list[bytes] = []
        self._threads: dict[str, list[int]] = defaultdict(list)
        self._disordered: set[str] = set()
        self._covered: tuple[list[int], list[int]] | None = None
        self._outdated: tuple[int, dict[str, list[str]]] | None = None

    def __getitem__(self, trait: str) -> NDArray[Any]:
        return self._traits[trait].array

    def get(self, id: str) -> Message | Fact | None:
        return self.items[self.rows[id]] if id in self.rows else None

    def thread(self, name: str) -> list[Message]:
        """Its messages in the order said, those that are set aside too."""
        return [cast(Message, self.items[row]) for row in self._threads.get(name, ())]

    def renamed_from(self, thread: str, id: str) -> list[Message]:
        """The messages that came to a thread with this id, and are stored under another."""
        found = map(self.get, self._renamed.get((thread, id), ()))
        return [message for message in found if isinstance(message, Message)]

    def has_forgotten_in(self, thread: bytes) -> bool:
        """By the digest of a thread."""
        return any(gone.thread == thread for gone in self.forgotten.values())

    def has_expired(self, id: str) -> bool:
        """Whether the item with this id was destroyed only for its age."""
        return id in self.forgotten and self.forgotten[id].expired

    def digests(self, thread: str) -> list[Message]:
        """A conversation has one for each project that it was in."""
        return [each for each in self.thread(DIGEST + thread) if each.role == "digest"]

    def of_role(self, role: str) -> Mask:
        return np.asarray(self["role"] == traits.ROLES.index(role))

    def passing(self, where: Sequence[Condition]) -> Mask:
        """The rows that meet a filter. A digest does if all of its conversation does."""
        mask = self.fields.passing(where)
        for row in np.flatnonzero(self.of_role("digest") & (self["until"] > 0)).tolist():
            said = self.thread_rows(cast(Message, self.items[row]).thread.removeprefix(DIGEST))
            mask[row] = mask[said].all()
        return mask

    def thread_rows(self, name: str) -> list[int]:
        return self._threads.get(name, [])

    def thread_names(self, role: str) -> list[str]:
        """Of those whose first message has this role."""
        firsts = ((name, self.items[rows[0]]) for name, rows in self._threads.items() if rows)
        return [name for name, first in firsts if getattr(first, "role", None) == role]

    def threads(self) -> dict[str, list[Message]]:
        """Each thread's current messages, without reading the ledger again."""
        current = {
            name: [m for m in self.thread(name) if not (m.aside or m.until)]
            for name in self._threads
        }
        return {name: messages for name, messages in current.items() if messages}

    # Keeping up with the ledger

    def apply(self, changes: Sequence[Change]) -> None:
        new: dict[str, Change] = {}
        arrived: dict[int, Change] = {}
        for change in changes:
            item = change.item
            if not (isinstance(item, Message) and item.spoken):
                self._outdated = None
            if not isinstance(item, Message | Fact):
                self._apply_other(item)
            elif (row := self.rows.get(item.id)) is None:
                new[item.id] = change
            elif self._digests[row] == change.digest:
                self._update(row, item)
                arrived[row] = change
            else:  # It has lost sentences, and gets a new row.
                self._blank(item.id)
                new[item.id] = change
        late = {row: change for row, change in arrived.items() if row in self.waiting}
        self._fill({row: self._unpacked(change)[0] for row, change in late.items()})
        if new:
            self._extend(list(new.values()))
        while self._disordered:
            self._relink(self._disordered.pop())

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
        """A change that this process made has no vectors, if the view has the same text already."""
        if change.vector:
            vectors, signs, words = unpack(change.vector)
            return Embedded(vectors, signs, change.digest), words
        if change.digest not in self.embedded:
            return None, b""
        passages, _ = self.vectors.passages(np.array([self.embedded[change.digest]]))
        vectors = self.vectors[passages].astype("<f2").tobytes()
        return Embedded(vectors, self.vectors.signs(passages), change.digest), b""

    def _fill(self, given: dict[int, Embedded | None]) -> None:
        if not (found := {row: embedded for row, embedded in given.items() if embedded}):
            return
        self.vectors.fill(rows := list(found), list(found.values()))
        self.waiting.difference_update(rows)
        self.embedded |= {self._digests[row]: row for row in rows}
        own = np.array(rows)[self["own"][rows]]
        passages, starts = self.vectors.passages(own)
        kinds = self.embedder.kinds("message", self.vectors[passages[starts]]) if len(own) else {}
        self["like_a_preference"][own] = kinds.get("preference", 0)

    def _extend(self, new: list[Change]) -> None:
        start, items = len(self.items), cast(list[Message | Fact], [change.item for change in new])
        embedded, stored = zip(*map(self._unpacked, new), strict=True)
        wordings = [
            words if wording.is_current(words) else wording.of(searchable(item))
            for item, words in zip(items, stored, strict=True)
        ]
        self.items += items
        self._digests += [change.digest for change in new]
        columns = traits.of(items)
        columns |= traits.of_wordings(wordings, columns["own"])
        columns["novelty"] = self.keywords.extend(list(map(wording.terms, wordings)))
        for name, column in self._traits.items():
            blank = NONE if name in traits.LINKS else 0
            column.extend(columns[name] if name in columns else np.full(len(items), blank))
        self["thread"][start:] = np.arange(start, len(self.items))
        self.vectors.add_rows(len(new))
        self.waiting.update(range(start, len(self.items)))
        self._fill(dict(enumerate(embedded, start)))
        for row, item in enumerate(items, start):
            self._index(row, item, in_bulk=len(items) > 50)

    def _update(self, row: int, item: Message | Fact) -> None:
        self.items[row] = item
        self.fields.changed(row)
        for name, [value] in traits.of([item]).items():
            self[name][row] = value
        if isinstance(item, Fact):
            self._file(row, item)
        elif item.sources:
            self.summaries[item.id], self._covered = item, None
        else:
            self._disordered.add(item.thread)

    def _blank(self, id: str) -> None:
        """Its row stays, empty and never live."""
        if (row := self.rows.pop(id, None)) is None:
            return
        if isinstance(item := self.items[row], Message) and not item.sources:
            self._disordered.add(item.thread)
        self.items[row], self["until"][row] = _BLANK, -np.inf
        self.vectors.forget(row)
        self.waiting.discard(row)
        self.embedded.pop(self._digests[row], None)
        self.facts.pop(id, None)
        self.summaries.pop(id, None)
        self._covered = None

    def _index(self, row: int, item: Message | Fact, in_bulk: bool) -> None:
        self.rows[item.id] = row
        self.forgotten.pop(item.id, None)  # An expired id may be used again.
        if isinstance(item, Fact):
            self._file(row, item)
            return
        if item.name and item.role not in ("tool", "document", "store"):
            self["speaker"][row] = self.speakers.setdefault(item.name, len(self.speakers))
        if item.sources:
            self.summaries[item.id], self._covered = item, None
            return
        if item.given_id:
            self._renamed[item.thread, item.given_id][item.id] = None
        for id in item.recalled:
            self.replies_that_saw[id].append(row)
            if id in self.rows:
                self["uses"][self.rows[id]] += 1
        if in_bulk:
            self._threads[item.thread].append(row)
            self._disordered.add(item.thread)
        else:
            self._link(row, item)

    def _file(self, row: int, fact: Fact) -> None:
        self.facts[fact.id] = fact
        self["topic"][row] = self.topics.setdefault(topic_key(fact.topic), len(self.topics))
        self["amount"][row], self["unit"][row] = fact.amount, fact.unit
        self["tags"][row] = tuple({*map(str.casefold, fact.tags)}) or (None,)
        self["happened"][row] = fact.day.toordinal()
        self["last_day"][row] = (date.max if fact.yearly else fact.through or fact.day).toordinal()

    def _link(self, row: int, message: Message) -> None:
        """Puts a message at the end of its thread, where nearly all belong."""
        rows = self._threads[message.thread]
        if rows:
            last = cast(Message, self.items[previous := rows[-1]])
            if message.aside or last.aside or last.order > message.order:
                self._disordered.add(message.thread)
            self["previous"][row], self["next"][previous] = previous, row
            self["position"][row] = self["position"][previous] + 1
            self["thread"][row] = self["thread"][previous]
        rows.append(row)

    def _relink(self, thread: str) -> None:
        rows = np.array([r for r in self._threads[thread] if self.items[r] is not _BLANK], np.intp)
        rows = rows[np.lexsort((self["serial"][rows], self["since"][rows]))]
        self._threads[thread] = rows.tolist()
        self["previous"][rows] = self["next"][rows] = NONE
        current = rows[self["until"][rows] > -np.inf]
        self["previous"][current[1:]], self["next"][current[:-1]] = current[:-1], current[1:]
        self["position"][current] = np.arange(len(current))
        self["thread"][rows] = rows[:1]

    def unembedded(self, count: int) -> list[Message | Fact]:
        """Some of those whose vectors are still to come: the user's own first, and the newest."""
        rows = np.fromiter(self.waiting, np.intp)
        rows = rows[np.lexsort((-self["since"][rows], ~self["own"][rows]))]
        return [self.items[row] for row in rows[:count]]

    # For ranking

    def spoken_of(self) -> NDArray[np.int32]:
        """The days that texts speak of: row, first day, last day. Read when a query has a date."""
        for row in range(self._dated_up_to, len(self.items)):
            item, day = self.items[row], date.fromordinal(self["day"][row])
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

        before, after = step("previous", rows), step("next", rows)
        return np.stack([step("previous", before), before, after, step("next", after)])

    def live(self, as_of: datetime | None) -> Mask:
        """The messages that had been said, and the facts that held."""
        at = (as_of or datetime.now(UTC)).timestamp()
        # Another machine's clock may be ahead; its messages are still found at once.
        begun = (self["since"] <= at) | (~self["fact"] & (as_of is None))
        return np.asarray(begun & (at < self["until"]))

    def compressed(self, *, originals: bool) -> Mask:
        """The messages that summaries stand for, or else those summaries."""
        if self._covered is None:
            current = (summary for summary in self.summaries.values() if not summary.aside)
            stood_for = (id for summary in current for id in summary.sources)
            rows = [self.rows[id] for id in stood_for if id in self.rows]
            self._covered = [self.rows[id] for id in self.summaries], rows
        mask = np.zeros(len(self.items), bool)
        mask[self._covered[originals]] = True
        return mask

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
        for said in [m for id in texts if isinstance(m := self.get(id), Message)]:
            for digest in self.digests(said.thread):
                texts[digest.id] += texts[said.id]
        for id, summary in self.summaries.items() if texts else ():
            if its := [text for source in summary.sources for text in texts.get(source, ())]:
                texts[id] = its
        return dict(texts)
