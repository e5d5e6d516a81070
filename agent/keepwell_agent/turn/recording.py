"""The window, as memory takes it."""

from collections.abc import Container, Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_memory import Said, validation
from keepwell_memory.text import excerpt, text_of

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def as_said(messages: Sequence[AnyMessage], memory_tools: Container[str] = ()) -> list[Said]:
    """A user's message says whether its turn may be recorded. What memory gave out never is."""
    flags = [marks.read(message).get("remember") for message in messages]
    remember = next((flag for flag in flags if flag is not None), True)
    window = []
    for message, flag in zip(messages, flags, strict=True):
        remember = remember if flag is None else flag
        text = _text(message)
        is_from_memory = isinstance(message, ToolMessage) and message.name in memory_tools
        is_worth_it = text.strip() not in ("", *prompts.CANNED) and not is_from_memory
        said = Said(
            id=str(message.id),
            role=_ROLES.get(message.type, message.type),
            text=text,
            name=message.name,
            record=remember and is_worth_it,
            then=marks.read(message).get("trimmed"),
        )
        window.append(said)
    return window


def _text(message: AnyMessage) -> str:
    """A user's message past the limit has been refused. A tool's result is cut to it."""
    text = text_of(message.content)
    return text if len(text) <= validation.MAX_TEXT else excerpt(text, validation.MAX_TEXT // 4)
