"""The local model's weights: downloaded and quantized once, then loaded in seconds."""

import logging
import math
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from keepwell_memory import SetupError, download

REPO = "ibm-granite/granite-3.3-2b-instruct"
REVISION = "707f574c62054322f6b5b04b6d075f0a8f05e0f0"
FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors.index.json",
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
)
QUANTIZATION = "Q4K"
"""With only AVX2, it reads a prompt six times as fast as Q8_0."""
CACHE_BLOCK = 512
MOST_CACHED = 25
"""On a CPU, the prefix cache keeps every request, at 40 MB a block, until the engine reloads."""

log = logging.getLogger(__name__)
_loading = threading.Lock()
_cached = 0


def runner(tokens: int = 0) -> Any:
    """The process's one copy of the model, for a request of so many tokens."""
    global _cached
    with _loading:
        if _cached > MOST_CACHED:
            _load.cache_clear()
            _cached = 0
        _cached += math.ceil(tokens / CACHE_BLOCK)
        return _load()


def prepare() -> Path:
    """The folder of the quantized weights. They are downloaded and quantized if need be."""
    os.environ.setdefault("RUST_LOG", "off")  # Read on import.
    folder = user_cache_path("keepwell") / f"{Path(REPO).name}-{QUANTIZATION}"
    with _failing_clearly(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _quantize(folder)
    return folder


@cache
def _load() -> Any:
    folder = prepare()
    from mistralrs import Runner, Which

    with _failing_clearly(folder):
        which: Any = Which.Plain(model_id=str(folder), from_uqff=str(folder / "model-0.uqff"))
        return Runner(which, token_source="none", max_seqs=1, prefix_cache_n=4)


@contextmanager
def _failing_clearly(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise SetupError(f"Can't load the local model from {folder}: {error}") from error


def _quantize(folder: Path) -> None:
    from mistralrs import Runner, Which

    from keepwell_agent.local import granite

    log.info("First start: downloading %s (5.1 GB).", REPO)
    for name in FILES:
        source = download(REPO, name, REVISION).parent
    log.info("Quantizing it into %s (1.5 GB). This takes a few minutes, once.", folder)
    # Renamed when it is whole, so that an interrupted start leaves nothing half done in use.
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    llama = partial / "llama"
    granite.write_as_llama(source, llama)
    which: Any = Which.Plain(model_id=str(llama), write_uqff=str(partial / "model.uqff"))
    Runner(which, in_situ_quant=QUANTIZATION, token_source="none")
    shutil.rmtree(llama)
    partial.rename(folder)
