"""Nearest neighbours by meaning: Chroma, and an exact scan of what it has not taken in yet."""

import logging
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.errors import StoreError
from keepwell_memory.minilm import Vectors
from keepwell_memory.views.growing import Growing

if TYPE_CHECKING:
    from chromadb import Collection

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

AT_ONCE = 600
"""A history of up to this many passages is loaded before its first search."""
BATCH = 50
"""Chroma holds the GIL while it adds, so the background takes small steps."""

log = logging.getLogger(__name__)
_background = ThreadPoolExecutor(1, "keepwell-chroma")


def best(scores: NDArray[Any], count: int) -> Rows:
    """Where the highest scores are, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(-scores, count)[:count]


class VectorIndex:
    """A row has one or more passages, and each of those a vector."""

    def __init__(self) -> None:
        self.signs: list[bytes] = []
        """For each passage, the signs of its words' vectors."""
        self._vectors = Growing(np.float32)
        self._row = Growing(np.intp)
        self._first = Growing(np.intp)
        self._first.extend([0])
        self._sum: Any = 0
        self._chroma: Collection | None = None
        self._loaded = 0
        self._loading = threading.Lock()

    def extend(self, rows: Sequence[tuple[Vectors, list[bytes]]]) -> None:
        if rows:
            for vectors, signs in rows:
                self.check(vectors)
                self._vectors.extend(vectors)
                self.signs += signs
            counts, known = [len(vectors) for vectors, _ in rows], len(self._first.array) - 1
            self._sum += self._vectors.array[-sum(counts) :].sum(axis=0)
            self._row.extend(np.repeat(np.arange(known, known + len(rows)), counts))
            self._first.extend(self._first.array[-1] + np.cumsum(counts))

    @property
    def mean(self) -> Vectors:
        """What this user's texts have in common. Of a few texts, it is too early to say."""
        return np.asarray(self._sum / (len(self._vectors.array) + 20), np.float32)

    def passages(self, rows: Rows) -> tuple[Rows, Rows]:
        """The passages of the rows, one row after another, and where each row's begin."""
        first = self._first.array[rows]
        counts = self._first.array[rows + 1] - first
        starts = np.cumsum(counts) - counts
        return np.repeat(first - starts, counts) + np.arange(counts.sum()), starts

    def __getitem__(self, passages: Rows) -> Vectors:
        return self._vectors.array[passages]

    def nearest(self, query: Vectors, count: int, allowed: Mask) -> Rows:
        """The allowed rows of about `count` nearest passages. Never under a third as many rows."""
        vectors, row = self._vectors.array, self._row.array
        if not self._loaded and len(vectors) <= AT_ONCE:
            self._load(AT_ONCE)
        loaded, found = self._loaded, []
        if self._chroma and loaded:
            hits = self._chroma.query(query, n_results=count, include=[])
            found = list(map(int, hits["ids"][0]))
        rows: Rows = np.unique(row[[*found, *(loaded + best(vectors[loaded:] @ query, count))]])
        rows = rows[allowed[rows]]
        if len(vectors) - loaded >= BATCH and self._loading.acquire(blocking=False):
            _load_later(weakref.ref(self))
        if len(rows) < min(count // 3, int(np.count_nonzero(allowed))):
            return self.scan(query, count, allowed)
        return rows

    def scan(self, query: Vectors, count: int, allowed: Mask) -> Rows:
        """Exactly the nearest of the allowed rows."""
        if not len(rows := np.flatnonzero(allowed)):
            return rows
        passages, starts = self.passages(rows)
        few = len(passages) < len(self._vectors.array) // 4
        scores = self[passages] @ query if few else (self._vectors.array @ query)[passages]
        return rows[best(np.maximum.reduceat(scores, starts), count)]

    def check(self, vectors: Vectors) -> None:
        if len(held := self._vectors.array) and held.shape[1] != vectors.shape[-1]:
            raise StoreError(
                f"This store has vectors of {held.shape[1]} dimensions, and its embedder now "
                f"gives {vectors.shape[-1]}. Change the embedder with `keepwell reindex`."
            )

    def _load(self, count: int) -> bool:
        """Gives Chroma the next vectors. Says whether a full batch is still waiting."""
        from keepwell_memory.views.chroma import new_collection

        if self._chroma is None:
            self._chroma = new_collection()
        batch = self._vectors.array[self._loaded : self._loaded + count]
        ids = [str(n) for n in range(self._loaded, self._loaded + len(batch))]
        self._chroma.add(ids, batch)
        self._loaded += len(batch)
        return len(self._vectors.array) - self._loaded >= BATCH


def _load_later(reference: "weakref.ref[VectorIndex]") -> None:
    """A batch at a time, so that users take turns, and eviction or exit ends the work."""

    def step() -> None:
        if index := reference():
            try:
                if index._load(BATCH):
                    return _load_later(reference)
            except Exception:
                log.exception("Chroma failed to load; the exact scan stands in.")
            index._loading.release()

    with suppress(RuntimeError):  # The interpreter is shutting down.
        _background.submit(step)
