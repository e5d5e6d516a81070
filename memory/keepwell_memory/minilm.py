"""The default embedder: all-MiniLM-L6-v2 as ONNX, on the CPU, without torch."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from keepwell_memory import hub

REPO = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = "onnx/model_quantized.onnx"
MAX_TOKENS = 256

_loading = threading.Lock()


class MiniLM(Embeddings):
    """Downloads 23 MB when it is first used."""

    model = REPO

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One text a run: in a batch, the quantized model's vectors vary with their neighbours.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self.embed_query, texts))

    def embed_query(self, text: str) -> list[float]:
        with _loading:
            tokenizer, session = _load()
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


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
