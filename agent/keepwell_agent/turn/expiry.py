"""Taking what has grown too old out of a thread's window, between its turns."""

from collections.abc import Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_agent.turn.recording import as_said
from keepwell_agent.turn.repair import OURS
from keepwell_memory import ThreadMemory
from keepwell_memory.records import Forgotten


def without_expired(thread: ThreadMemory, messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The window without its expired turns, and without what only copies older text.

    The copies are the summary, and what the memory tools gave. The app's system messages stay.
    """
    before = thread.stamp.expired_before
    if not before:
        return list(messages)
    start = _first_young_turn(thread, messages, before)
    left = [m for n, m in enumerate(messages) if n >= start or m.type == "system"]
    if any(marks.read(message).get("expired_before") == before for message in left):
        return left
    return [_without_copies(message, before) for message in left]


def oldest_turn(messages: Sequence[AnyMessage]) -> float | None:
    """When the first turn of a window began, if that is known."""
    return min(filter(None, (marks.read(message).get("at") for message in messages)), default=None)


def _first_young_turn(thread: ThreadMemory, messages: Sequence[AnyMessage], before: float) -> int:
    stored = thread.find(as_said(messages))
    start = len(messages)
    for position, message in reversed(list(enumerate(messages))):
        if message.type != "human":
            continue
        found = stored.get(str(message.id))
        is_just_sent = position == len(messages) - 1 and "stamp" not in marks.read(message)
        has_expired = isinstance(found, Forgotten) and found.expired and not is_just_sent
        if has_expired or marks.read(message).get("at", before) < before:
            return start
        start = position
    return 0


def _without_copies(message: AnyMessage, before: float) -> AnyMessage:
    if isinstance(message, ToolMessage) and message.artifact == OURS:
        return message.model_copy(update={"content": prompts.EXPIRED})
    if message.type == "human":
        return marks.add(marks.without_copies(message), expired_before=before)
    return message
