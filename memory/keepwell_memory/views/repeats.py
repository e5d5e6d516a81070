"""Old messages that say the same. Recall gives the latest for all of them, and says how often.

Two are the same only if they have the very same words and numbers, in order. So no model is
needed, and nothing that could be asked for is lost.
"""

from collections.abc import Hashable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from keepwell_memory.records import Message
from keepwell_memory.text.terms import fold
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.vectors import Mask, Rows

AGE = timedelta(days=30)
FEWEST = 3
TERMS = range(3, 200)
"""A shorter message, such as "Yes, thanks", means what its neighbours make of it."""
_WORD = regex.compile(r"\w+|[^\w\s](?=\s?\d)")


class Repeated(NamedTuple):
    """How often a message was said, and on which day first."""

    times: int
    since: str

    def __str__(self) -> str:
        return f"said {self.times} times since {self.since}"


class Groups(NamedTuple):
    """The rows that repeat others, in order of their group and then of their time."""

    rows: Rows
    numbers: NDArray[np.intp]
    """For each of those rows, its group's."""

    @property
    def earlier(self) -> Rows:
        """All the rows but the latest of each group, which stands for them."""
        return np.asarray(self.rows[:-1][self.numbers[:-1] == self.numbers[1:]])

    def beside(self, row: int) -> Rows:
        """The rows of one's group, oldest first. Empty if it is in none."""
        found = self.numbers[self.rows == row]
        return np.asarray(self.rows[self.numbers == found[0]] if len(found) else self.rows[:0])


NO_GROUPS = Groups(np.zeros(0, np.intp), np.zeros(0, np.intp))


class Repeats:
    """Notes which rows say the same, as a view takes them in."""

    def __init__(self) -> None:
        self._unmatched: dict[int, int | None] = {}
        """By the hash of a wording, the one row that has it. None once there are several."""
        self._group_numbers: dict[Hashable, int] = {}
        self._rows = Growing(np.intp)
        self._numbers = Growing(np.intp)

    def add(self, row: int, terms: list[str], items: list[Any]) -> None:
        """Takes in a message's row. Its exact words are read only if another has its `terms`."""
        if len(terms) not in TERMS:
            return
        wording = hash(tuple(terms))
        first = self._unmatched.setdefault(wording, row)
        if first == row:
            return
        self._unmatched[wording] = None
        for each in [row] if first is None else [first, row]:
            if isinstance(message := items[each], Message) and len(set(terms)) in TERMS:
                said = hash((wording, message.role, message.name, _words(message.text)))
                self._rows.extend([each])
                self._numbers.extend([self._group_numbers.setdefault(said, each)])

    def groups(self, live: Mask, since: NDArray[np.float64], now: datetime) -> Groups:
        """The live messages that are old enough, and have been said often enough."""
        rows, numbers = self._rows.array, self._numbers.array
        counted = live[rows] & (since[rows] < (now - AGE).timestamp())
        rows, numbers = rows[counted], numbers[counted]
        often = np.bincount(numbers)[numbers] >= FEWEST
        rows, numbers = rows[often], numbers[often]
        order = np.lexsort((rows, since[rows], numbers))
        return Groups(rows[order], numbers[order])


def _words(text: str) -> tuple[str, ...]:
    """A text's words, and numbers with their signs. An article at the very start may differ."""
    words = tuple(_WORD.findall(fold(text)))
    return words[1:] if words[:1] in (("the",), ("a",)) else words
