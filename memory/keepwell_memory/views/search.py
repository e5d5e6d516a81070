"""A user's messages and facts, indexed by words and by meaning. Each has a row, for good."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from keepwell_memory import dates
from keepwell_memory.account import Change
from keepwell_memory.embedder import unpack
from keepwell_memory.records import Fact, Item, Message, searchable
from keepwell_memory.terms import terms
from keepwell_memory.views import traits
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.lexical import LexicalIndex
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Finder, Mask, Rows, VectorIndex

_BLANK = Message(thread="", role="system", text="", at=datetime.min.replace(tzinfo=UTC))


@dataclass
class Mentions:
    """Which rows name which entities, as far as that was asked, for one edition of the entities."""

    edition: object = None
    named: dict[int, list[str]] = field(default_factory=dict)
    rows: dict[str, tuple[int, Rows]] = field(default_factory=dict)
    """For an entity, how many rows were searched, and those that name it."""


class SearchView:
    kinds: ClassVar[tuple[type[Item], ...]] = (Message, Fact)

    def __init__(self, new_finder: Callable[[], Finder]) -> None:
        self.items: list[Message | Fact] = []
        self.rows: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.summaries: dict[str, Message] = {}
        self.speakers: dict[str, int] = {}
        self.lexical = LexicalIndex()
        self.vectors = VectorIndex(new_finder)
        self.spoken_of = Growing(np.int32)
        """The days that texts speak of: row, first day, last day."""
        self.mentions = Mentions()
        self._traits = {name: Growing(kind) for name, kind in traits.COLUMNS.items()}
        self._last_in_thread: dict[str, int] = {}
        self._covered: tuple[list[int], list[int]] | None = None

    def __getitem__(self, trait: str) -> NDArray[Any]:
        return self._traits[trait].array

    def apply(self, changes: Sequence[Change]) -> None:
        start, packed = len(self.items), []
        for item, vector, digest in changes:
            if not isinstance(item, Message | Fact):
                self._forget(item.id)
                continue
            if isinstance(item, Fact):
                self.facts[item.id] = item
            if (row := self.rows.get(item.id)) is None:
                assert vector, "an item and its vector are written in one transaction"
                self.rows[item.id] = len(self.items)
                self.items.append(item)
                packed.append((vector, digest))
            else:
                self.items[row] = item
                for name, value in traits.of(item).items():
                    self[name][row] = value
        new = self.items[start:]
        self.summaries |= {m.id: m for m in new if isinstance(m, Message) and m.sources}
        self.vectors.extend([(*unpack(vector), digest) for vector, digest in packed])
        novelty = self.lexical.extend([terms(searchable(item)) for item in new])
        values = [{**traits.of(item), "novelty": n} for item, n in zip(new, novelty, strict=True)]
        for name, column in self._traits.items():
            column.extend([each.get(name, NONE if name in traits.LINKS else 0) for each in values])
        for row, item in enumerate(new, start):
            self._link(row, item)

    def _forget(self, id: str) -> None:
        """Its row stays, blank and never live."""
        if (row := self.rows.pop(id, None)) is not None:
            self.items[row], self["until"][row] = _BLANK, -np.inf
            self.vectors.forget(row)
            self.facts.pop(id, None)
            self.summaries.pop(id, None)
        self._covered = None

    def _link(self, row: int, item: Message | Fact) -> None:
        said = item.at if isinstance(item, Message) else item.since
        self.spoken_of.extend([(row, *span) for span in dates.spans(item.text[:2000], said.date())])
        self["thread"][row] = row
        if isinstance(item, Fact):
            return
        if item.name and item.role not in ("tool", "document"):
            self["speaker"][row] = self.speakers.setdefault(item.name, len(self.speakers))
        if item.sources:
            self._covered = None
            return
        if (previous := self._last_in_thread.get(item.thread)) is not None:
            self["previous"][row], self["next"][previous] = previous, row
            self["position"][row] = self["position"][previous] + 1
            self["thread"][row] = self["thread"][previous]
        self._last_in_thread[item.thread] = row
        for id in item.recalled:
            if id in self.rows:
                self["uses"][self.rows[id]] += 1

    def threads(self) -> dict[str, list[Message]]:
        """Each thread's messages in the order said, without reading the ledger again."""
        found = defaultdict(list)
        for row in np.argsort(self["since"], kind="stable").tolist():
            if isinstance(item := self.items[row], Message) and item.thread and not item.until:
                found[item.thread].append(item)
        return found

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
            stood_for = (id for summary in self.summaries.values() for id in summary.sources)
            rows = [self.rows[id] for id in stood_for if id in self.rows]
            self._covered = [self.rows[id] for id in self.summaries], rows
        mask = np.zeros(len(self.items), bool)
        mask[self._covered[originals]] = True
        return mask

    def outdated(self, at: datetime) -> set[str]:
        """The ids of messages that gave rise to a fact which has ended."""
        rows = np.flatnonzero((self["until"] <= at.timestamp()) & self["fact"])
        ids = {source for row in rows for source in self.items[row].sources}
        return ids | {id for id, s in self.summaries.items() if not ids.isdisjoint(s.sources)}
