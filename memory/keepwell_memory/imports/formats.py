"""Which reader a record is for."""

from collections.abc import Callable, Iterator
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import (
    assistants,
    chatgpt,
    claude,
    plain,
    slack,
    stores,
    telegram,
    whatsapp,
)
from keepwell_memory.imports.entries import Part, Reading, label
from keepwell_memory.imports.files import Record


def unwrapped(record: Record) -> Iterator[Record]:
    """The record or, if it is only a wrapper around conversations or memories, each of those."""
    value = record.value
    inside = plain.listed(value) or []
    if inside:
        others = [each for each in inside if not _is_conversation(each)]
        if len(others) == len(inside) or plain.opening(others):
            inside = []
    elif isinstance(value, dict) and "role" not in value:
        lists = (value[key] for key in stores.LISTS if isinstance(value.get(key), list))
        inside = [each for listed in lists for each in listed]
    for number, each in enumerate(inside, 1):
        yield Record(f"{record.place}, part {number}", each)
    if not inside:
        yield record


def entry(record: Record) -> Part:
    """A record with its reader, for `entries.walk`."""
    return Part(record.place, lambda: _reader(record.value)(record.value))


def _reader(record: Any) -> Callable[[Any], Reading]:
    match record:
        case InvalidInputError():
            raise record
        case slack.Posted():
            return slack.read
        case whatsapp.Entry():
            return whatsapp.read
        case {"mapping": _}:
            return chatgpt.read
        case {"chat_messages": _}:
            return claude.read
        case dict() if record.keys() & claude.MEMORY_KEYS:
            return claude.read_memories
        case {"chat": {"history": _}} | {"history": {"messages": dict()}}:
            return assistants.open_webui
        case {"messagesTree": _}:
            return assistants.librechat
        case {"conversationId": _, "messages": list(said)} if any(
            label(message, "isCreatedByUser") for message in said
        ):
            return assistants.librechat
        case {"header": _, "title": _, "time": _}:
            return assistants.gemini
        case {"chats": {"list": list()}}:
            return telegram.read_account
        case {"type": _, "id": _, "messages": list(said)} if telegram.is_chat(said):
            return telegram.read
        case {"memory": str()} if "role" not in record or record.keys().isdisjoint(plain.CONTENT):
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
