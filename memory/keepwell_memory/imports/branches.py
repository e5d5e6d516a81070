"""The branch of a conversation that the user kept."""

from collections.abc import Mapping
from typing import Any


def kept(parents: Mapping[str, Any], end: Any) -> list[str]:
    """The ids of the messages from the root to `end` or, if there is none, to the last leaf."""
    if end not in parents:
        inner = set(parents.values())
        end = next((id for id in reversed(list(parents)) if id not in inner), None)
    path: dict[str, None] = {}
    while end in parents and end not in path:
        path[end] = None
        end = parents[end]
    return list(reversed(path))
