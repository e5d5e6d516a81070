"""A chat in the JSON that Telegram Desktop exports."""

from collections.abc import Mapping
from typing import Any

from keepwell_memory.imports import people
from keepwell_memory.imports.contents import Contents


def chats(export: Mapping[str, Any]) -> list[Any]:
    """Those of a whole account."""
    return [*export["chats"]["list"], *export.get("left_chats", {}).get("list", ())]


def read(chat: Mapping[str, Any]) -> Contents:
    found = Contents(title=chat.get("name"))
    said = [message for message in chat["messages"] if message["type"] == "message"]
    found.left_out[people.NOTICES] = len(chat["messages"]) - len(said)
    names = people.apart({message["from_id"]: message.get("from") for message in said})
    for message in said:
        name, parts = names[message["from_id"]], message["text"]
        if "forwarded_from" in message:  # These are somebody else's words.
            name = f"{message['forwarded_from'] or 'someone'}, forwarded by {name}"
        text = "".join(part if isinstance(part, str) else part["text"] for part in parts)
        thread, at = f"Telegram {chat['id']}", message.get("date_unixtime") or message["date"]
        found.say(thread, "participant", text, at, id=f"{thread} {message['id']}", name=name)
    return found
