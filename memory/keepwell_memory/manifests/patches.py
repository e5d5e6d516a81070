"""Kustomize patches that have a `target`, which counts in place of their own kind and name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from keepwell_memory.manifests.documents import Map
from keepwell_memory.manifests.files import Manifest, is_kustomization, tidy
from keepwell_memory.manifests.inventory import Inventory


def aimed(manifests: list[Manifest], found: Inventory) -> Iterator[Map]:
    """All the documents. A patch with a `target` comes under that target's kind and name."""
    documents = [document for manifest in manifests for document in manifest.documents]
    targets: dict[Path, list[Map]] = defaultdict(list)
    for kustomization in filter(is_kustomization, documents):
        for patch in kustomization.maps("patches"):
            if patch.text("path") and patch.map("target"):
                targets[tidy(patch.file.parent / patch.text("path"))].append(patch.map("target"))
    for document in documents:
        if document.file not in targets:
            yield document
        for target in targets.get(document.file, ()):
            kind = target.text("kind") or document.text("kind")
            if kind and re.fullmatch(r"[\w.-]+", target.text("name")):
                metadata = Map(name=target["name"], namespace=target.get("namespace"))
                version = document.text("apiVersion") or kind.becomes("v1")
                own = {"apiVersion": version, "kind": kind, "metadata": metadata.at(kind.file, 1)}
                yield Map(document | own).at(document.file, document.line)
            else:
                found.notes.append(
                    target.note("a patch for a pattern or a selector is not applied")
                )
