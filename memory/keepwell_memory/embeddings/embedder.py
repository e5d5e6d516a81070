"""Turns texts into the vectors that the ledger stores, with any LangChain `Embeddings`."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import regex
from langchain_core.embeddings import Embeddings

from keepwell_memory.embeddings import probes
from keepwell_memory.embeddings.minilm import (
    MULTILINGUAL,
    Encoding,
    MiniLM,
    MultilingualMiniLM,
    Vectors,
    unit,
)
from keepwell_memory.text import sentences, wording
from keepwell_memory.text.strings import well_formed

BATCH = 32
"""Text Embeddings Inference takes no more texts in a request."""
PASSAGE = 700
MAX_PASSAGES = 64
"""How many passages of a text are embedded. The rest of it is found by its words alone."""

_PASSAGE = regex.compile(
    rf"(?s).{{1,{PASSAGE}}}\Z|.{{{PASSAGE // 2},{PASSAGE - 1}}}\s|.{{{PASSAGE}}}"
)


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
        self.local = embeddings.model if isinstance(embeddings, MiniLM) else None
        """The model's name, if it runs in this process."""

    @classmethod
    def local_one(cls, name: str) -> "Embedder":
        """The English model for a store that was made with it, and else the default."""
        english = cls(MiniLM())
        return english if english.name == name else cls(MultilingualMiniLM())

    def documents(self, texts: Sequence[str]) -> dict[str, bytes]:
        """Each text's passages, embedded and packed with its wording."""
        embedded = {}
        for start in range(0, len(texts), 256):
            batch = {
                text: list(islice(self.passages(text), MAX_PASSAGES))
                for text in texts[start : start + 256]
            }
            encodings = iter(self._encode([part for parts in batch.values() for part in parts]))
            for text, parts in batch.items():
                embedded[text] = _pack(list(islice(encodings, len(parts)))) + wording.of(text)
        return embedded

    def passages(self, text: str) -> Iterator[str]:
        """A text's passages, each halved until a local model reads all of it, as Chinese needs."""
        waiting = passages(well_formed(text))[::-1]
        while waiting:
            part = waiting.pop()
            if not isinstance(self._embeddings, MiniLM) or self._embeddings.fits(part):
                yield part
            else:
                starts = (
                    start for start, _ in sentences.split(part) if 0.3 < start / len(part) < 0.7
                )
                middle = next(starts, len(part) // 2)
                waiting += [part[middle:], part[:middle]]

    def query(self, text: str) -> Encoding:
        text = well_formed(text) or " "  # Endpoints refuse an empty one.
        if self.local:
            return self._encode([text])[0]
        return Encoding(unit(self._embeddings.embed_query(text)))

    def kinds(self, probe: str, vectors: Vectors) -> dict[str, Vectors]:
        """For each kind that a probe tells apart, how likely each of the vectors is to be of it.

        The probes need the multilingual embedder. With another, no kind is likely, and the cues
        stand alone.
        """
        if self.local != MULTILINGUAL:
            return defaultdict(lambda: np.zeros(vectors.shape[:-1], np.float32))
        return probes.kinds(probe, vectors)

    def _encode(self, texts: list[str]) -> list[Encoding]:
        if isinstance(self._embeddings, MiniLM):
            return self._embeddings.encode(texts)
        encodings = []
        for start in range(0, len(texts), BATCH):
            vectors = self._embeddings.embed_documents(texts[start : start + BATCH])
            encodings += [Encoding(vector) for vector in unit(vectors)]
        return encodings


def _pack(encodings: list[Encoding]) -> bytes:
    """A text's encodings as the ledger stores them.

    First come the counts, then the passages' vectors at half precision, then their words' signs.
    At one bit a dimension, all the words of a message take about as much room as its vector.
    """
    vectors = np.array([encoding.vector for encoding in encodings], "<f2")
    signs = [np.packbits(encoding.word_vectors > 0).tobytes() for encoding in encodings]
    header = struct.pack(f"<{2 + len(signs)}I", *vectors.shape, *map(len, signs))
    return b"".join([header, vectors.tobytes(), *signs])


def unpack(data: bytes) -> tuple[bytes, list[bytes], bytes]:
    """A stored text's passage vectors, each passage's word signs, and the text's wording."""
    count, width = struct.unpack_from("<2I", data)
    start = 8 + 4 * count
    end = start + 2 * count * width
    vectors = data[start:end]
    signs = []
    for size in struct.unpack_from(f"<{count}I", data, 8):
        signs.append(data[end : end + size])
        end += size
    return vectors, signs, data[end:]
