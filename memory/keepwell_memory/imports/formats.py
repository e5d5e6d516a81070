"""Which reader a record is for."""

from collections.abc import Callable, Iterator
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import assistants, chatgpt, claude, plain, slack, stores, telegram
from keepwell_memory.imports.contents import Contents
from keepwell_memory.imports.files import Record


def unwrapped(record: Record) -> Iterator[Record]:
    """The record or, if it is only a wrapper around conversations or memories, each of those."""
    value = record.value
    match value:
        case {"chats": {"list": list()}}:
            inside = telegram.chats(value)
        case dict() if not plain.listed(value) and "role" not in value:
            inside = []
            for key in stores.LISTS:
                if isinstance(value.get(key), list):
                    inside += value[key]
        case _:
            inside = plain.listed(value) or []
            if not all(map(_is_conversation, inside)):
                inside = []
    for number, each in enumerate(inside, 1):
        yield Record(f"{record.place}, part {number}", each)
    if not inside:
        yield record


def read(record: Any) -> Contents:
    if isinstance(record, InvalidInputError):
        raise record
    try:
        if isinstance(record, Contents):
            return record
        reader = _reader(record)
        return reader(record)
    except KeyError as error:
        raise InvalidInputError(f"It lacks {error}.") from None
    except (TypeError, AttributeError, OverflowError, RecursionError):
        raise InvalidInputError(f"It isn't a message or a conversation. {plain.READABLE}") from None


def _reader(record: Any) -> Callable[[Any], Contents]:
    match record:
        case slack.Posted():
            return slack.read
        case {"mapping": _}:
            return chatgpt.read
        case {"chat_messages": _}:
            return claude.read
        case dict() if record.keys() & claude.MEMORY_KEYS:
            return claude.read_memories
        case {"chat": {"history": _}} | {"history": {"messages": dict()}}:
            return assistants.open_webui
        case {"messagesTree": _} | {"conversationId": _, "messages": [{"isCreatedByUser": _}, *_]}:
            return assistants.librechat
        case {"header": _, "title": _, "time": _}:
            return assistants.gemini
        case {"type": _, "id": _, "messages": [{"date": _, "type": "message" | "service"}, *_]}:
            return telegram.read
        case {"memory": str()} if "role" not in record:
            return stores.mem0
        case {"source": _, "relationship": _}:
            return stores.mem0_relation
        case {"name": _, "observations": list()}:
            return stores.mcp_entity
        case {"relationType": _}:
            return stores.mcp_relation
    return plain.read


def _is_conversation(value: Any) -> bool:
    is_an_export = _reader(value) is not plain.read
    return isinstance(value, dict) and (is_an_export or plain.listed(value) is not None)
