"""A conversation of Open WebUI or LibreChat, and an entry of Gemini's activity."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from keepwell_memory.imports import branches, plain
from keepwell_memory.imports.contents import OTHER_BRANCH, Finding, LeftOut, Said
from keepwell_memory.imports.entries import Part, Parts, Reading, label, parts

_WORKING = re.compile(r'<details type="\w+".*?</details>\s*', re.DOTALL)
"""Open WebUI keeps reasoning and tool calls inside a reply's text."""
_GEMINI_CHAT = re.compile(r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/(\w+)")


def open_webui(record: Mapping[str, Any]) -> Parts:
    chat = record.get("chat") or record
    nodes = list(chat["history"]["messages"].items())
    branch = branches.kept(nodes, "parentId", label(chat["history"], "currentId"))

    def read(node: branches.Node) -> Said:
        id, message = node
        return Said(
            thread=record.get("id") or chat.get("id") or branch[0][0],
            role=message["role"],
            text=_WORKING.sub("", plain.text(message.get("content"))) or _output(message),
            at=message.get("timestamp"),
            id=id,
            title=chat.get("title"),
            owner=record.get("user_id"),
        )

    return [LeftOut(OTHER_BRANCH, len(nodes) - len(branch)), *parts("message", branch, read)]


def _output(message: Mapping[str, Any]) -> str:
    """A reply's words from its `output`, which also has Open WebUI's reasoning and tool calls."""
    said = [item for item in message.get("output") or () if label(item, "type") == "message"]
    return plain.text([item.get("content") for item in said])


def librechat(record: Mapping[str, Any]) -> Parts:
    """Reads a LibreChat conversation, whose messages are a list or a tree.

    Nothing marks the branch that the user kept, so the latest is taken.
    """
    listed = list(record.get("messagesTree") or record["messages"])
    for message in listed:
        if isinstance(message, dict) and isinstance(message.get("children"), list):
            listed += message["children"]
    listed.sort(key=lambda message: label(message, "createdAt") or "")
    nodes = [(label(message, "messageId"), message) for message in listed]
    branch = branches.kept(nodes, "parentMessageId", None)

    def read(node: branches.Node) -> Finding:
        id, message = node
        if message.get("error") is True:
            return LeftOut("error messages in place of replies")
        return Said(
            thread=record["conversationId"],
            role="user" if message["isCreatedByUser"] else "assistant",
            text=plain.text(message.get("content")) or plain.text(message.get("text")),
            at=message.get("createdAt"),
            id=id,
            title=record.get("title"),
        )

    return [LeftOut(OTHER_BRANCH, len(nodes) - len(branch)), *parts("message", branch, read)]


def gemini(entry: Mapping[str, Any]) -> Reading:
    """Reads an entry of Gemini's activity. If it names no conversation, its day stands for one."""
    from keepwell_memory.text import markup

    replies = entry.get("safeHtmlItem") or ()
    prompt = re.sub(r"^Prompted\s", "", entry["title"])
    if prompt == entry["title"] and not replies:
        return LeftOut("entries of activity that aren't prompts")
    at = entry["time"]
    links = [entry.get("titleUrl"), *(label(each, "url") for each in entry.get("details") or ())]
    chat = _GEMINI_CHAT.search(" ".join(map(str, links)))
    day = f"Gemini {at[:10]}"
    thread = f"Gemini {chat[1]}" if chat else day
    said = partial(Said, thread, at=at, formerly={"thread": day})
    return [
        Part("prompt", lambda: said("user", prompt)),
        *parts("reply", replies, lambda reply: said("assistant", markup.markdown(reply["html"]))),
    ]
