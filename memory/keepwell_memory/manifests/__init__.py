"""Reading Compose, Kubernetes, AsyncAPI and OpenAPI files. No model is needed."""

from collections.abc import Sequence
from pathlib import Path

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.manifests import asyncapi, compose, files, kubernetes, openapi
from keepwell_memory.manifests.documents import BrokenError
from keepwell_memory.manifests.draft import Draft
from keepwell_memory.manifests.files import Manifest
from keepwell_memory.manifests.inventory import Edge, Inventory, Node

__all__ = ["Edge", "Inventory", "Node", "read"]

_READERS = {
    "compose": compose.read,
    "kubernetes": kubernetes.read,
    "asyncapi": asyncapi.read,
    "openapi": openapi.read,
}


def read(paths: Sequence[Path]) -> Inventory:
    """What the manifests in these files and folders define, resolved together.

    A broken file in a folder is left out, and listed in `broken`. Raises `InvalidInputError`, with
    the file and the line, if the caller named it or if nothing else can be read.
    """
    gathered = Inventory()
    manifests = files.gather(paths, gathered)
    while manifests or not gathered.broken:
        try:
            return _resolve(
                manifests, Inventory(skipped={**gathered.skipped}, broken=gathered.broken)
            )
        except InvalidInputError as error:
            culprits = _culprits(manifests, error)
            if not culprits or any(manifest.named for manifest in culprits):
                raise
            gathered.broken |= {manifest.file: str(error) for manifest in culprits}
            manifests = [each for each in manifests if each.file not in gathered.broken]
    raise InvalidInputError(next(iter(gathered.broken.values())))


def _resolve(manifests: list[Manifest], found: Inventory) -> Inventory:
    draft = Draft(found)
    found.read += (manifest.file for manifest in manifests)
    for format, reader in _READERS.items():
        reader([manifest for manifest in manifests if manifest.format == format], draft)
    return draft.finish()


def _culprits(manifests: list[Manifest], error: InvalidInputError) -> list[Manifest]:
    """The manifest that has the error or, if it is in a file that they refer to, those that do."""
    file = error.file if isinstance(error, BrokenError) else None
    own = [manifest for manifest in manifests if manifest.file == file]
    return own or [manifest for manifest in manifests if _error_alone(manifest) == str(error)]


def _error_alone(manifest: Manifest) -> str | None:
    try:
        _resolve([manifest], Inventory())
    except InvalidInputError as error:
        return str(error)
    return None
