"""The default embedder: all-MiniLM-L6-v2 as ONNX, on the CPU, without torch."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from keepwell_memory.embeddings import hub
from keepwell_memory.process import forks
from keepwell_memory.text.strings import stream_safe
from keepwell_memory.text.terms import STOP_WORDS

Vectors = NDArray[np.float32]

REPO = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = "onnx/model_quantized.onnx"
MAX_TOKENS = 256

_loading = threading.Lock()


class Encoding(NamedTuple):
    """A text's vector and, where the embedder has them, one for each word in its context."""

    vector: Vectors
    words: Sequence[str] = ()
    word_vectors: Vectors = np.zeros((0, 0), np.float32)


class MiniLM(Embeddings):
    """Downloads 23 MB when it is first used."""

    model = REPO

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [encoding.vector.tolist() for encoding in self.encode(texts)]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def encode(self, texts: list[str]) -> list[Encoding]:
        # One text a run: in a batch, the quantized model's vectors vary with their neighbours.
        if len(texts) < 4:
            return list(map(_encode, texts))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(_encode, texts))


def unit(vectors: Any) -> Vectors:
    array = np.asarray(vectors, np.float32)
    return np.asarray(array / np.linalg.norm(array, axis=-1, keepdims=True).clip(1e-9))


@lru_cache(maxsize=16)  # A user's message is recorded, and then it is the query.
@forks.postponed()  # The tokenizer and the runtime have locks of their own.
def _encode(text: str) -> Encoding:
    with _loading:
        tokenizer, session = _load()
    tokens = tokenizer.encode(stream_safe(text)).ids
    ids = np.array([tokens], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    states = session.run(None, inputs)[0][0]

    words: list[str] = []
    starts = []
    for position, piece in enumerate(map(tokenizer.id_to_token, tokens)):
        if piece.startswith("##"):
            words[-1] += piece[2:]
        else:
            words.append(piece)
            starts.append(position)
    telling = [
        n for n, w in enumerate(words) if w.isascii() and w.isalnum() and w not in STOP_WORDS
    ]
    word_vectors = np.add.reduceat(states, starts)[telling]
    return Encoding(unit(states.mean(axis=0)), [words[n] for n in telling], word_vectors)


@cache
def _load() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read on import.
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hub.download(REPO, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hub.download(REPO, WEIGHTS)
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    return tokenizer.compile(), session
