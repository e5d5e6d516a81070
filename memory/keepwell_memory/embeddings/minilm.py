"""The embedders that run in the process: two MiniLM models as ONNX, on the CPU, without torch."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple, TypeVar

import numpy as np
import regex
from filelock import FileLock
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray
from platformdirs import user_cache_path

from keepwell_memory.embeddings import hub
from keepwell_memory.errors import SetupError
from keepwell_memory.process import forks
from keepwell_memory.text.strings import stream_safe
from keepwell_memory.text.terms import STOP_WORDS, UNSPACED

T = TypeVar("T")
Vectors = NDArray[np.float32]

ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISIONS = {
    ENGLISH: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
MAX_TOKENS = 256

_IS_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+").fullmatch
_GOES_ON = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+").fullmatch
_loading = threading.Lock()


class Encoding(NamedTuple):
    """A text's vector and, where the embedder has them, one for each word in its context."""

    vector: Vectors
    words: Sequence[str] = ()
    word_vectors: Vectors = np.zeros((0, 0), np.float32)


class MiniLM(Embeddings):
    """An embedder for English alone, twice as fast as the default.

    It downloads 23 MB when first used.
    """

    model = ENGLISH

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [encoding.vector.tolist() for encoding in self.encode(texts)]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    @forks.postponed()
    def fits(self, text: str) -> bool:
        """Whether the model reads all of `text`."""
        return len(text) < MAX_TOKENS // 2 or len(_tokens(self.model, text)[0]) < MAX_TOKENS

    def encode(self, texts: list[str]) -> list[Encoding]:
        """For each of the `texts`, its vector and those of its words."""
        # One text a run: in a batch, the quantized model's vectors vary with their neighbours.
        if len(texts) < 4:
            return [_encode(self.model, text) for text in texts]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(_encode, [self.model] * len(texts), texts))


class MultilingualMiniLM(MiniLM):
    """The default embedder, for over 50 languages.

    When first used, it downloads and converts 480 MB.
    """

    model = MULTILINGUAL


def unit(vectors: Any) -> Vectors:
    """The vectors, each scaled to a length of 1."""
    array = np.asarray(vectors, np.float32)
    return np.asarray(array / np.linalg.norm(array, axis=-1, keepdims=True).clip(1e-9))


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """A folder in the user's cache. The first process to want it has `make` fill it."""
    folder = user_cache_path("keepwell") / name
    if not folder.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not folder.exists():
                    unfinished = Path(mkdtemp(dir=folder.parent))
                    make(unfinished)
                    unfinished.chmod(0o755)
                    unfinished.rename(folder)
        except OSError as error:
            raise SetupError(f"Can't write the embedder's cache: {error}") from error
    return folder


@lru_cache(maxsize=16)  # A user's message is recorded, and then it is the query.
@forks.postponed()  # The tokenizer and the runtime have locks of their own.
def _encode(model: str, text: str) -> Encoding:
    tokens, pieces = _tokens(model, text)
    run = _locked(_runner, model)
    states = run(np.array([tokens], dtype=np.int64))[0][0]

    words: list[str] = []
    starts = []
    as_words = _wordpieces if model == ENGLISH else _sentencepieces
    for position, (piece, goes_on) in enumerate(as_words(pieces)):
        if goes_on:
            words[-1] += piece
        else:
            words.append(piece)
            starts.append(position)
    telling = [
        n
        for n, word in enumerate(words)
        if _IS_WORD(word) and word not in STOP_WORDS and (word.isascii() or model != ENGLISH)
    ]
    word_vectors = np.add.reduceat(states, starts)[telling]
    return Encoding(unit(states.mean(axis=0)), [words[n] for n in telling], word_vectors)


def _wordpieces(pieces: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each piece from the English tokenizer, and whether it continues a word."""
    return ((piece.removeprefix("##"), piece.startswith("##")) for piece in pieces)


def _sentencepieces(pieces: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each piece from the multilingual tokenizer, and whether it continues a word.

    In a script without spaces, each piece counts as a word.
    """
    last = "<s>"
    for piece in pieces:
        continues = bool(_GOES_ON(piece) and (not last or _GOES_ON(last)))
        last = piece.lstrip("▁")
        yield last.lower(), continues


def _tokens(model: str, text: str) -> tuple[list[int], list[str]]:
    """The ids and the pieces of as much of a text as the model takes, between its two marks."""
    tokenize = _locked(_tokenizer, model)
    ids, pieces = tokenize(stream_safe(text))
    if len(ids) > MAX_TOKENS:
        ids = [*ids[: MAX_TOKENS - 1], ids[-1]]
        pieces = [*pieces[: MAX_TOKENS - 1], pieces[-1]]
    return ids, pieces


def _locked(load: Callable[[str], T], model: str) -> T:
    with _loading:
        return load(model)


@cache
def _tokenizer(model: str) -> Callable[[str], tuple[list[int], list[str]]]:
    """A function from a text to its tokens' ids and pieces."""
    return _english_tokenizer() if model == ENGLISH else _multilingual_tokenizer(model)


def _english_tokenizer() -> Callable[[str], tuple[list[int], list[str]]]:
    from tokenizers import Tokenizer

    wordpiece = Tokenizer.from_file(_download(ENGLISH, "tokenizer.json"))
    wordpiece.padding = wordpiece.truncation = None
    compiled: Any = wordpiece.compile()

    def tokenize(text: str) -> tuple[list[int], list[str]]:
        ids = compiled.encode(text).ids
        return ids, [compiled.id_to_token(id) for id in ids]

    return tokenize


def _multilingual_tokenizer(model: str) -> Callable[[str], tuple[list[int], list[str]]]:
    """A tokenizer with the same ids as the model's tokenizer.json, in a sixth of the memory."""
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(str(_download(model, "sentencepiece.bpe.model")))

    def tokenize(text: str) -> tuple[list[int], list[str]]:
        ids = processor.encode(text)
        pieces = ["<s>", *processor.id_to_piece(ids), "</s>"]
        # The model's ids are one higher, and it has 0 for <s>, 2 for </s> and 3 for the unknown.
        return [0, *(id + 1 if id else 3 for id in ids), 2], pieces

    return tokenize


@cache
def _runner(model: str) -> Callable[[NDArray[np.int64]], Any]:
    """A function from tokens to their vectors in context."""
    if model == ENGLISH:
        session = _session(_download(model, "onnx/model_quantized.onnx"))
        return lambda ids: session.run(
            None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        )

    def convert(into: Path) -> None:
        from keepwell_memory.embeddings.conversion import convert

        convert(_download(model, "model.safetensors"), _download(model, "config.json"), into)

    folder = cached(f"{Path(model).name}-{REVISIONS[model][:8]}", convert)
    session = _session(folder / "model.onnx")
    table, scales = (np.load(folder / name, "r") for name in ("tokens.npy", "scales.npy"))
    return lambda ids: session.run(
        None, {"tokens": table[ids] * scales[ids], "at": np.arange(ids.size, dtype=np.int64)[None]}
    )


def _download(model: str, name: str) -> Path:
    return hub.download(model, name, REVISIONS[model])


def _session(weights: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
