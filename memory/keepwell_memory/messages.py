"""Reading and storing the messages that callers hand to `record`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from keepwell_memory import checks
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import Message, new_id
from keepwell_memory.scope import Scope
from keepwell_memory.timing import timed

MessageLike = BaseMessage | Mapping[str, Any]

DEFAULT_THREAD = "default"
ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}


def parse_all(messages: Iterable[MessageLike], thread: str | None) -> list[Message]:
    if isinstance(messages, str | BaseMessage | Mapping):
        raise InvalidInputError("`record` takes a list of messages.")
    parsed = []
    for position, message in enumerate(messages, 1):
        try:
            parsed.append(parse(message, thread))
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {position}: {error}") from None
    return [message for message in parsed if message]


def parse(message: MessageLike, thread: str | None) -> Message | None:
    """None for a message that rightly has no text, such as a picture or a bare tool call."""
    if isinstance(message, BaseMessage):
        message = {"role": message.type, **dict(message)}
    if not isinstance(message, Mapping):
        raise InvalidInputError("It must be a LangChain message, or a dict with role and content.")
    role = ROLES.get(str(message.get("role")))
    if role is None:
        raise InvalidInputError("Its role must be user, assistant, tool or system.")

    content = message.get("content")
    wordless = role == "tool" or message.get("tool_calls")
    if content and isinstance(content, list):
        content, wordless = text_of(content), True
    if wordless and not str(content or "").strip():
        return None

    def label(field: str) -> str | None:
        value = message.get(field)
        if value is None or value == "":
            return None
        return checks.name(str(value), f"Its {field}")

    return Message(
        id=label("id") or new_id(),
        thread=label("thread") or thread or DEFAULT_THREAD,
        role=role,
        name=label("name"),
        text=checks.content(content, "Its content"),
        at=checks.time(message.get("at")),
        recalled=checks.labels(message.get("recalled", ()), "An id that it recalled"),
    )


def text_of(content: str | list[Any]) -> str:
    """The text blocks, without images or reasoning."""
    if isinstance(content, str):
        return content
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
    if not all(isinstance(block, Mapping) for block in blocks):
        raise InvalidInputError("Its content must be text, or a list of content blocks.")
    kinds = ("text", "input_text", "output_text", "text-plain")
    return "\n".join(str(b["text"]) for b in blocks if b.get("type") in kinds and b.get("text"))


def store(scope: Scope, messages: Sequence[Message]) -> int:
    """Adds those whose ids are new, all or none. Returns how many that is."""
    with scope.peek() as account:
        used = account.used(message.id for message in messages)
    new: dict[str, Message] = {}
    for message in messages:
        if message.id not in used:
            new.setdefault(message.id, message)
    if not new:
        return 0
    with timed(__name__, "record") as counts, scope.write(embed=[*new.values()]) as account:
        raced = account.used(new)
        account.put([message for id, message in new.items() if id not in raced])
        counts["messages"] = len(new) - len(raced)
    return counts["messages"]
