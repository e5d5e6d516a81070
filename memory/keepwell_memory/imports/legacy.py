"""Recognising the plain messages that 0.1.0 imported.

It read fewer fields, and it made ids and threads from those that it read. So what it stored, and
what was forgotten since, may be under other names than the same file gets today.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import plain, times
from keepwell_memory.records import Message

_TIME = ("at", "created_at", "create_time", "timestamp", "time", "date")
_THREAD = ("thread", "thread_id", "conversation_id", "session_id")
_BLOCKS = ("text", "input_text", "output_text", "text-plain")


def opening(values: Iterable[Any]) -> Any:
    said = (v for v in values if isinstance(v, dict) and v.keys() & {"role", "content"})
    return next((v for v in said if v.get("role") not in ("system", "developer")), None)


def versions(
    message: Message, raw: Any, record: Any, unnamed: str, made_up: Callable[..., str]
) -> Iterator[Message]:
    """`message` as 0.1.0 may have stored it, from its `raw` fields and the `record` around it."""
    outer = record if isinstance(record, dict) and record is not raw else {}
    thread = str(plain.first(raw, *_THREAD) or plain.first(outer, *_THREAD, "id") or unnamed)
    at = plain.first(raw, *_TIME) or plain.first(outer, *_TIME)
    text = raw.get("content")
    if not isinstance(at, str) or re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", at):
        with suppress(InvalidInputError):
            at = times.read(at)
    if isinstance(text, list):
        typed = (b for b in text if not isinstance(b, dict) or b.get("type") in _BLOCKS)
        words = (b.get("text") if isinstance(b, dict) else b for b in typed)
        text = "\n".join(map(str, filter(None, words)))
    # It let some credentials through that are masked today.
    for each in {text, mask(text)} if isinstance(text, str) else ():
        has_id = raw.get("id") not in (None, "")
        id = str(raw["id"]) if has_id else made_up(thread, message.role, each, str(at))
        yield replace(message, id=id, thread=thread, text=each)
