"""A workspace's export: a folder for each channel, with a file for each day."""

import html
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from keepwell_memory.imports import people
from keepwell_memory.imports.archives import File
from keepwell_memory.imports.contents import Contents

_SAID = (None, "thread_broadcast", "me_message", "file_share", "bot_message")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")

Names = dict[str, dict[str, str]]
"""The users' names, by their ids, of each export that has been looked at."""


class Posted(NamedTuple):
    """A message, with what only its place in the export tells."""

    message: Mapping[str, Any]
    channel: str
    names: Mapping[str, str]


def placed(value: Any, file: File, names: Names) -> Any:
    """A Slack message as `Posted`. Any other program's record comes back as it is."""
    match value:
        case {"type": "message", "ts": _} if "role" not in value:
            channel: Any = file.resolve().parent if isinstance(file, Path) else file.parent
            export = str(channel.parent)
            if export not in names:
                names[export] = _names(channel.parent)
            return Posted(value, channel.name, names[export])
    return value


def _names(export: File) -> dict[str, str]:
    listed = export / "users.json"
    users = json.loads(listed.read_bytes()) if listed.exists() else []
    return people.apart({user["id"]: _name(user.get("profile")) or user["name"] for user in users})


def read(posted: Posted) -> Contents:
    message, channel, known = posted
    found = Contents(title=f"#{channel}")
    thread = f"Slack {channel}"
    if message.get("subtype") not in _SAID:
        found.left_out[people.NOTICES] += 1
        return found

    def shown(link: re.Match[str]) -> str:
        sign, target, label = link.groups()
        if sign:
            return sign.replace("!", "@") + known.get(target, label or target)
        if label and label not in target:
            return f"{label} ({target})"
        return label or target

    who = message.get("user") or message.get("username") or "a bot"
    name = known.get(who) or _name(message.get("user_profile")) or who
    text = html.unescape(_MARKUP.sub(shown, message.get("text", "")))
    at = message["ts"]
    found.say(thread, "participant", text, at, id=f"{thread} {at}", name=name, may_be_me=True)
    return found


def _name(profile: Mapping[str, str] | None) -> str | None:
    return (profile or {}).get("real_name") or (profile or {}).get("display_name")
