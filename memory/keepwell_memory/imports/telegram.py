"""A chat in the JSON that Telegram Desktop exports."""

from collections.abc import Mapping
from typing import Any

from keepwell_memory.imports import people
from keepwell_memory.imports.contents import Finding, LeftOut, Said
from keepwell_memory.imports.entries import Parts, label, parts

_OLD_SHIFT = 2**32
"""What older exports add to a user's id, where newer ones put "user" before it."""
_WORDS = ("text", "formula", "source")
"""The fields in which a rich message has words."""
_TICKS = {"checked": "[x] ", "unchecked": "[ ] "}


def is_chat(messages: list[Any]) -> bool:
    return any(
        label(message, "type") in ("message", "service") and "date" in message
        for message in messages
    )


def read_account(export: Mapping[str, Any]) -> Parts:
    """Reads the export of a whole account, which says who its user is."""
    me = label(export.get("personal_information"), "user_id")
    chats = [*export["chats"]["list"], *(export.get("left_chats") or {}).get("list", ())]
    return parts("chat", chats, lambda chat: read(chat, me))


def read(chat: Mapping[str, Any], me: str | None = None) -> Parts:
    """Reads a chat. `me` is the id of the account's user, if that is known."""
    thread = f"Telegram {chat['id']}"
    mine = (me, f"user{me}", str(int(me) + _OLD_SHIFT)) if me and me.isdecimal() else ()

    def sender(message: Any) -> str:
        """Who wrote a message. A channel's post may name nobody."""
        id = label(message, "from_id") or label(message, "from") or label(chat, "name") or thread
        return f"user{me}" if id in mine else id

    named: dict[str, str | None] = {}
    for message in chat["messages"]:
        if label(message, "type") == "message":
            who = sender(message)
            name = label(message, "from") if label(message, "from_id") else who
            named[who] = name or named.get(who)
    names = people.apart(named)

    def read_message(message: Mapping[str, Any]) -> Finding:
        if message["type"] != "message":
            return LeftOut(people.NOTICES)
        who = sender(message)
        name = names[who]
        is_forwarded = "forwarded_from" in message  # These are somebody else's words.
        if is_forwarded:
            name = f"{message['forwarded_from'] or 'someone'}, forwarded by {name}"
        is_mine = who in mine and not is_forwarded
        return Said(
            thread=thread,
            role="user" if is_mine else "participant",
            text=_inline(message.get("text")) or _rich(message.get("rich_message")),
            at=message.get("date_unixtime") or message["date"],
            id=f"{thread} {message['id']}",
            name=name,
            title=chat.get("name"),
            may_be_me=not mine and not is_forwarded,
            is_own_name=is_mine,
        )

    return parts("message", chat["messages"], read_message)


def _inline(text: Any) -> str:
    """The words of a `text`: a string, or a list of strings and styled pieces."""
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if isinstance(text, dict):
        return f"{text['text']} ({text['href']})" if "href" in text else str(text["text"])
    return str(text or "")


def _rich(node: Any, between: str = "\n") -> str:
    """The words of a `rich_message`, which is a tree of blocks: a line for each block or row."""
    if isinstance(node, list):
        return between.join(filter(None, map(_rich, node)))
    if not isinstance(node, dict):
        return ""
    pieces = []
    for key, value in node.items():
        if isinstance(value, str) and key in _WORDS:
            pieces.append(value)
        elif node.get("type") == "concat":
            pieces.append(_rich(value, ""))
        elif key != "old_text":
            pieces.append(_rich(value, " | " if key == "cells" else "\n"))
    words = _TICKS.get(node.get("task_state", ""), "") + "\n".join(filter(None, pieces))
    return f"{words} ({node['href']})" if "href" in node else words
