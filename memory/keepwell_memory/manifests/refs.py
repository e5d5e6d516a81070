"""Following the `$ref`s of AsyncAPI and OpenAPI documents."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from keepwell_memory.manifests.documents import (
    MAX_DEPTH,
    Items,
    Map,
    Text,
    descend,
    parse,
    read_text,
)
from keepwell_memory.manifests.files import SUFFIXES, tidy
from keepwell_memory.manifests.inventory import Inventory

REMOTE = "!remote"


@dataclass
class Refs:
    found: Inventory
    roots: dict[Path, Any] = field(default_factory=dict)
    checked: set[int] = field(default_factory=set)

    def check(self, document: Map) -> None:
        """Follows every reference once. A schema may contain itself."""
        self.roots.setdefault(document.file, document)
        pending = [document]
        while pending:
            for part in descend(pending.pop()):
                if isinstance(part.get("$ref"), Text):
                    target = self.follow(part)
                    if id(target) not in self.checked and target:
                        self.checked.add(id(target))
                        pending.append(target)

    def follow(self, part: Map) -> Map:
        """The mapping that a reference stands for, which is empty and tagged if it is remote."""
        for _ in range(MAX_DEPTH):
            ref = part.get("$ref")
            if not isinstance(ref, Text):
                return part
            target = self._target(ref)
            part = target if isinstance(target, Map) else Map().at(ref.file, ref.line)
            if target is REMOTE:
                part.tag = REMOTE
        raise part.error("`$ref` goes in a circle")

    def _target(self, ref: Text) -> Any:
        if remote := re.match(r"([a-z][\w+.-]+:|//)(?:.*@)?/*([\w.-]*)", ref):
            self.found.notes.append(ref.note(f"a remote `$ref` to {remote[2]} is not fetched"))
            return REMOTE
        path, _, pointer = map(unquote, ref.partition("#"))
        file = tidy(ref.file.parent / path) if path else ref.file
        if file not in self.roots:
            if not file.is_file():
                raise ref.error(f"`$ref` names `{path}`, which is no file")
            if file.suffix.lower() not in SUFFIXES:
                return None
            self.roots[file] = next(iter(parse(read_text(file), file)), None)
            self.found.read.append(file)
        target = self.roots[file]
        steps = [] if pointer == "/" else pointer.split("/")[1:]
        for step in steps:
            step = step.replace("~1", "/").replace("~0", "~")
            # A pointer may lead through another reference.
            if isinstance(target, Map) and step not in target and "$ref" in target:
                target = self._through(target)
                if target.tag == REMOTE:
                    return REMOTE
            if isinstance(target, Items):
                target = {str(index): item for index, item in enumerate(target)}
            if not isinstance(target, dict) or step not in target:
                raise ref.error(f"`$ref` points to `{pointer}`, which isn't there")
            target = target[step]
        return target

    def _through(self, part: Map) -> Map:
        try:
            return self.follow(part)
        except RecursionError:
            raise part.error("`$ref` goes in a circle") from None
