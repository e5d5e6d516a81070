"""What kind of thing a text is, in any language: small classifiers on the multilingual vectors.

They learn from examples.toml, when first used and whenever that has changed.
"""

import re
import tomllib
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from keepwell_memory.embeddings.minilm import (
    MULTILINGUAL,
    REVISIONS,
    MultilingualMiniLM,
    Vectors,
    cached,
)

EXAMPLES = Path(__file__).with_name("examples.toml")
STEPS = 2_000
RATE = 10
DECAY = 0.0001


def kinds(probe: str, vectors: Vectors) -> dict[str, Vectors]:
    """For each kind that a probe tells apart, how likely each of the vectors is to be of it."""
    names, weights = _load(probe)
    scores = vectors @ weights[:-1] + weights[-1]
    return dict(zip(names, _softmax(scores).T, strict=True))


@cache
def _load(probe: str) -> tuple[list[str], Vectors]:
    """The names of a probe's kinds, and its weights."""
    source = EXAMPLES.read_text(encoding="utf-8")
    examples = tomllib.loads(source)[probe]
    edition = sha256(f"{REVISIONS[MULTILINGUAL]}{STEPS, RATE, DECAY}{source}".encode()).hexdigest()
    folder = cached(f"probe-{probe}-{edition[:12]}", lambda f: np.save(f / "w.npy", _fit(examples)))
    return list(examples), np.load(folder / "w.npy")


def _fit(examples: dict[str, str]) -> Vectors:
    """Logistic regression, by gradient descent. The last row is the bias."""
    groups = [re.split(r" \| |\n", lines.strip()) for lines in examples.values()]
    embedded = MultilingualMiniLM().embed_documents([text for group in groups for text in group])
    vectors = np.array([[*vector, 0.3] for vector in embedded], np.float32)
    wanted = np.repeat(np.eye(len(groups), dtype=np.float32), list(map(len, groups)), axis=0)
    weights = np.zeros((vectors.shape[1], len(groups)), np.float32)
    for _ in range(STEPS):
        errors = _softmax(vectors @ weights) - wanted
        weights -= RATE * (vectors.T @ errors / len(vectors) + DECAY * weights)
    weights[-1] *= 0.3
    return weights


def _softmax(scores: Vectors) -> Vectors:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
