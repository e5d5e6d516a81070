"""Taking out the reasoning that some models write into their reply, between <think> tags."""

import re
from typing import Any

from langchain_core.messages import AIMessage

_OPEN = "<think>"
# Only at the start, so that a reply may speak of the tag. Some chat templates open it themselves.
_THOUGHT = re.compile(r"(?s)\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?\n</think>\n)\s*")


def without_thoughts(reply: AIMessage) -> AIMessage:
    """The reply without the reasoning at the start of its text."""

    def cleaned(part: Any) -> Any:
        if isinstance(part, str):
            return _THOUGHT.sub("", part)
        return {**part, "text": cleaned(part["text"])} if part.get("type") == "text" else part

    given = reply.content
    content = cleaned(given) if isinstance(given, str) else list(map(cleaned, given))
    return reply if content == given else reply.model_copy(update={"content": content})


class StreamFilter:
    """Takes the reasoning out of the events of one run's stream, where a tag may come in pieces."""

    def __init__(self) -> None:
        self._held: dict[str | None, str] = {}
        self._answering: set[str | None] = set()

    def __call__(self, event: Any) -> Any:
        match event:
            case tuple((AIMessage() as chunk, dict() as metadata)):
                return self._shown(chunk), metadata
            case tuple((*labels, tuple() as data)):  # Several modes, or subgraphs.
                return *labels, self(data)
            case {"type": "messages", "data": data}:
                return dict(event, data=self(data))
        return event

    def _shown(self, chunk: AIMessage) -> AIMessage:
        if chunk.id in self._answering or not isinstance(chunk.content, str):
            return chunk
        text = self._held.get(chunk.id, "") + chunk.content
        self._held[chunk.id] = text
        may_open_a_tag = _OPEN.startswith(text.lstrip())
        shown = "" if may_open_a_tag else _THOUGHT.sub("", text)
        if shown:
            self._answering.add(chunk.id)
        return chunk.model_copy(update={"content": shown})
