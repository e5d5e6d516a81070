"""Keeping forgotten text out of a thread's window.

Each user's message is marked with the thread's stamp, which changes when something that the thread
held is forgotten. In a turn with an older stamp, only what the ledger still has can be trusted.
"""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_agent.turn.recording import as_said
from keepwell_agent.window import is_question, question_at
from keepwell_memory import Message, Stamp, ThreadMemory
from keepwell_memory.records import CUT, Forgotten
from keepwell_memory.text import text_of

FORGET_TOOL = "forget_memory"
"""This tool's result stays: it quotes nothing, and tells the model that the forgetting is done."""


class Redacted(NamedTuple):
    messages: list[AnyMessage]
    changed: bool
    """If so, the summary and the log are void too."""


def redact(
    thread: ThreadMemory,
    messages: Sequence[AnyMessage],
    *,
    purging: bool = False,
    rewound: bool = False,
) -> Redacted:
    """The messages without what was forgotten, and marked with the thread's present stamp."""
    stamp = thread.stamp
    result = list(messages)
    changed = False
    if str(stamp):  # Otherwise nothing has ever been forgotten here.
        stored = thread.find(as_said(messages))
        stored = {id: found for id, found in stored.items() if not _has_expired(found)}
        checked_at = _turn_stamps(messages, unmarked="" if purging else str(stamp))
        redacted = [
            _redacted(message, stored.get(str(message.id)), checked, stamp)
            for message, checked in zip(messages, checked_at, strict=True)
        ]
        asked = question_at(messages)
        if messages and not (purging or rewound) and checked_at[asked] == str(stamp):
            # Nothing has been forgotten since it was asked, though its id may have been before.
            redacted[asked] = messages[asked]
        # A parent graph keeps what was summarised, but no run reads that again.
        start = 0 if purging else _last_summary(messages)
        changed = redacted[start:] != result[start:] or {*checked_at[start:]} != {str(stamp)}
        result = list(map(marks.without_copies, redacted)) if changed else result
    return Redacted([_stamped(message, str(stamp)) for message in result], changed)


def _has_expired(found: Message | Forgotten) -> bool:
    return isinstance(found, Forgotten) and found.expired


def _turn_stamps(messages: Sequence[AnyMessage], unmarked: str) -> list[str]:
    """For each message, the stamp of the user's message that it follows."""
    own = [marks.read(m).get("stamp", unmarked if is_question(m) else None) for m in messages]
    latest = next((stamp for stamp in own if stamp is not None), unmarked)
    return [latest := latest if stamp is None else stamp for stamp in own]


def _last_summary(messages: Sequence[AnyMessage]) -> int:
    return max((n for n, m in enumerate(messages) if "summary" in marks.read(m)), default=0)


def _redacted(
    message: AnyMessage, stored: Message | Forgotten | None, checked_at: str, stamp: Stamp
) -> AnyMessage:
    """Once it is in doubt, a message is what the ledger has of it, and blank if that is nothing."""
    text = text_of(message.content)
    if isinstance(stored, Forgotten) or message.id in stamp.erased:
        return _with_text(message, prompts.FORGOTTEN)
    if stored and stored.text.count(CUT) > text.count(CUT):
        return _with_text(message, stored.text)
    is_checked = checked_at == str(stamp) or message.type == "system" or message.name == FORGET_TOOL
    if is_checked or _is_the_users_own(message, checked_at, stamp):
        return message
    if isinstance(message, AIMessage):  # Its reasoning and its calls' arguments may quote anything.
        return _with_text(message, text if stored or not text else prompts.FORGOTTEN)
    return message if stored else _with_text(message, prompts.FORGOTTEN)


def _is_the_users_own(message: AnyMessage, checked_at: str, stamp: Stamp) -> bool:
    """What a user said and the ledger never had stays, unless all of the thread is forgotten."""
    mark = marks.read(message)
    never_recorded = not (mark.get("remember", True) and "stamp" in mark and message.text.strip())
    is_theirs = is_question(message) and not mark.get("delegated")
    return is_theirs and never_recorded and checked_at.startswith(stamp.generation)


def _with_text(message: AnyMessage, text: str) -> AnyMessage:
    """In its place and with nothing else, so that calls keep their results."""
    if isinstance(message, AIMessage):
        calls = [{**call, "args": {}} for call in message.tool_calls]
        return AIMessage(text, id=message.id, name=message.name, tool_calls=calls)
    bare: dict[str, object] = {"content": text, "additional_kwargs": {}}
    if isinstance(message, ToolMessage):
        bare["artifact"] = None
    return message.model_copy(update=bare)


def _stamped(message: AnyMessage, stamp: str) -> AnyMessage:
    if isinstance(message, HumanMessage) and marks.read(message).get("stamp") != stamp:
        return marks.add(message, stamp=stamp)
    return message
