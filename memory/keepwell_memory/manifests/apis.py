"""The service that an AsyncAPI or OpenAPI document describes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from keepwell_memory.manifests.documents import Map
from keepwell_memory.manifests.draft import Draft, Thing, folder_name, is_generic
from keepwell_memory.manifests.files import Manifest
from keepwell_memory.manifests.refs import Refs
from keepwell_memory.text import names

_FORMAT_WORD = re.compile(r"[-._]?(open-?api|swagger|async-?api|api-docs)[-._]?", re.IGNORECASE)


def services(manifests: list[Manifest], draft: Draft, refs: Refs) -> Iterator[tuple[Thing, Map]]:
    """For each document, the service that it describes, and the document.

    A service goes by its title or, where that doesn't tell it apart, by its file.
    """
    documents = [document for manifest in manifests for document in manifest.documents]
    refs.roots |= {manifest.file: manifest.documents[0] for manifest in manifests}
    titles = [" ".join(refs.follow(d.map("info")).required("title").split()) for d in documents]
    # Without the suffix, since generators write one document as both JSON and YAML.
    sources: dict[str, set[Path]] = defaultdict(set)
    for document, title in zip(documents, titles, strict=True):
        sources[names.key(title)].add(document.file.with_suffix(""))
    things: dict[tuple[Path, str], Thing] = {}
    for document, title in zip(documents, titles, strict=True):
        refs.check(document)
        file = document.file
        place = (file.with_suffix(""), title)
        if place not in things:
            name = title
            folder = folder_name(file.parent)
            if is_generic(title) or len(sources[names.key(title)]) > 1:
                stem = _FORMAT_WORD.sub("", file.stem)
                name = folder if is_generic(stem) else stem
            things[place] = draft.add(Thing(name, "service", file, manifests[0].format, folder))
        yield things[place], document
