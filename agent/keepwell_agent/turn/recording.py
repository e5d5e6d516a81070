"""The window, as memory takes it."""

from collections.abc import Container, Iterator, Sequence

from langchain_core.messages import AnyMessage, ToolCall, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_agent.context import Context
from keepwell_agent.window import calls, calls_of
from keepwell_memory import Said, validation
from keepwell_memory.text import excerpt, text_of

NO_OUTPUT = "(No text.)"
"""Recorded for an empty result, so that its call is."""
SOURCE_ARGUMENT = 500
SOURCE = 2_000
"""The characters of a call that its result has as its source. A long call is recorded whole too."""

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}


def as_said(
    messages: Sequence[AnyMessage],
    memory_tools: Container[str] = (),
    context: Context | None = None,
    new: str | None = None,
) -> list[Said]:
    """Each message, and after a reply its long calls.

    Args:
        messages: The window. A user's message says whether its turn may be recorded.
        memory_tools: Their names. What memory gave out is never recorded.
        context: The run's, for its metadata.
        new: The id of the question that the run has just been sent.
    """
    flags = [marks.read(message).get("remember") for message in messages]
    remember = next((flag for flag in flags if flag is not None), True)
    asked: dict[str | None, tuple[AnyMessage, ToolCall]] = {}
    window: list[Said] = []
    for message, flag in zip(messages, flags, strict=True):
        remember = remember if flag is None else flag
        asked |= {call["id"]: (message, call) for call in calls_of(message)}
        mark = marks.read(message)
        text = _limited(text_of(message.content))
        said = Said(
            id=str(message.id),
            role=_role(message),
            text=text,
            name=message.name,
            metadata=context.metadata if context else None,
            where=context.where if context else None,
            delegated=mark.get("delegated", False),
            is_new=message.id == new,
            record=remember and text.strip() not in ("", *prompts.CANNED),
            then=mark.get("trimmed"),
        )
        if isinstance(message, ToolMessage):
            said = _as_result(said, message, asked.get(message.tool_call_id))
            is_its_own = said.text not in prompts.CANNED and message.name not in memory_tools
            said = said._replace(record=remember and is_its_own)
        elif mark.get("added") and not window:  # Another middleware's summary, which is a copy.
            said = said._replace(record=False)
        window.append(said)
        window += _long_calls(message, said._replace(record=remember), memory_tools)
    return window


def _role(message: AnyMessage) -> str:
    mark = marks.read(message)
    if mark.get("added"):
        return "tool"
    return "assistant" if mark.get("delegated") else _ROLES.get(message.type, message.type)


def _as_result(said: Said, result: ToolMessage, asked: tuple[AnyMessage, ToolCall] | None) -> Said:
    text = said.text if said.text.strip() else NO_OUTPUT
    said = said._replace(text=text, failed=result.status == "error")
    if not asked:
        return said
    reply, call = asked
    source = calls.written(call, SOURCE_ARGUMENT)[:SOURCE]
    return said._replace(source=source, call=calls.id_of(reply, call))


def _long_calls(reply: AnyMessage, said: Said, memory_tools: Container[str]) -> Iterator[Said]:
    for call in calls_of(reply):
        if call["name"] not in memory_tools and calls.is_long(call):
            id = calls.id_of(reply, call)
            text = _limited(calls.written(call))
            yield said._replace(id=id, role="tool", text=text, name=None, call=id, then=None)


def _limited(text: str) -> str:
    """A user's message past the limit has been refused. A call or a result is cut to it."""
    return text if len(text) <= validation.MAX_TEXT else excerpt(text, validation.MAX_TEXT // 4)
