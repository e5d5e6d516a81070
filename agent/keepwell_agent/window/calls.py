"""A tool call as text, and the id that it has in the ledger."""

import json
from hashlib import sha256
from typing import Any

from langchain_core.messages import AnyMessage, ToolCall

FIRST_ARGUMENT = 160
OTHER_ARGUMENT = 60
MOST_ARGUMENTS = 10
"""A stub shows so many characters of a call's arguments. The first tends to say most."""


def id_of(reply: AnyMessage, call: ToolCall) -> str:
    """Our id for a call. A provider's own, such as call_0, may come again in every reply."""
    given = f"{reply.id} {call['id']} {call['name']}"
    return sha256(given.encode(errors="replace")).hexdigest()[:16]


def arguments(call: ToolCall) -> dict[str, str]:
    return {name: _as_text(value) for name, value in call["args"].items()}


def written(call: ToolCall, most: int | None = None) -> str:
    """A call as text, like fetch(url=example.org), with `most` characters of each argument."""
    given = ", ".join(f"{name}={text[:most]}" for name, text in arguments(call).items())
    return f"{call['name']}({given})"


def longest(position: int) -> int:
    """The length up to which a stub shows the argument at this position whole."""
    if position >= MOST_ARGUMENTS:
        return 0
    return OTHER_ARGUMENT if position else FIRST_ARGUMENT


def is_long(call: ToolCall) -> bool:
    """Whether a stub would lack part of a call, which is therefore recorded by itself."""
    return any(len(text) > longest(n) for n, text in enumerate(arguments(call).values()))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
