"""A conversation in ChatGPT's export, with the memories that were saved or shown in it."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from keepwell_memory.imports import branches, times
from keepwell_memory.imports.contents import (
    OTHER_BRANCH,
    Finding,
    LeftOut,
    Said,
    SavedMemory,
    Snapshot,
)
from keepwell_memory.imports.entries import Reading, label, parts

NAME = "chatgpt"

# U+E200 opens a marker, U+E202 parts its fields, and U+E201 closes it unless the reply was cut off.
_MARKER = re.compile(r"\ue200([^\ue200\ue201]*\ue201|\S*)")
_CITATION = re.compile(
    r" ?【[\d:]+†[^】]*】| ?(&#8203;)?:{1,2}contentReference\[[^\]]*\](\{[^}]*\})?(&#8203;)?"
    r"|[\ue200-\ue206]"
)
_ENTRY = re.compile(r"^\d+\. +(?:\[(\d{4}-\d\d-\d\d)\]\.? *)?", re.MULTILINE)


def read(conversation: Mapping[str, Any]) -> Reading:
    """Reads the branch of a conversation's tree that the user kept. It ends at `current_node`."""
    if conversation.get("is_do_not_remember"):
        return LeftOut("conversations marked as not to be remembered")
    nodes = list(conversation["mapping"].items())
    branch = branches.kept(nodes, "parent", label(conversation, "current_node"))
    kept = list(filter(_has_message, branch))
    others = sum(map(_has_message, nodes)) - len(kept)
    return [LeftOut(OTHER_BRANCH, others), *parts("message", kept, _Branch(conversation).read)]


def _has_message(node: branches.Node) -> bool:
    """False for a node that only joins others, such as the root."""
    _, fields = node
    return not isinstance(fields, dict) or bool(fields.get("message"))


class _Branch:
    """Reads a branch's messages in order. One may take its time or its source from those before."""

    def __init__(self, conversation: Mapping[str, Any]) -> None:
        self._conversation = conversation
        self._latest: datetime | None = None
        self._question: str | None = None

    def read(self, node: branches.Node) -> Finding:
        id, fields = node
        message = fields["message"]
        time = self._time(message)
        role = message["author"]["role"].strip().lower()
        content = message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        recipient = message.get("recipient") or "all"
        text = _text(content)
        listed = content.get("model_set_context")
        if listed and time:
            return Snapshot(time, list(_memories(listed)))
        if recipient == "bio" and text.strip():
            return SavedMemory(text.strip(), NAME, time, self._question)
        if role not in ("user", "assistant") or recipient != "all" or hidden:
            return LeftOut("hidden messages and tool traffic")
        if role == "user":
            self._question = id
        chat = self._conversation
        thread = chat.get("conversation_id") or chat.get("id")
        return Said(
            thread=thread or f"ChatGPT {chat.get('create_time')}",
            role=role,
            text=text,
            at=time,
            id=id,
            title=chat.get("title"),
            has_own_time=bool(message.get("create_time")),
        )

    def _time(self, message: Mapping[str, Any]) -> datetime | None:
        """A message's time. ChatGPT's clocks differ a little, so it never precedes the last one."""
        own = times.moment(message.get("create_time") or None)
        if self._latest:
            self._latest = max(own or self._latest, self._latest)
        else:
            self._latest = own or times.moment(self._conversation.get("create_time") or None)
        return self._latest


def without_markers(text: str) -> str:
    return _CITATION.sub("", _MARKER.sub(_shown, text))


def _text(content: Mapping[str, Any]) -> str:
    """A message's words. A part is text, a picture, or what was said aloud. Reasoning has none."""
    words = (p if isinstance(p, str) else (p or {}).get("text") for p in content.get("parts") or ())
    return without_markers("\n".join(filter(None, words)))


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
    pieces = [None, *_ENTRY.split(listed)]
    for day, text in zip(pieces[::2], pieces[1::2], strict=True):
        if text and text.strip():
            yield SavedMemory(text.strip(), NAME, times.moment(day))
