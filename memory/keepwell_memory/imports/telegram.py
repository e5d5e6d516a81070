"""A chat in the JSON that Telegram Desktop exports."""

from collections.abc import Mapping
from typing import Any

from keepwell_memory.imports import people
from keepwell_memory.imports.contents import Contents


def chats(export: Mapping[str, Any]) -> list[Any]:
    """The chats in the export of a whole account, each marked with who the account's user is."""
    me = export.get("personal_information", {}).get("user_id")
    listed = [*export["chats"]["list"], *export.get("left_chats", {}).get("list", ())]
    return [{**chat, "me": me and f"user{me}"} for chat in listed]


def read(chat: Mapping[str, Any]) -> Contents:
    found = Contents(title=chat.get("name"))
    said = [message for message in chat["messages"] if message["type"] == "message"]
    found.left_out[people.NOTICES] = len(chat["messages"]) - len(said)
    names = people.apart({message["from_id"]: message.get("from") for message in said})
    for message in said:
        who = message["from_id"]
        name = names[who]
        role = "user" if who == chat.get("me") else "participant"
        more = {"is_own_name": role == "user", "may_be_me": not chat.get("me")}
        if "forwarded_from" in message:  # These are somebody else's words.
            name = f"{message['forwarded_from'] or 'someone'}, forwarded by {name}"
            role = "participant"
            more = {}
        text = "".join(map(_text, message["text"]))
        thread = f"Telegram {chat['id']}"
        at = message.get("date_unixtime") or message["date"]
        found.say(thread, role, text, at, id=f"{thread} {message['id']}", name=name, **more)
    return found


def _text(part: str | Mapping[str, str]) -> str:
    if isinstance(part, str):
        return part
    return f"{part['text']} ({part['href']})" if "href" in part else part["text"]
