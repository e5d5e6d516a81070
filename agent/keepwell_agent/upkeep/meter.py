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
    """Counts the calls that succeed. Where an endpoint reports no tokens, they are estimated."""

    def __init__(self) -> None:
        self.used = Counter[str]()
        self._prompt = ""

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **_: Any
    ) -> None:
        self._prompt = "".join(message.text for message in messages[0])

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        generation = response.generations[0][0]
        reply = getattr(generation, "message", None)
        usage = getattr(reply, "usage_metadata", None) or {}
        tool_calls = getattr(reply, "tool_calls", None) or ""
        written = f"{generation.text}{tool_calls}"
        self.used.update(
            calls=1,
            input_tokens=usage.get("input_tokens") or count_tokens(self._prompt),
            output_tokens=usage.get("output_tokens") or count_tokens(written),
        )


_current: ContextVar[_Meter | None] = ContextVar("keepwell_meter", default=None)
register_configure_hook(_current, inheritable=True)


@contextmanager
def metering() -> Iterator[Counter[str]]:
    """Yields a counter of the `calls`, `input_tokens` and `output_tokens` used in the block."""
    meter = _Meter()
    token = _current.set(meter)
    try:
        yield meter.used
    finally:
        _current.reset(token)
