"""A conversation of Open WebUI or LibreChat, and an entry of Gemini's activity."""

import re
from collections.abc import Mapping
from typing import Any

from keepwell_memory.imports import branches, plain
from keepwell_memory.imports.contents import OTHER_BRANCH, Contents

_WORKING = re.compile(r'<details type="\w+".*?</details>\s*', re.DOTALL)
"""Open WebUI keeps reasoning and tool calls inside a reply's text."""


def open_webui(record: Mapping[str, Any]) -> Contents:
    chat = record.get("chat") or record
    said = chat["history"]["messages"]
    found = Contents(title=chat.get("title"))
    parents = {id: message.get("parentId") for id, message in said.items()}
    branch = branches.kept(parents, chat["history"].get("currentId"))
    found.left_out[OTHER_BRANCH] = len(said) - len(branch)
    for id in branch:
        thread = record.get("id") or chat.get("id") or branch[0]
        message = said[id]
        text = _WORKING.sub("", plain.text(message.get("content")))
        at = message.get("timestamp")
        found.say(thread, message["role"], text, at, id=id, owner=record.get("user_id"))
    return found


def librechat(record: Mapping[str, Any]) -> Contents:
    """Reads a LibreChat conversation, whose messages are a list or a tree.

    Nothing marks the branch that the user kept, so the latest is taken.
    """
    listed = list(record.get("messagesTree") or record["messages"])
    for message in listed:
        listed += message.get("children") or ()
    said = {m["messageId"]: m for m in sorted(listed, key=lambda m: m.get("createdAt") or "")}
    parents = {id: message.get("parentMessageId") for id, message in said.items()}
    branch = branches.kept(parents, None)
    found = Contents(title=record.get("title"))
    found.left_out[OTHER_BRANCH] = len(said) - len(branch)
    for id in branch:
        role = "user" if said[id]["isCreatedByUser"] else "assistant"
        text = plain.text(said[id].get("content")) or plain.text(said[id].get("text"))
        found.say(record["conversationId"], role, text, said[id].get("createdAt"), id=id)
    return found


def gemini(entry: Mapping[str, Any]) -> Contents:
    """Reads an entry of Gemini's activity. Most name no conversation, and a day stands for one."""
    from keepwell_memory.text import markup

    found = Contents()
    at = entry["time"]
    replies = entry.get("safeHtmlItem") or ()
    prompt = re.sub(r"^Prompted\s", "", entry["title"])
    if prompt == entry["title"] and not replies:
        found.left_out["entries of activity that aren't prompts"] += 1
        return found
    link = re.search(r"gemini\.google\.com/app/(\w+)", str(entry.get("titleUrl")))
    thread = f"Gemini {link[1] if link else at[:10]}"
    found.say(thread, "user", prompt, at)
    for reply in replies[:1]:
        found.say(thread, "assistant", markup.markdown(reply["html"]), at)
    return found
