"""The conversations and the saved memories in Claude's export."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from keepwell_memory.imports import branches, plain, times
from keepwell_memory.imports.contents import OTHER_BRANCH, Contents, SavedMemory

NAME = "claude"
MEMORY_KEYS = {"conversations_memory", "project_memories", "memory_files"}

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_HEADING = re.compile(r"^ *(#+ .*|[*_]{1,2}[^*_\n]+[*_]{1,2}:?|-{3,}) *$", re.MULTILINE)
_BREAK = re.compile(r"\n\s*\n|^ *(?:[-*•]|\d+\.) +(?:\[stated\] *)?", re.MULTILINE)


def read(conversation: Mapping[str, Any]) -> Contents:
    said = {message["uuid"]: message for message in conversation["chat_messages"]}
    parents = {id: message.get("parent_message_uuid") for id, message in said.items()}
    is_a_tree = not said.keys().isdisjoint(parents.values())
    end = conversation.get("current_leaf_message_uuid")
    branch = branches.kept(parents, end) if is_a_tree else list(said)
    found = Contents(title=conversation.get("name"))
    found.left_out[OTHER_BRANCH] = len(said) - len(branch)
    for id in branch:
        message = said[id]
        found.left_out["attachments"] += len(message.get("attachments") or ())
        # `text` has the thinking too, and stand-ins for tool calls.
        text = plain.text(message.get("content") or message.get("text"))
        role = message["sender"].strip().lower()
        own_time = message.get("created_at")
        at = own_time or conversation.get("created_at")
        found.say(conversation["uuid"], role, text, at, id=id, dated=bool(own_time))
    return found


def read_memories(record: Mapping[str, Any]) -> Contents:
    of_projects = record.get("project_memories") or {}
    summaries = [record.get("conversations_memory"), *of_projects.values()]
    notes = [{"content": text} for text in summaries] + (record.get("memory_files") or [])
    return Contents(
        memories=[
            SavedMemory(text, NAME, times.moment(note.get("updated_at")))
            for note in notes
            for text in _statements(note.get("content") or "")
        ]
    )


def _statements(markdown: str) -> Iterator[str]:
    """A note's paragraphs and list items. A sentence alone often makes no sense."""
    body = _HEADING.sub("", _FRONT_MATTER.sub("", markdown.replace("\r\n", "\n")))
    return filter(None, (" ".join(part.split()) for part in _BREAK.split(body)))
