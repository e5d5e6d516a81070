"""Making a prompt into a sequence that every provider accepts. Pure functions only.

- After the system message comes the user, and then the two sides take turns.
- A tool's result is followed by another result or by the assistant, never by the user.
- No message is empty.
- Thinking goes back only within its turn, and only after the very prompt that it was signed for.
  `reasoning_content` isn't signed, so it stays, for the classes that send it.
"""

import json
import zlib
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from keepwell_agent.window import question_at
from keepwell_memory.text import text_of, well_formed

NOTHING = "(No message.)"
UNFINISHED = "(I didn't finish that.)"

_THINKING = ("thinking", "redacted_thinking", "reasoning")
_PROMPT_CHECKSUM = "keepwell_prompt"


def sendable(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The messages, mended by this module's rules. Each call must have its result already."""
    sent: list[AnyMessage] = []
    question = question_at(messages)
    for position, message in enumerate(map(_well_formed, messages)):
        if isinstance(message, AIMessage):
            message = _without_stale_thinking(message, sent if position > question else None)
        if _is_empty(message):
            if position != question:
                continue
            message = HumanMessage(NOTHING)
        last = sent[-1].type if sent else "system"
        if message.type == last and last in ("human", "ai"):
            message = joined(sent.pop(), message)
        elif (last, message.type) == ("tool", "human"):
            sent.append(AIMessage(UNFINISHED))
        elif (last, message.type) == ("system", "ai"):
            sent.append(HumanMessage(NOTHING))
        sent.append(message)
    return sent


def answering(prompt: Sequence[AnyMessage], reply: AIMessage) -> AIMessage:
    """The reply, with a note of the prompt that its thinking belongs to."""
    if not _has_thinking(reply):
        return reply
    metadata = {**reply.response_metadata, _PROMPT_CHECKSUM: _checksum(prompt)}
    return reply.model_copy(update={"response_metadata": metadata})


def joined(first: AnyMessage, second: AnyMessage) -> AnyMessage:
    """The second message, with the first one's content before its own."""
    content: Any
    if isinstance(first.content, str) and isinstance(second.content, str):
        content = "\n".join(filter(None, [first.content, second.content]))
    else:
        content = [*_blocks(first), *_blocks(second)]
    return second.model_copy(update={"content": content})


def _without_stale_thinking(reply: AIMessage, before: Sequence[AnyMessage] | None) -> AIMessage:
    """The reply, without its thinking if that was signed for other messages than `before`.

    `before` is None for a reply of an earlier turn, whose thinking always goes.
    """
    if not _has_thinking(reply):
        return reply
    signed_for = reply.response_metadata.get(_PROMPT_CHECKSUM)
    if before is not None and signed_for in (None, _checksum(before)):
        return reply
    # The other blocks may have ids that point at the thinking, so only their text is kept.
    # OpenAI's `phase` says which of that was the answer.
    texts = [block for block in _blocks(reply) if block.get("type") == "text"]
    content: Any
    if any("phase" in block for block in texts):
        kept = ("type", "text", "phase")
        content = [{name: block[name] for name in kept if name in block} for block in texts]
    else:
        content = text_of(reply.content)
    return reply.model_copy(update={"content": content, "response_metadata": {}})


def _has_thinking(reply: AIMessage) -> bool:
    return any(block.get("type") in _THINKING for block in _blocks(reply))


def _checksum(prompt: Sequence[AnyMessage]) -> int:
    parts = [(message.content, getattr(message, "tool_calls", None)) for message in prompt]
    return zlib.crc32(json.dumps(parts, sort_keys=True, default=str).encode())


def _blocks(message: AnyMessage) -> list[dict[str, Any]]:
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts if p]


def _is_empty(message: AnyMessage) -> bool:
    if message.type not in ("human", "ai") or getattr(message, "tool_calls", None):
        return False
    return all(b.get("type") == "text" and not b.get("text", "").strip() for b in _blocks(message))


def _well_formed(message: AnyMessage) -> AnyMessage:
    if isinstance(message.content, str) and not message.content.isascii():
        return message.model_copy(update={"content": well_formed(message.content)})
    return message
