"""Making the messages of a window fit it. Of a long result, the parts that matter are chosen."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import marks
from keepwell_agent.window import calls
from keepwell_agent.window.limits import Limits
from keepwell_agent.window.messages import calls_of, question_at, size, size_of_calls
from keepwell_memory.records import short_id
from keepwell_memory.text import Places, Span, count_tokens, excerpt, label, text_of

NOTICE = "[An excerpt of {length:,} characters. read_memory opens or searches the rest: id {id}]"
OFFSET = "\n[From offset {start}:]\n"
NOTICE_TOKENS = 45
OFFSET_TOKENS = 12
LEAST_TOKENS = 20
PIECES = 24
"""About so many pieces make up an excerpt."""
OPENING = 6
"""So many of those are the start of the result, and one is its end."""


def parts_of(result: ToolMessage, about: str, tokens: int) -> list[Span]:
    """The start and the end of a long result, and what in between bears on `about`."""
    text = text_of(result.content)
    characters = tokens * len(text) // count_tokens(text)
    places = Places(text, size=max(characters // PIECES, min(characters // 4, 200), 1))
    if not (count := len(places.spans)):
        return []
    scores = places.scores(about)
    telling = [n for n in np.argsort(-scores, kind="stable").tolist() if scores[n]]
    opening = range(min(count, OPENING))
    wanted = [0, count - 1, *telling[:2], *opening, *telling, *range(count)]
    return places.within(wanted, tokens - NOTICE_TOKENS, each=OFFSET_TOKENS)


def about(messages: Sequence[AnyMessage]) -> str:
    """What the last of these messages, a result, is wanted for: its call, and the user's words."""
    reply = next((message for message in reversed(messages) if calls_of(message)), None)
    texts = [reply.text, *(calls.written(call, 500) for call in calls_of(reply))] if reply else []
    texts += [message.text for message in reversed(messages) if message.type == "human"]
    return "\n".join(text[:3_000] for text in texts[:8])


def shorten(messages: Sequence[AnyMessage], limits: Limits) -> list[AnyMessage]:
    """Makes excerpts of long tool results and, if that isn't enough, of the longest messages.

    The question is cut last, and only where it leaves no room for the rest.
    """
    messages = [_with_short_calls(message, limits.result) for message in messages]
    lengths = [count_tokens(text_of(message.content)) for message in messages]
    room = limits.tokens - (sum(map(size, messages)) - sum(lengths))
    wanted = [min(length, _most(m, limits)) for m, length in zip(messages, lengths, strict=True)]
    question = question_at(messages)
    asked = wanted.pop(question)
    # The others may claim a quarter of the room first, and the question never gets less than that.
    asked = min(asked, max(room - min(sum(wanted), room // 4), limits.tokens // 4))
    allowed = _level(wanted, room - asked)
    allowed.insert(question, asked)
    return [
        message if lengths[n] <= allowed[n] else _shortened(messages[: n + 1], allowed[n])
        for n, message in enumerate(messages)
    ]


def batches(messages: Sequence[AnyMessage], limits: Limits) -> Iterator[list[AnyMessage]]:
    """The messages in portions that a summary model can read. A long backlog takes several."""
    batch: list[AnyMessage] = []
    used = 0
    for position, whole in enumerate(messages):
        message = _shortened(messages[: position + 1], _most(whole, limits))
        tokens = size(message, limits.result)
        if batch and used + tokens > 2 * limits.tokens:
            yield batch
            batch, used = [], 0
        batch.append(message)
        used += tokens
    if batch:
        yield batch


def _most(message: AnyMessage, limits: Limits) -> int:
    return limits.result if isinstance(message, ToolMessage) else limits.tokens


def _level(wanted: list[int], room: int) -> list[int]:
    """Lowers the largest of the numbers to one level, until all of them fit in the room."""
    if sum(wanted) <= room:
        return wanted
    levels = range(1, max(wanted, default=0))
    level = bisect_right(levels, room, key=lambda level: sum(min(n, level) for n in wanted))
    return [min(n, level) for n in wanted]


def _with_short_calls(message: AnyMessage, tokens: int) -> AnyMessage:
    if size_of_calls(message) <= tokens:
        return message
    values = [value for call in calls_of(message) for value in call["args"].values()]
    most = max([LEAST_TOKENS, *_level([count_tokens(repr(v)) for v in values], tokens * 4 // 5)])

    def short(value: Any) -> Any:
        return value if count_tokens(str(value)) <= most else excerpt(str(value), most)

    shortened = [
        {**call, "args": {name: short(value) for name, value in call["args"].items()}}
        for call in calls_of(message)
    ]
    return message.model_copy(update={"tool_calls": shortened})


def _shortened(messages: Sequence[AnyMessage], tokens: int) -> AnyMessage:
    """The last of the messages, with its text in so many tokens."""
    message = messages[-1]
    tokens = max(tokens, LEAST_TOKENS)
    text = text_of(message.content)
    if count_tokens(text) <= tokens:
        return message
    if isinstance(message, ToolMessage) and tokens > 3 * NOTICE_TOKENS:
        short = _as_excerpt(message, marks.read(message).get("parts", []))
        if "parts" not in marks.read(message) or count_tokens(short) > tokens:
            short = _as_excerpt(message, parts_of(message, about(messages), tokens))
    else:
        short = excerpt(text, tokens)
    if isinstance(message.content, str):
        return message.model_copy(update={"content": short})
    others = [block for block in message.content if not text_of([block])]  # Such as images.
    return message.model_copy(update={"content": [*others, {"type": "text", "text": short}]})


def _as_excerpt(result: ToolMessage, parts: Sequence[Sequence[int]]) -> str:
    text = text_of(result.content)
    notice = NOTICE.format(length=len(text), id=label(short_id(str(result.id))))
    shown = "".join(OFFSET.format(start=start) + text[start:end] for start, end in parts)
    return notice + shown
