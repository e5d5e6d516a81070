"""Keeping forgotten text out of a thread.

Each user message is marked with the thread's stamp, which changes when something that the thread
held is forgotten. Of the turns with an older stamp, only what is still in the ledger stays.
"""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_memory import checks
from keepwell_memory.copies import Copies
from keepwell_memory.messages import text_of
from keepwell_memory.text import excerpt

FORGET_TOOL = "forget_memory"


class Cleaned(NamedTuple):
    messages: list[AnyMessage]
    changed: bool
    """If so, the summary is void too."""


def clean(copies: Copies, messages: Sequence[AnyMessage], *, purging: bool = False) -> Cleaned:
    stamp, forgotten = copies.check([str(message.id) for message in messages])
    stale, old = [], False
    for message in messages:
        if isinstance(message, HumanMessage):
            # In a run, a message with no stamp is a new one.
            old = marks.read(message).get("stamp", None if purging else stamp) != stamp
        gone = message.id in forgotten and message.content != prompts.FORGOTTEN
        stale.append(message.type != "system" and (old or gone))
    # A parent graph keeps what was summarised, but no run reads that again.
    read = max((n for n, m in enumerate(messages) if "summary" in marks.read(m)), default=0)
    if changed := any(stale[0 if purging else read :]):
        placed = copies.place(texts(messages))
        messages = [
            marks.without_summary(_bare(m, placed[str(m.id)].stored) if is_stale else m)
            for m, is_stale in zip(messages, stale, strict=True)
        ]
    stamped = [marks.add(m, stamp=stamp) if isinstance(m, HumanMessage) else m for m in messages]
    return Cleaned(stamped, changed)


def texts(messages: Sequence[AnyMessage]) -> dict[str, str]:
    """By id. A user's message past the limit is refused; a tool's result is cut to it."""
    whole = {str(message.id): text_of(message.content) for message in messages}
    most = checks.MAX_TEXT
    return {id: t if len(t) <= most else excerpt(t, most // 4) for id, t in whole.items()}


def _bare(message: AnyMessage, stored: bool) -> AnyMessage:
    """In its place, so that calls keep their results. Arguments may quote anything."""
    text = text_of(message.content)
    if isinstance(message, AIMessage):
        calls = [{**call, "args": {}} for call in message.tool_calls]
        content = text if stored or not text else prompts.FORGOTTEN
        return AIMessage(content, id=message.id, name=message.name, tool_calls=calls)
    if stored or (isinstance(message, ToolMessage) and message.name == FORGET_TOOL):
        return message
    blank = {"content": prompts.FORGOTTEN, "additional_kwargs": {}}
    tool = {"artifact": None} if isinstance(message, ToolMessage) else {}
    return message.model_copy(update=blank | tool)
