"""The window: the part of a thread that the model sees word for word. Pure functions only."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell_memory.text import count_tokens, excerpt, quote, text_of

MEDIA = {"image", "image_url", "audio", "input_audio", "video", "file", "document"}
MEDIA_TOKENS = 500


@dataclass(frozen=True)
class Limits:
    """How large the parts of a prompt may be, and how long a turn may go on."""

    messages: int = 30
    """In the window."""
    tokens: int = 8_000
    """For the window's messages together."""
    result: int = 2_000
    """Tokens for one tool result."""
    summary: int = 600
    """Tokens for the summary."""
    recall: int = 2_500
    """Tokens for the notes. Only as many are used as there is evidence."""
    profile: int = 1_000
    """Tokens for the profile."""
    steps: int = 60
    """Rounds of tool calls in one turn."""
    failures: int = 3
    """Rounds in a row in which every tool call fails."""
    working: int = 0
    """Calls and results of the turn in progress that don't count as `messages`."""

    def within(self, other: "Limits") -> "Limits":
        """The lower of each."""
        return Limits(*map(min, astuple(self), astuple(other)))


def limits_for(context: int | None, tools: int = 0) -> Limits:
    """For a model that takes `context` tokens, of which its tools' schemas use `tools`."""
    usual = Limits()
    if context is None:
        return usual
    room = max(context * 4 // 5 - tools, 500)  # A fifth is for the instructions and the reply.
    tokens = min(room // 2, max(usual.tokens, room // 3))
    return Limits(
        tokens=tokens,
        result=max(tokens // 4, min(tokens // 2, 500)),
        summary=min(room // 10, max(usual.summary, tokens // 50)),
        recall=min(room // 5, usual.recall),
        profile=min(room // 8, max(usual.profile, min(room // 50, 2_000))),
        working=max(0, tokens - usual.tokens) // 500,
    )


def question_at(messages: Sequence[AnyMessage]) -> int:
    """Where the user's latest message is."""
    return max((i for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0)


def is_plain_text(message: AnyMessage) -> bool:
    blocks = message.content if isinstance(message.content, list) else []
    return all(text_of([block]) for block in blocks)


def size(message: AnyMessage, cap: int | None = None) -> int:
    """In tokens, with its text counted up to `cap`."""
    text = count_tokens(text_of(message.content))
    return (text if cap is None else min(text, cap)) + _besides_text(message)


def is_full(messages: Sequence[AnyMessage], limits: Limits) -> bool:
    count = len(messages) - min(limits.working, len(messages) - question_at(messages) - 1)
    return count > limits.messages or sum(_sizes(messages, limits)) > limits.tokens


def split(
    messages: Sequence[AnyMessage], limits: Limits, share: float = 1
) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The messages that leave, and those that stay. All stay unless the window is full.

    Then the latest stay, as many as fit in `share` of the limits. The question always does.
    """
    if not is_full(messages, limits):
        return [], list(messages)
    sizes, question = _sizes(messages, limits), question_at(messages)
    tokens_from = [*accumulate(reversed(sizes))][::-1]
    has_question = isinstance(messages[question], HumanMessage)
    cut, pinned = 0, list[int]()
    for cut in _cuts(messages, question):
        pinned = [question] if has_question and cut > question else []
        working = min(limits.working, len(messages) - max(cut, question + 1))
        count = len(messages) - cut + len(pinned) - working
        tokens = tokens_from[cut] + sum(sizes[n] for n in pinned)
        if count <= limits.messages * share and tokens <= limits.tokens * share:
            break
    leaving = [message for n, message in enumerate(messages[:cut]) if n not in pinned]
    return leaving, [*(messages[n] for n in pinned), *messages[cut:]]


def _cuts(messages: Sequence[AnyMessage], question: int) -> list[int]:
    """Before a user's message or, in the latest turn, a reply. So a call keeps its results."""
    between_turns = [n for n in range(question + 1) if isinstance(messages[n], HumanMessage)]
    later = range(question + 1, len(messages))
    return between_turns + [n for n in later if isinstance(messages[n], AIMessage)]


def _sizes(messages: Sequence[AnyMessage], limits: Limits) -> list[int]:
    return [size(m, limits.result if isinstance(m, ToolMessage) else None) for m in messages]


def shorten(messages: Sequence[AnyMessage], limits: Limits) -> list[AnyMessage]:
    """Makes excerpts of long tool results and, if that isn't enough, of the longest messages.

    The question is cut last, and only where it leaves no room for the rest.
    """
    messages = [_cut_arguments(message, limits.result) for message in messages]
    room = limits.tokens - sum(map(_besides_text, messages))
    wanted = [min(count_tokens(text_of(m.content)), _most(m, limits)) for m in messages]
    asked = wanted.pop(question := question_at(messages))
    # The others may claim a quarter of the room first, and the question never gets less than that.
    asked = min(asked, max(room - min(sum(wanted), room // 4), limits.tokens // 4))
    allowed = _level(wanted, room - asked)
    allowed.insert(question, asked)
    return [_cut(message, tokens) for message, tokens in zip(messages, allowed, strict=True)]


def _most(message: AnyMessage, limits: Limits) -> int:
    return limits.result if isinstance(message, ToolMessage) else limits.tokens


def _level(wanted: list[int], room: int) -> list[int]:
    """Lowers the largest of the numbers to one level, until all of them fit in the room."""
    if sum(wanted) <= room:
        return wanted
    levels = range(1, max(wanted, default=0))
    level = bisect_right(levels, room, key=lambda level: sum(min(n, level) for n in wanted))
    return [min(n, level) for n in wanted]


def batches(messages: Sequence[AnyMessage], limits: Limits) -> Iterator[list[AnyMessage]]:
    """The messages in portions that a summary model can read. A long backlog takes several."""
    batch: list[AnyMessage] = []
    used = 0
    for whole in messages:
        message = _cut(whole, _most(whole, limits))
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
    if count_tokens(text) <= max(tokens, 20):
        return message
    hint = ""
    if isinstance(message, ToolMessage) and tokens > 100:
        hint = f"(read_memory opens all of the id {quote(message.tool_call_id)}.)\n"
    short = hint + excerpt(text, max(tokens - count_tokens(hint), 20))
    content: Any = short
    if isinstance(message.content, list):
        # Images and reasoning go on unchanged.
        kept = [block for block in message.content if not text_of([block])]
        content = [*kept, {"type": "text", "text": short}]
    return message.model_copy(update={"content": content})
