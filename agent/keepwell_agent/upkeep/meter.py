"""Counting the calls that upkeep makes to any chat model, and their tokens."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from keepwell_memory.text import count_tokens


class _Meter(BaseCallbackHandler):
    """Where an endpoint reports no tokens, they are estimated. A call that fails isn't counted."""

    def __init__(self) -> None:
        self.used, self._prompt = Counter[str](), ""

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **_: Any
    ) -> None:
        self._prompt = "".join(message.text for message in messages[0])

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        reply = getattr(response.generations[0][0], "message", None)
        usage = getattr(reply, "usage_metadata", None) or {}
        written = f"{response.generations[0][0].text}{getattr(reply, 'tool_calls', None) or ''}"
        self.used.update(
            calls=1,
            input_tokens=usage.get("input_tokens") or count_tokens(self._prompt),
            output_tokens=usage.get("output_tokens") or count_tokens(written),
        )


_current: ContextVar[_Meter | None] = ContextVar("keepwell_meter", default=None)
register_configure_hook(_current, inheritable=True)


@contextmanager
def metering() -> Iterator[Counter[str]]:
    """The counter has what is used within the block."""
    token = _current.set(meter := _Meter())
    try:
        yield meter.used
    finally:
        _current.reset(token)
