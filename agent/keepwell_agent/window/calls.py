"""A tool call as text, and the id that it has in the ledger."""

import json
from hashlib import sha256
from typing import Any

from langchain_core.messages import AnyMessage, ToolCall

LONG_ARGUMENT = 130
LONG_CALL = 400
"""In characters. A stub shows a call whole, unless it or one of its arguments is longer."""


def id_of(reply: AnyMessage, call: ToolCall) -> str:
    """Our id for a call. A provider's own, such as call_0, may come again in every reply."""
    given = f"{reply.id} {call['id']} {call['name']}"
    return sha256(given.encode(errors="replace")).hexdigest()[:16]


def arguments(call: ToolCall) -> dict[str, str]:
    return {name: _as_text(value) for name, value in call["args"].items()}


def written(call: ToolCall, most: int | None = None) -> str:
    """Such as fetch(url=https://example.org), with at most so many characters of each argument."""
    given = ", ".join(f"{name}={text[:most]}" for name, text in arguments(call).items())
    return f"{call['name']}({given})"


def is_long(call: ToolCall) -> bool:
    lengths = [len(text) for text in arguments(call).values()]
    return max(lengths, default=0) > LONG_ARGUMENT or sum(lengths) > LONG_CALL


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
