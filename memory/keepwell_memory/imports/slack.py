"""A workspace's export: a folder for each channel, with a file for each day."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import archives, people
from keepwell_memory.imports.contents import Finding, LeftOut, Said
from keepwell_memory.imports.entries import label

_SAID = (None, "thread_broadcast", "me_message", "file_share", "bot_message")
_MARKUP = re.compile(r"<([@#!]?)([^<>|]+)(?:\|([^<>]*))?>")
_CHANNEL = re.compile(r"<#(\w+)\|?>")
_LABELLED = re.compile(r"<!(?:subteam|date)\^[^<>|]*\|([^<>]+)>")
"""A group's mention or a date, whose label is all that a reader sees."""
_SHOWN = ("pretext", "title", "text", "value", "fields", "blocks", "elements")
"""The fields in which an attachment or a block has words, in the order shown."""
_CONTROLS = ("actions", "button")


@dataclass(frozen=True)
class Workspace:
    """The names that an export gives to ids."""

    users: Mapping[str, str]
    channels: Mapping[str, str]


Workspaces = dict[str, Workspace]
"""The workspaces that have been looked at, by their folders."""


@dataclass(frozen=True)
class Posted:
    """A message, with what only its place in the export tells."""

    message: Mapping[str, Any]
    channel: str
    workspace: Workspace


def placed(value: Any, file: archives.File, known: Workspaces) -> Any:
    """A Slack message as `Posted`. Any other program's record comes back as it is."""
    match value:
        case {"type": "message", "ts": _} if "role" not in value:
            channel: Any = file.resolve().parent if isinstance(file, Path) else file.parent
            folder = str(channel.parent)
            if folder not in known:
                known[folder] = _workspace(channel.parent)
            return Posted(value, channel.name, known[folder])
    return value


def _workspace(folder: Any) -> Workspace:
    # An organisation's export has its workspaces under teams/, and its users at the top.
    folders = [folder.parent.parent, folder] if folder.parent.name == "teams" else [folder]
    users = {
        id: _name(user.get("profile")) or label(user, "name")
        for id, user in _listed(folders, archives.SLACK_USERS)
    }
    channels = _listed(folders, archives.SLACK_CHANNELS)
    return Workspace(people.apart(users), {id: label(each, "name") or id for id, each in channels})


def _listed(folders: list[archives.File], names: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """The users or channels in the files with these names, each with its id."""
    files = (folder / name for folder in folders for name in names)
    for file in (file for file in files if file.exists()):
        try:
            listed = list(json.loads(file.read_bytes()))
        except (ValueError, TypeError):
            raise InvalidInputError(f"{file.name} isn't a list in JSON.") from None
        yield from ((id, each) for each in listed if (id := label(each, "id")))


def read(posted: Posted) -> Finding:
    message, workspace = posted.message, posted.workspace
    if message.get("subtype") not in _SAID:
        return LeftOut(people.NOTICES)
    thread = f"Slack {posted.channel}"
    bot = message.get("username") or label(message.get("bot_profile"), "name")
    who = message.get("user") or bot or "a bot"
    text = message.get("text") or ""
    return Said(
        thread=thread,
        role="participant",
        text=_shown(_with_labels(_whole(message), workspace), workspace),
        at=message["ts"],
        id=f"{thread} {message['ts']}",
        name=workspace.users.get(who) or _name(message.get("user_profile")) or bot or who,
        title=f"#{posted.channel}",
        may_be_me=True,
        formerly={"text": _shown(text, workspace)} if text.strip() else {},
    )


def _whole(message: Mapping[str, Any]) -> str:
    """A message's words. A bot's may be in its blocks and its attachments.

    A person's attachments are previews of links and shared messages, which others wrote.
    """
    text: str = message.get("text") or ""
    if message.get("subtype") != "bot_message" and not message.get("bot_id"):
        return text
    attachments = message.get("attachments") or ()
    more = [_words(each) or label(each, "fallback") for each in attachments]
    return "\n".join(filter(None, [text or _words(message.get("blocks")), *more]))


def _words(node: Any) -> str:
    """The words of an attachment, of a block, or of a list of those."""
    if isinstance(node, list):
        return "\n".join(filter(None, map(_words, node)))
    if isinstance(node, dict) and node.get("type") not in _CONTROLS:
        return _words([node.get(key) for key in _SHOWN])
    return node if isinstance(node, str) else ""


def _with_labels(text: str, workspace: Workspace) -> str:
    """A text with its channels, groups and dates as Slack shows them."""
    text = _CHANNEL.sub(lambda link: f"#{workspace.channels.get(link[1], link[1])}", text)
    return _LABELLED.sub(r"\1", text)


def _shown(text: str, workspace: Workspace) -> str:
    """A text with its mentions and links in words, and without Slack's escapes."""

    def shown(link: re.Match[str]) -> str:
        sign, target, words = link.groups()
        if sign:
            return sign.replace("!", "@") + workspace.users.get(target, words or target)
        if words and words not in target:
            return f"{words} ({target})"
        return words or target

    return html.unescape(_MARKUP.sub(shown, text))


def _name(profile: Any) -> str | None:
    return label(profile, "real_name") or label(profile, "display_name")
