"""A user's messages and facts, indexed by words and by meaning. Each has a row, for good."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import ClassVar

import numpy as np

from keepwell_memory.embedder import unpack
from keepwell_memory.ledger import Change
from keepwell_memory.records import Fact, Item, Message, searchable
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.lexical import LexicalIndex
from keepwell_memory.views.vectors import Mask, VectorIndex


class SearchView:
    kinds: ClassVar[tuple[type[Item], ...]] = (Message, Fact)

    def __init__(self) -> None:
        self.items: list[Message | Fact] = []
        self.rows: dict[str, int] = {}
        self.facts: dict[str, Fact] = {}
        self.lexical = LexicalIndex()
        self.vectors = VectorIndex()
        self._spans = Growing(np.float64)

    def apply(self, changes: Sequence[Change]) -> None:
        start, vectors = len(self.items), []
        for item, vector in changes:
            assert isinstance(item, Message | Fact)
            if isinstance(item, Fact):
                self.facts[item.id] = item
            if (row := self.rows.get(item.id)) is None:
                self.rows[item.id] = len(self.items)
                self.items.append(item)
                assert vector, "an item and its vector are written in one transaction"
                vectors.append(unpack(vector))
            else:
                self.items[row] = item
                self._spans.array[row] = _span(item)
        self._spans.extend([_span(item) for item in self.items[start:]])
        self.lexical.extend([searchable(item) for item in self.items[start:]])
        self.vectors.extend(vectors)

    def live(self, as_of: datetime | None) -> Mask:
        """The messages that had been said, and the facts that held."""
        if not self.items:
            return np.zeros(0, bool)
        since, until = self._spans.array.T
        at = (as_of or datetime.now(UTC)).timestamp()
        # Another machine's clock may be ahead; its messages are still found at once.
        begun = (since <= at) | (np.isnan(until) & (as_of is None))
        return np.asarray(begun & ~(until <= at))

    def outdated(self, at: datetime) -> set[str]:
        """The ids of messages that gave rise to a fact which has ended."""
        ended = (f for f in self.facts.values() if f.since <= at and not f.holds(at))
        return {source for fact in ended for source in fact.sources}


def _span(item: Message | Fact) -> tuple[float, float]:
    if isinstance(item, Message):
        return item.at.timestamp(), math.nan
    ends = [end.timestamp() for end in (item.until, item.expires) if end]
    return item.since.timestamp(), min(ends, default=math.inf)
