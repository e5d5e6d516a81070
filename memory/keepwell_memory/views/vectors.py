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

from keepwell_memory.embedder import Vectors
from keepwell_memory.errors import StoreError
from keepwell_memory.views.growing import Growing

if TYPE_CHECKING:
    from langchain_chroma import Chroma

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
    """A row has one vector for each of its passages."""

    def __init__(self) -> None:
        self._vectors = Growing(np.float32)
        self._row = Growing(np.intp)
        self._bounds = [0]
        self._chroma: Chroma | None = None
        self._loaded = 0
        self._loading = threading.Lock()

    def extend(self, rows: Sequence[Vectors]) -> None:
        for vectors in rows:
            self._check(vectors)
            self._row.extend([len(self._bounds) - 1] * len(vectors))
            self._vectors.extend(vectors)
            self._bounds.append(self._bounds[-1] + len(vectors))

    def of(self, row: int) -> Vectors:
        return self._vectors.array[self._bounds[row] : self._bounds[row + 1]]

    def nearest(self, query: Vectors, count: int, allowed: Mask) -> Rows:
        """At least `count` of the allowed rows if there are that many, the nearest among them."""
        self._check(query)
        vectors, row = self._vectors.array, self._row.array
        if not self._loaded and len(vectors) <= AT_ONCE:
            self._load(AT_ONCE)
        loaded, found = self._loaded, []
        if self._chroma and loaded:
            hits = self._chroma.similarity_search_by_vector(query.tolist(), 2 * count)
            found = [int(hit.page_content) for hit in hits]
        rows = np.unique(row[[*found, *(loaded + best(vectors[loaded:] @ query, 2 * count))]])
        rows = rows[allowed[rows]]
        if len(rows) < min(count, allowed.sum()):
            scores = np.maximum.reduceat(vectors @ query, self._bounds[:-1])
            rows = np.flatnonzero(allowed)[best(scores[allowed], count)]
        if len(vectors) - loaded >= BATCH and self._loading.acquire(blocking=False):
            _load_later(weakref.ref(self))
        return rows

    def _check(self, vectors: Vectors) -> None:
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
        # The wrapper can't add ready vectors, and drops hits that have no document.
        self._chroma._collection.add(ids=ids, documents=ids, embeddings=batch)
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
