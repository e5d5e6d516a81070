"""Nearest neighbours by meaning: Chroma, and an exact scan of what it has not taken in yet."""

import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import numpy.ma  # Else `unique` imports it, and a fork meanwhile would hang the child.
from numpy.typing import NDArray

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.errors import StoreError
from keepwell_memory.process import background, forks
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.views.growing import Growing

if TYPE_CHECKING:
    from chromadb import Collection

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

NOT_YET = -2
"""The passage of a row whose vectors are still to come. It is near to nothing."""
BATCH = 50
"""Passages to load in one step.

Chroma holds the GIL while it adds, so the background takes small steps, between turns.
"""

log = logging.getLogger(__name__)


def best(scores: NDArray[Any], count: int) -> Rows:
    """Where the highest scores are, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(-scores, count)[:count]


class Embedded(NamedTuple):
    """A text's passages: their vectors at half precision, and the signs of their words'."""

    vectors: bytes
    signs: list[bytes]
    digest: bytes


class UnavailableError(Exception):
    """A backend can't be relied on. A new one starts again."""


class VectorBackend(Protocol):
    """Chroma, as one index uses it. It takes the passages in order."""

    loaded: int
    usable: bool
    holds_the_gil: bool

    def add(self, batch: Vectors, keys: Sequence[str]) -> None: ...
    def discard(self, key: str) -> None: ...
    def query(self, vector: Vectors, count: int) -> list[int]: ...


class InProcess:
    """A backend on an in-memory Chroma collection."""

    loaded = 0
    usable = True
    holds_the_gil = True

    @cached_property
    def _collection(self) -> "Collection":
        with forks.postponed():  # A child can't finish an import that its parent began.
            from keepwell_memory.views.chroma import new_collection

            return new_collection()

    def add(self, batch: Vectors, keys: Sequence[str]) -> None:
        self._collection.add([str(self.loaded + n) for n in range(len(batch))], batch)
        self.loaded += len(batch)

    def discard(self, key: str) -> None:
        """Does nothing: the vector is in no file, and its row is never allowed again."""

    def query(self, vector: Vectors, count: int) -> list[int]:
        [ids] = self._collection.query(vector, n_results=count, include=[])["ids"]
        return [int(id) for id in ids]


