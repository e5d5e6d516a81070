"""Copying a thread's messages into the ledger."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import marks, prompts
from keepwell_agent.run import Run
from keepwell_memory import Message, checks, codec
from keepwell_memory.messages import text_of
from keepwell_memory.text import excerpt, well_formed

MEMORY_TOOLS = frozenset(
    "search_memory save_fact correct_memory relate_entities explore_entity find_dependants".split()
)


def record(run: Run, recalled: Sequence[str] = ()) -> None:
    """Records what the ledger lacks, so it also makes up for a run that was cancelled.

    `recalled` is what the last message had in its prompt.
    """
    if run.context.remember:
        ids, last = ledger_ids(run), run.messages[-1]
        messages = [
            {"id": ids[m.id], "role": m.type, "name": m.name, "content": _text(m)}
            | {"recalled": recalled if m is last else ()}
            for m in _memorable(run)
        ]
        run.user.record(messages, thread=run.thread)


def ledger_ids(run: Run) -> dict[str | None, str]:
    """A message keeps its id, unless a client or provider has used that id for another one."""
    ids: dict[str | None, str] = {}
    stored = run.user.get(str(message.id) for message in run.messages)
    for message in run.messages:
        # A checkpoint gives a text back well formed.
        id, text = str(message.id), well_formed(_text(message))
        it = stored.get(id)
        same = isinstance(it, Message) and (it.thread, well_formed(it.text)) == (run.thread, text)
        ids[message.id] = id if same or not it else codec.digest(f"{run.thread} {id} {text}").hex()
    return ids


def _memorable(run: Run) -> Iterator[AnyMessage]:
    flags = [marks.read(message).get("remember") for message in run.messages]
    remember = next((flag for flag in flags if flag is not None), True)
    for message, flag in zip(run.messages, flags, strict=True):
        remember = remember if flag is None else flag
        echo = isinstance(message, ToolMessage) and message.name in MEMORY_TOOLS
        if remember and not echo and text_of(message.content).strip() not in ("", *prompts.CANNED):
            yield message


def _text(message: AnyMessage) -> str:
    """A user's message past the limit is refused; a tool's result is cut to it."""
    text = text_of(message.content)
    return text if len(text) <= checks.MAX_TEXT else excerpt(text, checks.MAX_TEXT // 4)
