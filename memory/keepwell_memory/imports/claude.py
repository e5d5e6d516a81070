"""The conversations and the saved memories in Claude's export."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from keepwell_memory.imports import branches, plain, times
from keepwell_memory.imports.contents import OTHER_BRANCH, LeftOut, Said, SavedMemory
from keepwell_memory.imports.entries import Parts, label, parts

NAME = "claude"
MEMORY_KEYS = {"conversations_memory", "project_memories", "memory_files"}

_PARENT = "parent_message_uuid"
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_HEADING = re.compile(r"^ *(#+ .*|[*_]{1,2}[^*_\n]+[*_]{1,2}:?|-{3,}) *$", re.MULTILINE)
_BREAK = re.compile(r"\n\s*\n|^ *(?:[-*•]|\d+\.) +(?:\[stated\] *)?", re.MULTILINE)


def read(conversation: Mapping[str, Any]) -> Parts:
    nodes = [(label(message, "uuid"), message) for message in conversation["chat_messages"]]
    parents = {label(message, _PARENT) for _, message in nodes}
    is_a_tree = any(id in parents for id, _ in nodes if id)
    end = label(conversation, "current_leaf_message_uuid")
    branch = branches.kept(nodes, _PARENT, end) if is_a_tree else nodes

    def read_message(node: branches.Node) -> Said:
        id, message = node
        return Said(
            thread=conversation["uuid"],
            role=message["sender"].strip().lower(),
            # `text` has the thinking too, and stand-ins for tool calls.
            text=plain.text(message.get("content") or message.get("text")),
            at=message.get("created_at") or conversation.get("created_at"),
            id=id,
            title=conversation.get("name"),
            has_own_time=bool(message.get("created_at")),
        )

    return [
        LeftOut(OTHER_BRANCH, len(nodes) - len(branch)),
        LeftOut("attachments", sum(_attachments(message) for _, message in branch)),
        *parts("message", branch, read_message),
    ]


def _attachments(message: Any) -> int:
    match message:
        case {"attachments": list(attachments)}:
            return len(attachments)
    return 0


def read_memories(record: Mapping[str, Any]) -> Parts:
    of_projects = record.get("project_memories") or {}
    summaries = [record.get("conversations_memory"), *of_projects.values()]
    notes = [{"content": text} for text in summaries] + (record.get("memory_files") or [])
    return parts("note", notes, _read_note)


def _read_note(note: Mapping[str, Any]) -> Parts:
    at = times.moment(note.get("updated_at"))
    statements = _statements(note.get("content") or "")
    return parts("paragraph", statements, lambda text: SavedMemory(text, NAME, at))


def _statements(markdown: str) -> Iterator[str]:
    """A note's paragraphs and list items. A sentence alone often makes no sense."""
    body = _HEADING.sub("", _FRONT_MATTER.sub("", markdown.replace("\r\n", "\n")))
    return filter(None, (" ".join(part.split()) for part in _BREAK.split(body)))
