"""The window, as memory takes it."""

from collections.abc import Container, Sequence

from langchain_core.messages import AnyMessage, ToolCall, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_agent.context import Context
from keepwell_memory import Said, validation
from keepwell_memory.text import excerpt, text_of

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def as_said(
    messages: Sequence[AnyMessage],
    memory_tools: Container[str] = (),
    context: Context | None = None,
    new: str | None = None,
) -> list[Said]:
    """A user's message says whether its turn may be recorded. What memory gave out never is.

    `new` is the id of the question that the run has just been sent.
    """
    flags = [marks.read(message).get("remember") for message in messages]
    remember = next((flag for flag in flags if flag is not None), True)
    window, calls = [], dict[str, ToolCall]()
    for message, flag in zip(messages, flags, strict=True):
        remember = remember if flag is None else flag
        text = _text(message)
        calls |= {call["id"]: call for call in getattr(message, "tool_calls", ())}
        call = calls.get(message.tool_call_id) if isinstance(message, ToolMessage) else None
        is_from_memory = isinstance(message, ToolMessage) and message.name in memory_tools
        is_worth_it = text.strip() not in ("", *prompts.CANNED) and not is_from_memory
        delegated = marks.read(message).get("delegated", False)
        said = Said(
            id=str(message.id),
            role="assistant" if delegated else _ROLES.get(message.type, message.type),
            text=text,
            name=message.name,
            source=_written(call) if call else None,
            metadata=context.metadata if context else None,
            where=context.where if context else None,
            delegated=delegated,
            is_new=message.id == new,
            record=remember and is_worth_it,
            then=marks.read(message).get("trimmed"),
        )
        window.append(said)
    return window


def _written(call: ToolCall) -> str:
    """Such as fetch(url=https://example.org), so that the model can cite it."""
    arguments = (f"{name}={str(value)[:500]}" for name, value in call["args"].items())
    return f"{call['name']}({', '.join(arguments)})"[:2_000]


def _text(message: AnyMessage) -> str:
    """A user's message past the limit has been refused. A tool's result is cut to it."""
    text = text_of(message.content)
    return text if len(text) <= validation.MAX_TEXT else excerpt(text, validation.MAX_TEXT // 4)
