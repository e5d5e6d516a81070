"""Turns texts into the vectors that the ledger stores, with any LangChain `Embeddings`."""

import struct
from collections.abc import Sequence
from itertools import islice

import numpy as np
import regex
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from keepwell_memory.text import well_formed

Vectors = NDArray[np.float32]

PASSAGE = 700
MAX_PASSAGES = 64
"""What follows these in a very long text is found by its words alone."""

_PASSAGE = regex.compile(
    rf"(?s).{{1,{PASSAGE}}}$|.{{{PASSAGE // 2},{PASSAGE - 1}}}\s|.{{{PASSAGE}}}"
)
_SHAPE = struct.Struct("<II")


def passages(text: str) -> list[str]:
    """Pieces short enough to embed, cut between words where there are any."""
    return _PASSAGE.findall(text)


class Embedder:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        # `Embeddings` has no name of its own, but these are what its subclasses call theirs.
        attributes = ("model", "model_name", "model_id", "dimensions", "size")
        values = [getattr(embeddings, name, None) for name in attributes]
        details = ", ".join(str(value) for value in values if isinstance(value, str | int))
        self.name = f"{type(embeddings).__name__}({details})"

    def documents(self, texts: Sequence[str]) -> dict[str, bytes]:
        """For each text, a vector a passage."""
        embedded = {}
        for start in range(0, len(texts), 256):
            batch = {t: passages(well_formed(t))[:MAX_PASSAGES] for t in texts[start : start + 256]}
            flat = [passage for parts in batch.values() for passage in parts]
            vectors = iter(_unit(self._embeddings.embed_documents(flat)))
            for text, parts in batch.items():
                embedded[text] = _pack(np.array(list(islice(vectors, len(parts)))))
        return embedded

    def query(self, text: str) -> Vectors:
        return _unit(self._embeddings.embed_query(well_formed(text)))


def unpack(data: bytes) -> Vectors:
    shape = _SHAPE.unpack_from(data)
    return np.frombuffer(data, "<f2", offset=_SHAPE.size).reshape(shape).astype(np.float32)


def _pack(vectors: Vectors) -> bytes:
    return _SHAPE.pack(*vectors.shape) + vectors.astype("<f2").tobytes()


def _unit(values: list[float] | list[list[float]]) -> Vectors:
    vectors = np.array(values, dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return vectors
