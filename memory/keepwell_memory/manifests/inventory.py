"""What the readers of manifests find."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

UNREAD = "unread"
"""The property that lists a service's env files and ConfigMaps that weren't there."""


@dataclass(frozen=True)
class Node:
    """Something that a manifest defines or, with the type `external`, only names."""

    name: str
    type: str
    properties: Mapping[str, str] = field(default_factory=dict, compare=False)
    aliases: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Edge:
    subject: Node
    relation: str
    object: Node
    file: Path


@dataclass
class Inventory:
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    """Each file that is no manifest, and why."""
    broken: dict[Path, str] = field(default_factory=dict)
    """Each file or folder that may hold edges but can't be read, and the error."""
    notes: list[str] = field(default_factory=list)
    """What was left out of a manifest, such as a remote `$ref`."""
