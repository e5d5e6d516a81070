"""The messages in one record, as the dicts that `record` takes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import Message
from keepwell_memory.text.strings import text_of
from keepwell_memory.writes.messages import parse

Given = dict[str, Any]

_TIME = ("at", "created_at", "create_time", "timestamp", "time", "date")
_THREAD = ("thread", "thread_id", "conversation_id", "session_id")
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
_CITATION = re.compile(
    r"\ue200(?:cite|filecite|navlist|i|image_group)\ue202[^\ue201]*\ue201| ?【[\d:]+†[^】]*】"
)


def messages(record: Any) -> list[tuple[Given, Message]]:
    """Each as given and as read, without those that have no text."""
    with _clearly(""):
        if (inside := listed(record)) is not None:
            wrapper = record if isinstance(record, dict) else {}
            thread, at = _first(wrapper, *_THREAD, "id"), _first(wrapper, *_TIME)
            found = []
            for number, each in enumerate(inside, 1):
                with _clearly(f"message {number}: "):
                    found += _read([_plain(each, thread, at)])
            return found
        if "mapping" in record:
            return _read(_chatgpt(record))
        return _read(_claude(record) if "chat_messages" in record else [_plain(record, None, None)])


def listed(record: Any) -> Any:
    """The messages of a plain conversation, or None for any other record."""
    if isinstance(record, dict):
        return record.get("messages")
    return record if isinstance(record, list) else None


def opening(values: Iterable[Any]) -> Any:
    """The first plain message, but for instructions, which many conversations share."""
    plain = (v for v in values if isinstance(v, dict) and v.keys() & {"role", "content"})
    return next((v for v in plain if v.get("role") not in ("system", "developer")), None)


@contextmanager
def _clearly(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}{error}") from None
    except KeyError as error:
        raise InvalidInputError(f"{place}It lacks {error}.") from None
    except (TypeError, AttributeError, OverflowError):
        raise InvalidInputError(f"{place}It isn't a message or a conversation.") from None


def _read(found: Iterable[Given]) -> list[tuple[Given, Message]]:
    worded = (it for it in found if it["content"] not in (None, []) and str(it["content"]).strip())
    return [(given, message) for given in worded if (message := parse(given, None))]


def _plain(message: Mapping[str, Any], thread: Any, at: Any) -> Given:
    return {
        "id": message.get("id"),
        "thread": _first(message, *_THREAD) or thread,
        "role": str(message["role"]).strip().lower(),
        "name": message.get("name"),
        "content": message.get("content") if message.get("tool_calls") else message["content"],
        "at": _time(_first(message, *_TIME) or at),
    }


def _chatgpt(conversation: Mapping[str, Any]) -> Iterator[Given]:
    """A conversation is a tree, and `current_node` is the end of the branch that the user kept."""
    nodes, at = conversation["mapping"], conversation.get("create_time")
    thread = _first(conversation, "conversation_id", "id") or f"ChatGPT {at}"
    parents = {id: node.get("parent") for id, node in nodes.items()}
    last = None
    for id in _branch(parents, conversation.get("current_node")):
        if not (message := nodes[id].get("message")):
            continue
        # Its clocks differ a little, and a transcript is in order of time.
        last = at = max(message.get("create_time") or at or 0, last or 0) or None
        role, content = message["author"]["role"], message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        for_the_user = message.get("recipient") in (None, "all")
        if role in ("user", "assistant") and for_the_user and not hidden:
            # A part is text, a picture, or what was said aloud. Reasoning has no parts.
            parts = (
                p if isinstance(p, str) else (p or {}).get("text")
                for p in content.get("parts") or ()
            )
            text = _CITATION.sub("", _ENTITY.sub(r"\1", "\n".join(filter(None, parts))))
            yield {"id": id, "thread": thread, "role": role, "content": text, "at": _time(at)}


def _claude(conversation: Mapping[str, Any]) -> Iterator[Given]:
    said = {message["uuid"]: message for message in conversation["chat_messages"]}
    parents = {id: message.get("parent_message_uuid") for id, message in said.items()}
    is_a_tree = not said.keys().isdisjoint(parents.values())
    for id in (
        _branch(parents, conversation.get("current_leaf_message_uuid")) if is_a_tree else said
    ):
        message = said[id]
        yield {
            "id": id,
            "thread": conversation["uuid"],
            "role": message["sender"],
            # `text` has the thinking too, and stand-ins for tool calls.
            "content": text_of(message.get("content") or message.get("text") or ""),
            "at": _time(message.get("created_at") or conversation.get("created_at")),
        }


def _branch(parents: Mapping[str, Any], end: Any) -> list[str]:
    """From the root to `end` or, if there is none, to the last leaf."""
    if end not in parents:
        inner = set(parents.values())
        end = next((id for id in reversed(list(parents)) if id not in inner), None)
    path: dict[str, None] = {}
    while end in parents and end not in path:
        path[end], end = None, parents[end]
    return list(reversed(path))


def _first(record: Mapping[str, Any], *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)


def _time(value: Any) -> Any:
    """A number is a date such as 20240105, or else seconds or milliseconds since 1970."""
    if isinstance(value, str) and re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", value):
        value = float(value)
    if not isinstance(value, int | float):
        return value
    if re.fullmatch(r"\d{8}", str(value)):
        return str(value)
    if not 1e8 <= value < 1e14:
        raise InvalidInputError("Its time is out of range.")
    return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
