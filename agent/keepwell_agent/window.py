"""The window: the part of a thread that the model sees word for word. Pure functions only."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell_memory.messages import text_of
from keepwell_memory.text import count_tokens, excerpt

MEDIA = {"image", "image_url", "audio", "input_audio", "video", "file", "document"}
MEDIA_TOKENS = 500


@dataclass(frozen=True)
class Limits:
    """How large the parts of a prompt may be, and how long a turn may go on."""

    messages: int = 30
    tokens: int = 8_000
    """For the window's messages together."""
    result: int = 2_000
    """Tokens for one tool result."""
    summary: int = 600
    recall: int = 1_000
    steps: int = 60
    """Rounds of tool calls in one turn."""
    failures: int = 3
    """Rounds in a row in which every tool call fails."""


SMALL = Limits(messages=12, tokens=800, result=300, summary=120, recall=300, steps=2, failures=1)
"""For a model that reads slowly, or can't read much."""


def is_small(model: BaseChatModel) -> bool:
    return (model.profile or {}).get("max_input_tokens", 16_000) < 16_000


def question_at(messages: Sequence[AnyMessage]) -> int:
    """Where the user's latest message is."""
    return max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)


def size(message: AnyMessage, cap: int | None = None) -> int:
    """In tokens, with its text counted up to `cap`."""
    text = count_tokens(text_of(message.content))
    return (text if cap is None else min(text, cap)) + _besides_text(message)


def split(
    messages: Sequence[AnyMessage], limits: Limits, share: float = 1
) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The messages that leave, and those that stay: all of them, unless that passes the limits.

    Otherwise as many as fit in `share` of the limits. A cut falls before a user's message, or
    within the latest turn before a reply, so a call stays with its results. The question stays.
    """
    sizes = [size(m, limits.result if isinstance(m, ToolMessage) else None) for m in messages]
    if len(messages) <= limits.messages and sum(sizes) <= limits.tokens:
        return [], list(messages)
    question, before = question_at(messages), [0, *accumulate(sizes)]
    pinned = isinstance(messages[question], HumanMessage)
    cut = 0
    for at, message in enumerate(messages):
        if isinstance(message, AIMessage if at > question else HumanMessage):
            cut, asked = at, pinned and at > question
            count = len(messages) - at + asked
            tokens = before[-1] - before[at] + asked * sizes[question]
            if count <= limits.messages * share and tokens <= limits.tokens * share:
                break
    if pinned and cut > question:
        leaving = [*messages[:question], *messages[question + 1 : cut]]
        return leaving, [messages[question], *messages[cut:]]
    return list(messages[:cut]), list(messages[cut:])


def shorten(messages: Sequence[AnyMessage], limits: Limits) -> list[AnyMessage]:
    """Makes excerpts of long tool results and, if that isn't enough, of the longest messages.

    The question is cut last, and only where it leaves no room for the rest.
    """
    messages = [_cut_arguments(message, limits.result) for message in messages]
    question = question_at(messages)
    room = limits.tokens - sum(map(_besides_text, messages))
    wanted = [
        min(
            count_tokens(text_of(m.content)),
            limits.result if isinstance(m, ToolMessage) else limits.tokens,
        )
        for m in messages
    ]
    others = sum(wanted) - wanted[question]
    wanted[question] = min(wanted[question], max(room - min(others, room // 4), limits.tokens // 4))

    def shares(cap: int) -> list[int]:
        return [n if i == question else min(n, cap) for i, n in enumerate(wanted)]

    cap = bisect_right(range(1, limits.tokens), room, key=lambda cap: sum(shares(cap)))
    return [_cut(message, tokens) for message, tokens in zip(messages, shares(cap), strict=True)]


def batches(messages: Sequence[AnyMessage], limits: Limits) -> Iterator[list[AnyMessage]]:
    """The messages in portions that a summary model can read. A long backlog takes several."""
    batch: list[AnyMessage] = []
    used = 0
    for whole in messages:
        message = _cut(whole, limits.result if isinstance(whole, ToolMessage) else limits.tokens)
        if batch and used + size(message) > 2 * limits.tokens:
            yield batch
            batch, used = [], 0
        batch.append(message)
        used += size(message)
    if batch:
        yield batch


def _besides_text(message: AnyMessage) -> int:
    tokens = 4
    for call in message.tool_calls if isinstance(message, AIMessage) else ():
        tokens += count_tokens(f"{call['name']} {call['args']}")
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict):
            tokens += MEDIA_TOKENS if block.get("type") in MEDIA else 0
            tokens += count_tokens(str(block.get("thinking") or block.get("reasoning") or ""))
    return tokens


def _cut_arguments(message: AnyMessage, tokens: int) -> AnyMessage:
    if not isinstance(message, AIMessage) or _besides_text(message) <= tokens:
        return message
    share = max(20, tokens // (sum(len(call["args"]) for call in message.tool_calls) or 1))

    def cut(value: Any) -> Any:
        return value if count_tokens(str(value)) <= share else excerpt(str(value), share)

    calls = [{**c, "args": {k: cut(v) for k, v in c["args"].items()}} for c in message.tool_calls]
    return message.model_copy(update={"tool_calls": calls})


def _cut(message: AnyMessage, tokens: int) -> AnyMessage:
    text = text_of(message.content)
    if (short := excerpt(text, max(tokens, 20))) == text:
        return message
    content: Any = short
    if isinstance(message.content, list):
        # Images and reasoning go on unchanged.
        kept = [block for block in message.content if not text_of([block])]
        content = [*kept, {"type": "text", "text": short}]
    return message.model_copy(update={"content": content})
