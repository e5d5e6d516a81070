"""Messages that have a role and a text, under the names that apps and data sets give them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports.contents import Finding, LeftOut, Said
from keepwell_memory.imports.entries import Reading, parts
from keepwell_memory.writes.messages import ROLES

READABLE = (
    "Keepwell reads the exports of ChatGPT, Claude, Gemini, Open WebUI, LibreChat, mem0, the MCP "
    "memory server, WhatsApp, Slack, Telegram and Keepwell, LangChain and ShareGPT messages, "
    "and JSON, JSON Lines or CSV with a role and a content for each message."
)
EVENTS = "log entries that are not messages"
NOT_SAID = "log entries of sub-agents, and those that the program wrote"

# The names of fields, as `fields` spells them.
ROLE = ("role", "from", "sender", "author", "speaker")
CONTENT = ("content", "text", "value", "message", "parts", "body")
TIME = (
    *("at", "createdat", "createtime", "timestamp", "time", "date"),
    *("datetime", "created", "sentat", "ts"),
)
_THREAD = ("thread", "threadid", "conversationid", "sessionid", "chatid")
_TITLE = ("title", "conversationtitle")
_LISTS = ("messages", "conversations", "conversation")
_OWNER = ("userid", "customerid", "accountid")
_OF_THE_PROGRAM = ("ismeta", "issidechain", "iscompactsummary", "isapierrormessage")
_PUT_IN = re.compile(
    r"<((?:local-)?command-\w+|local-command-[\w-]+|bash-\w+|ide_\w+|system-reminder"
    r"|task-notification|user-prompt-submit-hook)>.*?</\1>|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)
"""What a coding assistant adds to the user's turn in its log."""
_ENVELOPES = ("message", "data", "kwargs")

_ROLES = {
    **{name.lower(): role for name, role in ROLES.items() if role != "participant"},
    **dict.fromkeys(("gpt", "chatgpt", "claude", "bard", "bing", "bot", "model"), "assistant"),
    **{"customer": "user", "agent": "assistant"},
    **dict.fromkeys(("observation", "function_call"), "tool"),
}
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "text-plain", "voice_note")


def read(record: Any) -> Reading:
    """Reads one message, or a conversation."""
    outer = fields(record) if isinstance(record, dict) else {}
    title = first(outer, *_TITLE)
    inside = listed(record)
    if inside is None:
        return _message(record, {}, title)
    return parts("message", inside, lambda message: _message(message, outer, title))


def fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record's fields, under their names as `spelled` gives them."""
    return {spelled(name): value for name, value in record.items()}


@lru_cache(1024)
def spelled(name: str) -> str:
    """A field's name in one spelling: `createdAt`, `created_at` and `Created At` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def listed(record: Any) -> list[Any] | None:
    """The messages of a conversation, or None for any other record."""
    lists = map(fields(record).get, _LISTS) if isinstance(record, dict) else [record]
    return next((each for each in lists if isinstance(each, list)), None)


def opening(values: Iterable[Any]) -> Any:
    """The first message, but for instructions, which many conversations share."""
    for value in values:
        if isinstance(value, dict) and listed(value) is None:
            message = _opened(value)
            role = _role(message)
            if role != "system" and (role or "content" in message):
                return value
    return None


def text(content: Any) -> str:
    """The words of a text, a block or a list of blocks, without pictures or reasoning."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text, content)))
    if not isinstance(content, dict):
        return "" if content is None else str(content)
    if content.get("type") not in _TEXT_BLOCKS or content.get("thought"):
        return ""
    return text(first(content, *CONTENT))


def _message(raw: Any, outer: Mapping[str, Any], title: Any) -> Finding:
    """Reads a message. `outer` has the fields of its conversation."""
    if not isinstance(raw, dict):
        raise InvalidInputError(f"It isn't a message or a conversation. {READABLE}")
    message = _opened(raw)
    role = _role(message)
    has_content = message.get("toolcalls") or not message.keys().isdisjoint(CONTENT)
    if "type" in message and message.keys().isdisjoint(ROLE) and not (role and has_content):
        return LeftOut(EVENTS)
    if any(message.get(flag) is True for flag in _OF_THE_PROGRAM):
        return LeftOut(NOT_SAID)
    if not role:
        raise InvalidInputError(f"It lacks 'role'. {READABLE}")
    if not has_content:
        raise InvalidInputError("It lacks 'content'.")
    if role not in _ROLES.values():
        raise InvalidInputError(f"Its role is {role[:40]!r}, not user, assistant, tool or system.")
    content = text(first(message, *CONTENT))
    if "issidechain" in message and role == "user" and _PUT_IN.search(content):
        content = _PUT_IN.sub("", content).strip()
        if not content:
            return LeftOut(NOT_SAID)
    return Said(
        thread=first(message, *_THREAD) or first(outer, *_THREAD, "id"),
        role=role,
        text=content,
        at=_time(message) or _time(outer),
        id=message.get("id"),
        name=message.get("name"),
        title=title,
        has_own_time=bool(_time(message)),
        owner=first({**outer, **message}, *_OWNER),
        raw=raw,
    )


def _opened(record: Mapping[str, Any]) -> dict[str, Any]:
    """A message's fields, with those of the envelope that LangChain or a log puts around it."""
    outer = fields(record)
    if "role" not in outer or "content" not in outer:
        for name in _ENVELOPES:
            if isinstance(outer.get(name), dict):
                inner = {k: v for k, v in fields(outer.pop(name)).items() if v is not None}
                # A log gives each part of a reply a line, and all of them the reply's id.
                id = outer.get("uuid") or inner.get("id") or outer.get("id")
                return outer | inner | {"id": None if isinstance(id, list) else id}
    return outer


def _role(message: Mapping[str, Any]) -> str | None:
    given = first(message, *ROLE)
    if isinstance(given, dict):
        given = given.get("role")
    name = str(given or message.get("type")).strip().lower()
    return _ROLES.get(name, name if given else None)


def _time(record: Mapping[str, Any]) -> Any:
    """A record's time. A table may have the day and the time of day in two columns."""
    time = first(record, *TIME)
    day = record.get("date")
    is_time_of_day = isinstance(time, str) and re.match(r"\s*\d\d?:\d\d", time)
    return f"{day} {time.strip()}" if is_time_of_day and day else time


def first(record: Mapping[str, Any], *names: str) -> Any:
    """The value of the first of these fields that isn't empty."""
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)
