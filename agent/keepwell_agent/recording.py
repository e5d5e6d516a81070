"""Copying a thread's messages into the ledger."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from keepwell_agent import forgetting, marks, prompts
from keepwell_agent.run import Run
from keepwell_memory import Clip, context
from keepwell_memory.echoes import telling
from keepwell_memory.messages import text_of
from keepwell_memory.terms import terms

MEMORY_TOOLS = frozenset(
    """search_memory save_fact correct_memory forget_memory relate_entities explore_entity
    find_dependants""".split()
)


def record(run: Run, recalled: Sequence[Clip] = ()) -> None:
    """Records what the ledger lacks, so it also makes up for a run that was cancelled.

    `recalled` is what the last message had in its prompt.
    """
    last = run.messages[-1]
    if run.context.remember:
        memorable = list(_memorable(run))
        places = run.copies.place(texts := forgetting.texts(memorable))
        messages = [
            {"id": place.id, "role": m.type, "name": m.name, "content": texts[str(m.id)]}
            | {"recalled": context.seen(recalled) if m is last else ()}
            for m in memorable
            if not (place := places[str(m.id)]).stored
        ]
        run.user.record(messages, thread=run.copies.thread)
    note_quotes(run, recalled)


def note_quotes(run: Run, recalled: Sequence[Clip]) -> None:
    """Lets forgetting find what the last reply repeats where only the checkpoint has it."""
    reply = next((m for m in reversed(run.messages) if isinstance(m, AIMessage)), None)
    if not (reply and recalled):
        return
    recorded = run.context.remember and isinstance(reply.content, str)
    hidden = [reply.tool_calls, *reply.additional_kwargs.values(), not recorded and reply.content]
    if words := set(terms(" ".join(map(str, filter(None, hidden))))):
        lines = run.user.render(recalled)
        said = [(clip, lines.get(clip["id"], "").partition(":")[2]) for clip in recalled]
        run.copies.note(context.seen(clip for clip, text in said if words & telling(text)))


def _memorable(run: Run) -> Iterator[AnyMessage]:
    flags = [marks.read(message).get("remember") for message in run.messages]
    remember = next((flag for flag in flags if flag is not None), True)
    for message, flag in zip(run.messages, flags, strict=True):
        remember = remember if flag is None else flag
        echo = isinstance(message, ToolMessage) and message.name in MEMORY_TOOLS
        if remember and not echo and text_of(message.content).strip() not in ("", *prompts.CANNED):
            yield message
