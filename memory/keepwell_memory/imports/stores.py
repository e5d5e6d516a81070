"""The memories of mem0, and the graph of the MCP memory server."""

from collections.abc import Mapping
from typing import Any

from keepwell_memory.imports import times
from keepwell_memory.imports.contents import Contents, SavedMemory

LISTS = ("results", "memories", "entities", "relations")
"""The keys under which the export of a whole store has its records."""


def mem0(record: Mapping[str, Any]) -> Contents:
    at = times.moment(record.get("updated_at") or record.get("created_at"))
    memory = SavedMemory(record["memory"].strip(), "mem0", at, owner=record.get("user_id"))
    return Contents(memories=[memory])


def mem0_relation(record: Mapping[str, Any]) -> Contents:
    target = record.get("target") or record["destination"]
    return Contents(edges=[(record["source"], record["relationship"], target)])


def mcp_entity(record: Mapping[str, Any]) -> Contents:
    """Reads an entity's observations as memories that begin with its name.

    An observation such as "Speaks Spanish" makes no sense without its entity.
    """
    name = record["name"].replace("_", " ")
    said = (f"{name}: {text.strip()}" for text in record["observations"])
    return Contents(memories=[SavedMemory(text, "mcp") for text in said])


def mcp_relation(record: Mapping[str, Any]) -> Contents:
    subject, object = (record[end].replace("_", " ") for end in ("from", "to"))
    return Contents(edges=[(subject, record["relationType"], object)])