class VectorIndex:
    """Finds rows by meaning. A row has one or more passages, and each of those a vector."""

    def __init__(self, new_backend: Callable[[], VectorBackend]) -> None:
        self._signs: list[bytes] = []
        self._vectors = Growing(np.float32)
        self._row = Growing(np.intp)
        self._first = Growing(np.intp)
        self._count = Growing(np.intp)
        self._sum: Any = 0
        self._digests: list[bytes] = []
        """For each passage, the digest of its text. Empty once it is forgotten."""
        self._new_backend = new_backend
        self._backend = new_backend()
        self._loading = threading.Lock()
        self._width = 1
        self._size_when_asked: int | None = None

    def add_rows(self, count: int) -> None:
        self._first.extend(np.full(count, NOT_YET))
        self._count.extend(np.ones(count))

    def fill(self, rows: Sequence[int], embedded: Sequence[Embedded]) -> None:
        if not rows:
            return
        counts = np.array([len(each.signs) for each in embedded])
        vectors: Any = np.frombuffer(b"".join([each.vectors for each in embedded]), "<f2")
        vectors = vectors.reshape(counts.sum(), -1).astype(np.float32)
        self.check(vectors)
        self._first.array[rows] = len(self._row.array) + counts.cumsum() - counts
        self._count.array[rows] = counts
        self._digests += [each.digest for each in embedded for _ in each.signs]
        self._signs += [signs for each in embedded for signs in each.signs]
        self._row.extend(np.repeat(rows, counts))
        self._vectors.extend(vectors)
        self._sum += vectors.sum(axis=0)

    def forget(self, row: int) -> None:
        first = self._first.array[row]
        if first != NOT_YET:
            for passage in range(first, first + self._count.array[row]):
                self._backend.discard(self._key(passage))
                self._digests[passage] = b""

    def _key(self, passage: int) -> str:
        digest = self._digests[passage]
        first = self._first.array[self._row.array[passage]]
        return f"{digest.hex()}:{passage - first}" if digest else ""

    def signs(self, passages: Rows) -> list[bytes]:
        """For each passage, the signs of its words' vectors."""
        return [b"" if n == NOT_YET else self._signs[n] for n in passages.tolist()]

    @property
    def mean(self) -> Vectors:
        """What this user's texts have in common. Of a few texts, it is too early to say."""
        total = self._sum + np.zeros(self._width, np.float32)
        return np.asarray(total / (len(self._vectors.array) + 20), np.float32)

    def passages(self, rows: Rows) -> tuple[Rows, Rows]:
        """The passages of the rows, one row after another, and where each row's begin."""
        first, counts = self._first.array[rows], self._count.array[rows]
        starts = np.cumsum(counts) - counts
        return np.repeat(first - starts, counts) + np.arange(counts.sum()), starts

    def __getitem__(self, passages: Rows) -> Vectors:
        there = passages != NOT_YET
        if there.all() and len(passages):
            return self._vectors.array[passages]
        vectors = np.zeros((len(passages), self._width), np.float32)
        if there.any():
            vectors[there] = self._vectors.array[passages[there]]
        return vectors

    def nearest(self, query: Vectors, count: int, allowed: Mask) -> Rows:
        """The allowed rows of about `count` nearest passages. Never under a third as many rows."""
        vectors, row = self._vectors.array, self._row.array
        if self._is_worth_loading() and self._loading.acquire(blocking=False):
            _load_later(weakref.ref(self))
        self._size_when_asked = len(row)
        allowed_count = int(np.count_nonzero(allowed))
        if not len(row) or allowed_count < len(allowed) // 3:  # Chroma knows nothing of filters.
            return self.scan(query, count, allowed)
        found, loaded = self._ask(query, count)
        not_loaded = loaded + best(vectors[loaded:] @ query, count)
        rows: Rows = np.unique(row[[*found, *not_loaded]])
        rows = rows[allowed[rows]]
        if len(rows) < min(count // 3, allowed_count):
            return self.scan(query, count, allowed)
        return rows

    def scan(self, query: Vectors, count: int, allowed: Mask) -> Rows:
        """Exactly the nearest of the allowed rows."""
        rows = np.flatnonzero(allowed)
        if len(rows) <= count:
            return rows
        passages, starts = self.passages(rows)
        scores = np.maximum.reduceat(self._dots(passages, query), starts)
        return rows[best(scores, count)]

    def nearness(self, rows: Rows, others: Rows) -> Vectors:
        """For each row, the highest cosine between one of its passages and one of the others'."""
        passages, starts = self.passages(rows)
        other_passages, _ = self.passages(others)
        cosines = self._dots(passages, self[other_passages[:200]].T)
        return np.asarray(np.maximum.reduceat(cosines.max(axis=1), starts))

    def _dots(self, passages: Rows, others: Vectors) -> Vectors:
        """The dot products of the passages' vectors with `others`.

        Of many passages, it is quicker to multiply all than to pick them out.
        """
        if len(passages) <= len(self._vectors.array) // 4 or NOT_YET in passages:
            return self[passages] @ others
        return np.asarray((self._vectors.array @ others)[passages])

    def check(self, vectors: Vectors) -> None:
        """Raises `StoreError` if the vectors are of another width than those in the index."""
        if len(self._vectors.array) and self._width != vectors.shape[-1]:
            raise StoreError(
                f"This store has vectors of {self._width} dimensions, and its embedder now "
                f"gives {vectors.shape[-1]}. Change the embedder with `keepwell reindex`."
            )
        self._width = vectors.shape[-1]

    def _ask(self, query: Vectors, count: int) -> tuple[list[int], int]:
        """Chroma's nearest passages, and how many passages it has taken in."""
        try:
            loaded = self._backend.loaded
            found = self._backend.query(query, count) if loaded else []
            return found, loaded
        except UnavailableError:
            self._backend = self._new_backend()
            return [], 0

    def _load(self, backend: VectorBackend, count: int) -> None:
        start = backend.loaded
        batch = self._vectors.array[start : start + count]
        backend.add(batch, [self._key(start + n) for n in range(len(batch))])

    @property
    def _behind(self) -> int:
        return len(self._vectors.array) - self._backend.loaded

    def _is_worth_loading(self) -> bool:
        """Whether to load the newest passages into Chroma now.

        A chat adds two passages a turn. They go in together, or when the writing has paused.
        """
        if self._size_when_asked is None:  # A process that asks only once has no use for Chroma.
            return False
        has_paused = self._size_when_asked == len(self._vectors.array)
        at_once = has_paused or not self._backend.loaded
        return self._backend.usable and self._behind >= (1 if at_once else BATCH)


def _load_later(reference: "weakref.ref[VectorIndex]") -> None:
    """Loads an index's passages into Chroma in the background.

    It goes a batch at a time, so that users take turns, and eviction or exit ends the work.
    """

    def step() -> None:
        index = reference()
        if not index or background.is_ending():
            return
        try:
            if not index._backend.holds_the_gil or background.is_quiet():
                index._load(index._backend, BATCH)
            if index._behind:
                _load_later(reference)
                return
        except (UnavailableError, StoreError):
            index._backend = index._new_backend()
        except Exception:
            if not background.is_ending():
                log.exception("Chroma failed to load; the exact scan stands in.")
        index._loading.release()

    background.later(step)


def _start_child() -> None:
    """Has a forked child use the exact scan. Chroma would wait for threads that the child lacks."""
    if "chromadb" in sys.modules:
        InProcess.usable = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
