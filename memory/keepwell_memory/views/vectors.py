"""Nearest neighbours by meaning: Chroma, and an exact scan of what it has not taken in yet."""

import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.errors import StoreError
from keepwell_memory.process import forks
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


class UnavailableError(Exception):
    """A backend can't be relied on. A new one starts again."""


class VectorBackend(Protocol):
    """Chroma, as one index uses it. It takes the passages in order."""

    loaded: int
    worth_loading: int

    @property
    def ready(self) -> bool: ...
    def add(self, batch: Vectors, keys: Sequence[str]) -> None: ...
    def discard(self, key: str) -> None: ...
    def query(self, vector: Vectors, count: int) -> list[int]: ...


class InProcess:
    loaded, worth_loading, ready = 0, BATCH, True

    @cached_property
    def _collection(self) -> "Collection":
        with forks.postponed():  # A child can't finish an import that its parent began.
            from keepwell_memory.views.chroma import new_collection

            return new_collection()

    def add(self, batch: Vectors, keys: Sequence[str]) -> None:
        self._collection.add([str(self.loaded + n) for n in range(len(batch))], batch)
        self.loaded += len(batch)

    def discard(self, key: str) -> None:
        """It is in no file, and its row is never allowed again."""

    def query(self, vector: Vectors, count: int) -> list[int]:
        return list(map(int, self._collection.query(vector, n_results=count, include=[])["ids"][0]))


class VectorIndex:
    """A row has one or more passages, and each of those a vector."""

    def __init__(self, new_backend: Callable[[], VectorBackend]) -> None:
        self.signs: list[bytes] = []
        """For each passage, the signs of its words' vectors."""
        self._vectors = Growing(np.float32)
        self._row = Growing(np.intp)
        self._first = Growing(np.intp)
        self._first.extend([0])
        self._sum: Any = 0
        self._keys: list[str] = []
        self._new_backend, self._backend = new_backend, new_backend()
        self._loading = threading.Lock()

    def extend(self, rows: Sequence[tuple[Vectors, list[bytes], bytes]]) -> None:
        if rows:
            for vectors, signs, digest in rows:
                self.check(vectors)
                self._keys += [f"{digest.hex()}:{n}" for n in range(len(vectors))]
                self._vectors.extend(vectors)
                self.signs += signs
            counts, known = [len(vectors) for vectors, *_ in rows], len(self._first.array) - 1
            self._sum += self._vectors.array[-sum(counts) :].sum(axis=0)
            self._row.extend(np.repeat(np.arange(known, known + len(rows)), counts))
            self._first.extend(self._first.array[-1] + np.cumsum(counts))

    def forget(self, row: int) -> None:
        for passage in range(*self._first.array[row : row + 2]):
            self._backend.discard(self._keys[passage])
            self._keys[passage] = ""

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
        found, loaded = self._ask(query, count)
        rows: Rows = np.unique(row[[*found, *(loaded + best(vectors[loaded:] @ query, count))]])
        rows = rows[allowed[rows]]
        if self._is_behind and self._loading.acquire(blocking=False):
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

    def nearness(self, rows: Rows, others: Rows) -> Vectors:
        """For each row, the highest cosine between one of its passages and one of the others'."""
        passages, starts = self.passages(rows)
        theirs = self[self.passages(others)[0][:200]].T
        few = len(passages) < len(self._vectors.array) // 4
        cosines = self[passages] @ theirs if few else (self._vectors.array @ theirs)[passages]
        return np.asarray(np.maximum.reduceat(cosines.max(axis=1), starts))

    def check(self, vectors: Vectors) -> None:
        if len(held := self._vectors.array) and held.shape[1] != vectors.shape[-1]:
            raise StoreError(
                f"This store has vectors of {held.shape[1]} dimensions, and its embedder now "
                f"gives {vectors.shape[-1]}. Change the embedder with `keepwell reindex`."
            )

    def _ask(self, query: Vectors, count: int) -> tuple[list[int], int]:
        """Chroma's nearest passages, and how many passages it has taken in."""
        backend, total = self._backend, len(self._vectors.array)
        try:
            if (
                not backend.loaded
                and total <= AT_ONCE
                and backend.ready
                and not self._loading.locked()
            ):
                self._load(backend, AT_ONCE)
            loaded = backend.loaded
            return backend.query(query, count) if loaded else [], loaded
        except UnavailableError:
            self._backend = self._new_backend()
            return [], 0

    def _load(self, backend: VectorBackend, count: int) -> None:
        batch = self._vectors.array[(start := backend.loaded) : start + count]
        backend.add(batch, self._keys[start : start + len(batch)])

    @property
    def _is_behind(self) -> bool:
        return len(self._vectors.array) - self._backend.loaded >= self._backend.worth_loading


def _load_later(reference: "weakref.ref[VectorIndex]") -> None:
    """A batch at a time, so that users take turns, and eviction or exit ends the work."""

    def step() -> None:
        if index := reference():
            try:
                index._load(index._backend, BATCH)
                if index._is_behind:
                    return _load_later(reference)
            except (UnavailableError, StoreError):
                index._backend = index._new_backend()
            except Exception:
                log.exception("Chroma failed to load; the exact scan stands in.")
            index._loading.release()

    with suppress(RuntimeError):  # The interpreter is shutting down.
        _background.submit(step)


def _start_child() -> None:
    """No thread survives a fork. Chroma would wait for its own, so the exact scan stands in."""
    global _background
    _background = ThreadPoolExecutor(1, "keepwell-chroma")
    if "chromadb" in sys.modules:
        InProcess.ready, InProcess.worth_loading = False, sys.maxsize


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
