"""The branch of a conversation that the user kept."""

from collections.abc import Sequence
from typing import Any

Node = tuple[str | None, Any]
"""A message's id, and the message."""


def kept(nodes: Sequence[Node], parent: str, end: str | None) -> list[Node]:
    """The nodes from the root to `end` or, if there is none, to the last leaf.

    `parent` is the field that links them. If a link is broken, nothing tells the branches apart,
    and so all the nodes are kept.
    """
    if not all(id and _is_linked(message, parent) for id, message in nodes):
        return list(nodes)
    messages = dict(nodes)
    if end not in messages:
        inner = {message.get(parent) for message in messages.values()}
        end = next((id for id in reversed(messages) if id not in inner), None)
    path: dict[str | None, Any] = {}
    while end in messages and end not in path:
        path[end] = messages[end]
        end = messages[end].get(parent)
    return list(reversed(path.items()))


def _is_linked(message: Any, parent: str) -> bool:
    return isinstance(message, dict) and isinstance(message.get(parent), str | None)
