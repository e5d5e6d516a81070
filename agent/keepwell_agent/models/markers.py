"""How to put a cache mark on a message, so that each provider's LangChain class sends it."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, ToolMessage

EPHEMERAL = {"type": "ephemeral"}
NO_OUTPUT = "(No output.)"
"""Stands for an empty result, since empty text can't have a mark."""

_MARK_KEYS = {"cache_control", "cachePoint", "prompt_cache_breakpoint"}
_OPENAI_OUTPUT = {"text", "image", "image_url", "file", "input_text", "input_image", "input_file"}

Block = dict[str, Any]
Marker = Callable[[AnyMessage], AnyMessage | None]
"""Returns a copy of a message with a cache mark, or None if the message can't carry one."""


def count(message: AnyMessage) -> int:
    """How many of a message's blocks have a cache mark, in any dialect."""
    return sum(not _MARK_KEYS.isdisjoint(block) for block in blocks_of(message))


def on_text(message: AnyMessage) -> AnyMessage | None:
    """Claude's mark on the last text block, which is all that ChatOpenRouter needs."""
    return _at_last_text(message, lambda text: [{**text, "cache_control": EPHEMERAL}])


def anthropic(message: AnyMessage) -> AnyMessage | None:
    """ChatAnthropic moves a mark from any block of a result to the result as a whole."""
    if message.type != "tool" or not blocks_of(message):
        return on_text(message)
    *blocks, last = blocks_of(message)
    return _with_content(message, [*blocks, {**last, "cache_control": EPHEMERAL}])


def vertex(message: AnyMessage) -> AnyMessage | None:
    """ChatAnthropicVertex takes a result's mark from `additional_kwargs`."""
    if message.type != "tool":
        return on_text(message)
    extras = {**message.additional_kwargs, "cache_control": EPHEMERAL}
    return message.model_copy(update={"additional_kwargs": extras})


def bedrock(message: AnyMessage) -> AnyMessage | None:
    """ChatBedrock keeps a result's mark only on a `tool_result` block that holds a string."""
    if not isinstance(message, ToolMessage):
        return on_text(message)
    if not isinstance(message.content, str):
        return None
    result = {"type": "tool_result", "content": message.text, "tool_use_id": message.tool_call_id}
    return _with_content(message, [{**result, "cache_control": EPHEMERAL}])


def converse(message: AnyMessage) -> AnyMessage | None:
    """The mark is a block of its own, which Bedrock refuses straight after most documents."""
    point = {"cachePoint": {"type": "default"}}
    if message.type == "tool" and blocks_of(message):
        return _with_content(message, [*blocks_of(message), point])
    return _at_last_text(message, lambda text: [text, point])


def openai(message: AnyMessage) -> AnyMessage | None:
    """Only input can have a mark. A result with unknown blocks is sent as JSON, so it can't."""
    kinds = {block.get("type") for block in blocks_of(message)}
    if message.type == "ai" or (message.type == "tool" and kinds - _OPENAI_OUTPUT):
        return None
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return _at_last_text(message, lambda text: [{**text, **mark}])


def _at_last_text(message: AnyMessage, change: Callable[[Block], list[Block]]) -> AnyMessage | None:
    """The message with its last text block changed. Most classes drop a mark on other blocks."""
    blocks = blocks_of(message)
    for n, block in reversed(list(enumerate(blocks))):
        if block.get("type") == "text" and block.get("text", "").strip():
            return _with_content(message, [*blocks[:n], *change(block), *blocks[n + 1 :]])
    return None


def in_blocks(message: AnyMessage) -> AnyMessage:
    """The message with its content as blocks, so that it looks the same with a mark and without."""
    if message.additional_kwargs.get("type") == "computer_call_output":  # Its string is an image.
        return message
    parts = [message.content] if isinstance(message.content, str) else message.content
    blocks = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts if p]
    if message.type == "tool" and _is_text(blocks) and not message.text.strip():
        blocks = [{"type": "text", "text": NO_OUTPUT}]
    return _with_content(message, blocks) if blocks else message


def with_string_result(message: AnyMessage) -> AnyMessage:
    """The message with its blocks joined, if it is a result that has only text."""
    blocks = blocks_of(message)
    if message.type == "tool" and blocks and _is_text(blocks):
        return _with_content(message, "\n".join(block["text"] for block in blocks))
    return message


def _is_text(blocks: Sequence[Block]) -> bool:
    return all(block.get("type") == "text" for block in blocks)


def blocks_of(message: AnyMessage) -> list[Block]:
    """The blocks of a message's content. A plain string has none."""
    if isinstance(message.content, str):
        return []
    return [block for block in message.content if isinstance(block, dict)]


def _with_content(message: AnyMessage, content: str | list[Block]) -> AnyMessage:
    return message.model_copy(update={"content": content})
