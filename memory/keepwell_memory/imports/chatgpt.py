"""A conversation in ChatGPT's export, with the memories that were saved or shown in it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from keepwell_memory.imports import branches, times
from keepwell_memory.imports.contents import OTHER_BRANCH, Contents, SavedMemory

NAME = "chatgpt"

# U+E200 opens a marker, U+E202 parts its fields, and U+E201 closes it unless the reply was cut off.
_MARKER = re.compile(r"\ue200([^\ue200\ue201]*\ue201|\S*)")
_CITATION = re.compile(
    r" ?【[\d:]+†[^】]*】| ?(&#8203;)?:{1,2}contentReference\[[^\]]*\](\{[^}]*\})?(&#8203;)?"
    r"|[\ue200-\ue206]"
)
_ENTRY = re.compile(r"^\d+\. +(?:\[(\d{4}-\d\d-\d\d)\]\.? *)?", re.MULTILINE)


def read(conversation: Mapping[str, Any]) -> Contents:
    """Reads the branch of a conversation's tree that the user kept. It ends at `current_node`."""
    nodes = conversation["mapping"]
    at = conversation.get("create_time")
    found = Contents(title=conversation.get("title"))
    if conversation.get("is_do_not_remember"):
        found.left_out["conversations marked as not to be remembered"] += 1
        return found
    thread = conversation.get("conversation_id") or conversation.get("id") or f"ChatGPT {at}"
    parents = {id: node.get("parent") for id, node in nodes.items()}
    branch = branches.kept(parents, conversation.get("current_node"))
    found.left_out[OTHER_BRANCH] = sum(
        bool(nodes[id].get("message")) for id in nodes.keys() - branch
    )
    time = times.moment(at or None)
    latest = None
    question_id = None
    for id in branch:
        message = nodes[id].get("message")
        if not message:
            continue
        time = times.moment(message.get("create_time") or None) or time
        # ChatGPT's clocks differ a little, and a transcript is in order of time.
        if time and latest:
            time = max(time, latest)
        latest = time
        role = message["author"]["role"].strip().lower()
        content = message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        recipient = message.get("recipient") or "all"
        text = _text(content)
        listed = content.get("model_set_context")
        if listed and time:
            found.snapshot = time, list(_memories(listed))
        elif recipient == "bio" and text.strip():
            found.memories.append(SavedMemory(text.strip(), NAME, time, question_id))
        elif role in ("user", "assistant") and recipient == "all" and not hidden:
            if role == "user":
                question_id = id
            said = {"id": id, "thread": thread, "role": role, "content": text, "at": time}
            found.messages.append(said | {"dated": bool(message.get("create_time"))})
        else:
            found.left_out["hidden messages and tool traffic"] += 1
    return found


def without_markers(text: str) -> str:
    return _CITATION.sub("", _MARKER.sub(_shown, text))


def _text(content: Mapping[str, Any]) -> str:
    """A message's words. A part is text, a picture, or what was said aloud. Reasoning has none."""
    parts = (p if isinstance(p, str) else (p or {}).get("text") for p in content.get("parts") or ())
    return without_markers("\n".join(filter(None, parts)))


def _shown(marker: re.Match[str]) -> str:
    """The words that a marker puts in the sentence. Citations and widgets have none."""
    kind, _, fields = marker[1].rstrip("\ue201").partition("\ue202")
    first = fields.partition("\ue202")[0]
    if kind in ("url", "link", "link_title", "video"):
        return first
    if kind.endswith("entity") or kind == "product":
        try:
            return str(json.loads(first)[1])
        except (ValueError, LookupError, TypeError):
            name = re.match(r'\["[^"]*", ?"([^"]*)"', first)
            return name[1] if name else ""
    return ""


def _memories(listed: str) -> Iterator[SavedMemory]:
    """The entries of a list such as `1. [2024-05-12]. Keeps bees.`"""
    parts = [None, *_ENTRY.split(listed)]
    for day, text in zip(parts[::2], parts[1::2], strict=True):
        if text and text.strip():
            yield SavedMemory(text.strip(), NAME, times.moment(day))
