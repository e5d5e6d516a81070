"""What the window needs to know of a message: whether it is the user's, and its size."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from keepwell_agent import marks
from keepwell_agent.window import calls
from keepwell_memory.text import count_tokens, text_of

MEDIA = {"image", "image_url", "audio", "input_audio", "video", "file", "document"}
MEDIA_TOKENS = 500
FRAME_TOKENS = 4
"""For what a provider puts around each message."""


def is_question(message: AnyMessage) -> bool:
    """Whether a message begins a turn. One that a tool or a middleware has added doesn't."""
    return isinstance(message, HumanMessage) and not marks.read(message).get("added")


def question_at(messages: Sequence[AnyMessage]) -> int:
    """Where the user's latest message is."""
    for position in reversed(range(len(messages))):
        if is_question(messages[position]):
            return position
    return 0


def reply_at(messages: Sequence[AnyMessage]) -> int | None:
    """Where the model's latest reply is, if there is one."""
    for position in reversed(range(len(messages))):
        if isinstance(messages[position], AIMessage):
            return position
    return None


def calls_of(message: AnyMessage) -> list[ToolCall]:
    return message.tool_calls if isinstance(message, AIMessage) else []


def as_text(messages: Sequence[AnyMessage]) -> str:
    """All the text of some messages, with that of their calls."""
    texts = []
    for message in messages:
        texts += [text_of(message.content), *map(calls.written, calls_of(message))]
    return "\n".join(texts)


def is_plain_text(message: AnyMessage) -> bool:
    blocks = message.content if isinstance(message.content, list) else []
    return all(text_of([block]) for block in blocks)


def size(message: AnyMessage, most: int | None = None) -> int:
    """A message's tokens. A tool's result, or a reply's calls, count up to `most`."""
    text = count_tokens(text_of(message.content))
    called = size_of_calls(message)
    if most is not None:
        called = min(called, most)
        text = min(text, most) if isinstance(message, ToolMessage) else text
    return FRAME_TOKENS + text + called + _size_of_blocks(message)


def size_of_calls(message: AnyMessage) -> int:
    return sum(count_tokens(f"{call['name']} {call['args']}") for call in calls_of(message))


def _size_of_blocks(message: AnyMessage) -> int:
    """The tokens of a message's images, files and reasoning."""
    tokens = 0
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict):
            if block.get("type") in MEDIA and not text_of([block]):
                tokens += MEDIA_TOKENS
            tokens += count_tokens(str(block.get("thinking") or block.get("reasoning") or ""))
    return tokens
