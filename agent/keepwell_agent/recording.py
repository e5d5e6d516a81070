"""Copying a thread's messages into the ledger."""

from collections.abc import Iterator

from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage

from keepwell_agent import marks
from keepwell_agent.run import Run
from keepwell_memory import Message, checks, codec
from keepwell_memory.messages import text_of
from keepwell_memory.text import excerpt

MEMORY_TOOLS = frozenset(
    "search_memory save_fact correct_memory relate_entities explore_entity find_dependants".split()
)


def record(run: Run) -> None:
    """Records what the ledger lacks, so it also makes up for a run that was cancelled."""
    if run.context.remember:
        ids = ledger_ids(run)
        run.user.record(
            [
                {"id": ids[m.id], "role": m.type, "name": m.name, "content": _text(m)}
                for m in _memorable(run)
            ],
            thread=run.thread,
        )


def ledger_ids(run: Run) -> dict[str | None, str]:
    """A message keeps its id, unless a client or provider has used that id for another one."""
    ids: dict[str | None, str] = {}
    stored = run.user.get(str(message.id) for message in run.messages)
    for message in run.messages:
        id, text = str(message.id), _text(message)
        if (it := stored.get(id)) and not (isinstance(it, Message) and it.text == text):
            id = codec.digest(f"{run.thread} {id} {text}").hex()
        ids[message.id] = id
    return ids


def _memorable(run: Run) -> Iterator[AnyMessage]:
    remember = True
    for message in run.messages:
        if isinstance(message, HumanMessage):
            remember = marks.read(message).get("remember", True)
        echo = isinstance(message, ToolMessage) and message.name in MEMORY_TOOLS
        if remember and not echo and text_of(message.content).strip():
            yield message


def _text(message: AnyMessage) -> str:
    """A user's message past the limit is refused; a tool's result is cut to it."""
    text = text_of(message.content)
    return text if len(text) <= checks.MAX_TEXT else excerpt(text, checks.MAX_TEXT // 4)
