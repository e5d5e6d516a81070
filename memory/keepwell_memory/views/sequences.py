"""The order of a view's texts within each thread, document and namespace."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.records import Text
from keepwell_memory.views.traits import NONE

Place = tuple[type, str]
"""A type of text and a slot. So a thread is apart from a document, whatever their names."""


class Sequences:
    """Keeps the traits `previous`, `next`, `position` and `thread` in step with the rows."""

    def __init__(self, column: Callable[[str], NDArray[Any]]) -> None:
        self._column = column
        self._rows: dict[Place, list[int]] = defaultdict(list)
        self._disordered: set[Place] = set()
        self._removed: list[int] = []

    def rows(self, kind: type, slot: str) -> list[int]:
        return self._rows.get((kind, slot), [])

    def slots(self, kind: type) -> list[str]:
        return [slot for (its, slot), rows in self._rows.items() if its is kind and rows]

    def add(self, row: int, text: Text, *, in_bulk: bool) -> None:
        """Puts a text at the end of its sequence, where nearly all belong."""
        place = type(text), text.slot
        rows = self._rows[place]
        if in_bulk or (rows and not self._comes_last(row, rows[-1])):
            self._disordered.add(place)
        elif rows:
            last = rows[-1]
            self._column("previous")[row] = last
            self._column("next")[last] = row
            self._column("position")[row] = self._column("position")[last] + 1
            self._column("thread")[row] = self._column("thread")[last]
        rows.append(row)

    def changed(self, text: Text) -> None:
        self._disordered.add((type(text), text.slot))

    def remove(self, row: int, text: Text) -> None:
        self._removed.append(row)
        self.changed(text)

    def put_in_order(self) -> None:
        """Links each sequence anew in which something was out of order, changed or removed."""
        removed = set(self._removed)
        self._removed.clear()
        while self._disordered:
            place = self._disordered.pop()
            left = np.array([row for row in self._rows[place] if row not in removed], np.intp)
            self._rows[place] = self._linked(left)

    def _comes_last(self, row: int, last: int) -> bool:
        since, serial, until = map(self._column, ("since", "serial", "until"))
        is_aside = until[row] == -np.inf or until[last] == -np.inf
        return not is_aside and (since[last], serial[last]) <= (since[row], serial[row])

    def _linked(self, rows: NDArray[np.intp]) -> list[int]:
        previous, following = map(self._column, ("previous", "next"))
        rows = rows[np.lexsort((self._column("serial")[rows], self._column("since")[rows]))]
        previous[rows] = following[rows] = NONE
        current = rows[self._column("until")[rows] > -np.inf]
        previous[current[1:]] = current[:-1]
        following[current[:-1]] = current[1:]
        self._column("position")[current] = np.arange(len(current))
        self._column("thread")[rows] = rows[:1]
        return list(rows.tolist())
