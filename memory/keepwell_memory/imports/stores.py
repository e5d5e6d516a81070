"""The memories of mem0, and the graph of the MCP memory server."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from keepwell_memory.imports import plain, times
from keepwell_memory.imports.contents import Edge, Finding, LeftOut, SavedMemory
from keepwell_memory.imports.entries import Parts, parts

LISTS = ("results", "memories", "entities", "relations")
"""The keys under which the export of a whole store has its records."""


def mem0(record: Mapping[str, Any]) -> Finding:
    fields = plain.fields(record)  # Its TypeScript client writes `userId` for `user_id`.
    if fields.get("role") not in (None, "user"):  # With `infer=False`, it keeps whole messages.
        return LeftOut("saved memories that are an assistant's words")
    return SavedMemory(
        text=record["memory"].strip(),
        assistant="mem0",
        at=times.moment(plain.first(fields, "updatedat", "createdat")),
        owner=fields.get("userid"),
        expires=_end_of(fields.get("expirationdate")),
    )


def _end_of(day: Any) -> datetime | None:
    """When a memory of mem0's expires: after its last day, in UTC. mem0 ignores a bad date."""
    try:
        return datetime.fromisoformat(str(day)[:10]).replace(tzinfo=UTC) + timedelta(days=1)
    except (ValueError, OverflowError):
        return None


def mem0_relation(record: Mapping[str, Any]) -> Edge:
    target = record.get("target") or record["destination"]
    return Edge(record["source"], record["relationship"], target)


def mcp_entity(record: Mapping[str, Any]) -> Parts:
    """Reads an entity's observations as memories that begin with its name.

    An observation such as "Speaks Spanish" makes no sense without its entity.
    """
    name = record["name"].replace("_", " ")

    def read(text: str) -> SavedMemory:
        return SavedMemory(f"{name}: {text.strip()}", "mcp")

    return parts("observation", record["observations"], read)


def mcp_relation(record: Mapping[str, Any]) -> Edge:
    subject, object = (record[end].replace("_", " ") for end in ("from", "to"))
    return Edge(subject, record["relationType"], object)
