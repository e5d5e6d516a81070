"""Copying a thread's messages into the ledger."""

from collections.abc import Iterator, Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import forgetting, marks, prompts
from keepwell_agent.run import Run
from keepwell_memory import Clip, context
from keepwell_memory.echoes import telling
from keepwell_memory.messages import text_of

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
    elif recalled:
        # The reply is only in the checkpoint, where forgetting must still find what it repeats.
        lines, words = run.user.render(recalled), telling(text_of(last.content))
        repeated = [clip for clip in recalled if words & telling(lines.get(clip["id"], ""))]
        run.copies.note(context.seen(repeated))


def _memorable(run: Run) -> Iterator[AnyMessage]:
    flags = [marks.read(message).get("remember") for message in run.messages]
    remember = next((flag for flag in flags if flag is not None), True)
    for message, flag in zip(run.messages, flags, strict=True):
        remember = remember if flag is None else flag
        echo = isinstance(message, ToolMessage) and message.name in MEMORY_TOOLS
        if remember and not echo and text_of(message.content).strip() not in ("", *prompts.CANNED):
            yield message
