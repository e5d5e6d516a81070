"""Model files from Hugging Face. Once a file is cached, the network is left alone."""

import os
from pathlib import Path

from keepwell_memory.errors import SetupError


def download(repo: str, name: str, revision: str) -> Path:
    """The file `name` of `repo` at the commit `revision`. It shows progress on standard error."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read on import.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repo, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repo, name, revision=revision))
    except Exception as error:
        raise SetupError(f"Can't download {name} of {repo}: {error}") from error
