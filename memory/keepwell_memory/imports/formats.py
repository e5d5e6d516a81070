"""The messages in one record, as the dicts that `record` takes."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.messages import text_of

Given = dict[str, Any]

_TIME = ("at", "created_at", "create_time", "timestamp", "time", "date")
_THREAD = ("thread", "thread_id", "conversation_id", "session_id")
_CITATION = re.compile("\ue200(?:cite|filecite|navlist|i|image_group)\ue202[^\ue201]*\ue201")


def is_export(record: Any) -> bool:
    return isinstance(record, dict) and not record.keys().isdisjoint(("mapping", "chat_messages"))


def messages(record: Any, thread: str, number: int) -> list[Given]:
    """Without those that have no text. `thread` is for a record that names none."""
    try:
        if is_export(record):
            found = list(_chatgpt(record) if "mapping" in record else _claude(record))
        elif isinstance(record, list) or "messages" in record:
            wrapper = {"messages": record} if isinstance(record, list) else record
            own = _first(wrapper, *_THREAD, "id") or (
                f"{thread} {number}" if number > 1 else thread
            )
            found = [
                _plain(each, str(own), _first(wrapper, *_TIME)) for each in wrapper["messages"]
            ]
        else:
            found = [_plain(record, thread, None)]
    except KeyError as error:
        raise InvalidInputError(f"It lacks {error}.") from None
    except (TypeError, AttributeError, OverflowError):
        raise InvalidInputError("It isn't a message or a conversation in a known form.") from None
    return [
        each for each in found if each["content"] not in (None, []) and str(each["content"]).strip()
    ]


def _plain(message: Mapping[str, Any], thread: str, at: Any) -> Given:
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
    for id in _branch(parents, conversation.get("current_node")):
        message = nodes[id].get("message") or {}
        at = message.get("create_time") or at
        role, content = message.get("author", {}).get("role"), message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        for_the_user = message.get("recipient") in (None, "all")
        if role in ("user", "assistant") and for_the_user and not hidden:
            # A part is text, a picture, or what was said aloud. Reasoning has no parts.
            parts = (
                p if isinstance(p, str) else (p or {}).get("text")
                for p in content.get("parts") or ()
            )
            text = _CITATION.sub("", "\n".join(filter(None, parts)))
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
    """A number is seconds since 1970, or milliseconds if it is too large for that."""
    if isinstance(value, str) and re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", value):
        value = float(value)
    if not isinstance(value, int | float):
        return value
    if not 0 <= value < 1e14:
        raise InvalidInputError("Its time is out of range.")
    return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
