"""Reading Compose, Kubernetes, AsyncAPI and OpenAPI files. No model is needed."""

from collections.abc import Sequence
from pathlib import Path

from keepwell_memory.manifests import asyncapi, compose, files, kubernetes, openapi
from keepwell_memory.manifests.draft import Draft
from keepwell_memory.manifests.found import Edge, Found, Node

__all__ = ["Edge", "Found", "Node", "read"]

_READERS = {
    "compose": compose.read,
    "kubernetes": kubernetes.read,
    "asyncapi": asyncapi.read,
    "openapi": openapi.read,
}


def read(paths: Sequence[Path]) -> Found:
    """What the manifests in these files and folders define, resolved together.

    Raises `InvalidInputError`, with the file and the line, if one of them is broken.
    """
    draft = Draft(Found())
    manifests = files.gather(paths, draft.found)
    draft.found.read += (manifest.file for manifest in manifests)
    for format, reader in _READERS.items():
        reader([manifest for manifest in manifests if manifest.format == format], draft)
    return draft.finish()
