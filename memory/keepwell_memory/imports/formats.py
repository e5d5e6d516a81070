"""Which reader a record is for."""

from collections.abc import Iterator
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import chatgpt, claude, plain
from keepwell_memory.imports.files import Record
from keepwell_memory.imports.found import Found


def unwrapped(record: Record) -> Iterator[Record]:
    """The record or, if it is only a wrapper around conversations, each of those."""
    inside = plain.listed(record.value)
    if inside and all(map(_is_conversation, inside)):
        for number, each in enumerate(inside, 1):
            yield Record(f"{record.place}, conversation {number}", each)
    else:
        yield record


def read(record: Any) -> Found:
    if isinstance(record, InvalidInputError):
        raise record
    try:
        if "mapping" in record:
            return chatgpt.read(record)
        if "chat_messages" in record:
            return claude.read(record)
        if any(key in record for key in claude.MEMORY_KEYS):
            return claude.read_memories(record)
        return plain.read(record)
    except KeyError as error:
        raise InvalidInputError(f"It lacks {error}.") from None
    except (TypeError, AttributeError, OverflowError, RecursionError):
        raise InvalidInputError(f"It isn't a message or a conversation. {plain.READABLE}") from None


def _is_conversation(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return "mapping" in value or "chat_messages" in value or plain.listed(value) is not None
