"""The ids of records, and the projects that keep records apart."""

import re
import secrets
from collections.abc import Mapping
from typing import Any

GRAPH = "the graph"
"""Noted in place of ids when entities or relations were shown."""
TOPICS = "the topics"
"""Noted in place of ids when the list of topics was shown."""
EVERYTHING = "everything"
"""Noted in place of ids when an export was shown, or a list that may quote anything."""


def new_id() -> str:
    """A random id that is short enough for a model to copy into a tool call."""
    return secrets.token_hex(8)


def short_id(id: str) -> str:
    """An id as a prompt has it. Of a long random one, a part that no other is likely to have."""
    if re.fullmatch("[0-9a-f]{16,}", id):
        return id[:8]
    return re.sub(r"(?s).*[0-9a-f]{4}([0-9a-f]{8})(-\d)?$", r"\1", id)


def project_of(metadata: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `metadata` that a filter, or a project, also names."""
    project = {}
    for name, inner in named.items():
        value = metadata.get(name)
        if isinstance(value, Mapping) and isinstance(inner, Mapping):
            project[name] = project_of(value, inner) or value
        elif value is not None:
            project[name] = value
    return project
