"""What to search for in a turn, and which of the finds to keep."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage
from langchain_core.runnables.config import get_callback_manager_for_config
from langgraph.config import get_config, get_stream_writer
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import marks, prompts, window
from keepwell_agent.turn.turn import Turn
from keepwell_memory import Clip, clip_key, is_in_profile
from keepwell_memory.text import text_of

AT_WORK = 0.4
"""The share of their usual room that notes get in a long task, where each step pays for them."""
UNHEARD = "__keepwell_unheard"
"""In a run's config: nobody listens to its `custom` stream."""

log = logging.getLogger(__name__)


def for_question(turn: Turn) -> list[Clip]:
    """What bears on the question, and won't be in the window anyway."""
    setup, limits = turn.setup, turn.setup.limits
    in_window = window.staying(turn.messages, turn.earlier, limits)
    known = [message.id for message in turn.stored(in_window)]
    known += [clip_key(clip) for clip in marks.notes(in_window[:-1]) if clip["kind"] == "lesson"]
    budget = limits.recall
    if log := turn.earlier.log:
        known += [line["id"] for line in log if line["is_whole"]]
        budget = int(budget * AT_WORK)
    question, earlier = query(turn.messages)
    with as_a_retriever(question) as run:
        is_heard = run.is_heard or not get_config()["configurable"].get(UNHEARD)
        clips = turn.thread.choose(
            question,
            budget=budget,
            profile_budget=limits.profile,
            where=turn.context.where,
            exclude=known,
            earlier=earlier,
            ids=setup.cites,
            reasons=is_heard,
        )
        if is_heard or setup.filter_model:
            _, notes = turn.thread.render_for_reply(clips)
            if notes and (model := setup.filter_model):
                clips = filtered(model, f"{earlier} {question}".strip(), clips, notes)
            run.hits = as_hits(clips, notes)
            get_stream_writer()({"recalled": run.hits})
    return list(map(without_scores, clips))


def query(messages: Sequence[AnyMessage]) -> tuple[str, str]:
    """The user's message, and the gist of the turn before it."""
    at = window.question_at(messages)
    question = text_of(messages[at].content)
    earlier = messages[:at]
    if not earlier:
        return question, ""
    asked = earlier[window.question_at(earlier)]
    answer = earlier[-1]
    return question, f"{text_of(asked.content)[:300]} {text_of(answer.content)[:150]}"


@dataclass
class Retrieval:
    is_heard: bool
    """The run has callbacks."""
    hits: list[dict[str, Any]] = field(default_factory=list)


@contextmanager
def as_a_retriever(query: str) -> Iterator[Retrieval]:
    """LangChain's callbacks, and so its tracers, see the block as a retriever's run."""
    manager = get_callback_manager_for_config(get_config())
    run = manager.on_retriever_start(None, query, name="recall")
    try:
        yield (found := Retrieval(bool(manager.handlers)))
    except Exception as error:
        run.on_retriever_error(error)
        raise
    details = ({name: each for name, each in hit.items() if name != "text"} for hit in found.hits)
    run.on_retriever_end(
        [
            Document(hit["text"], id=hit["id"], metadata=its)
            for hit, its in zip(found.hits, details, strict=True)
        ]
    )


def filtered(
    model: BaseChatModel, query: str, clips: list[Clip], lines: Mapping[str, str]
) -> list[Clip]:
    """The clips that the model says matter, or all of them if it fails to say."""
    try:
        answer = model.invoke(prompts.for_filter(query, lines.values()), {"tags": [TAG_NOSTREAM]})
        if not re.fullmatch(r"none\.?|\[?\d[\d,\s]*\]?\.?", text := answer.text.strip().lower()):
            raise ValueError("not a list of numbers")
        numbered = dict(enumerate(lines, 1))
        kept = {numbered[int(number)] for number in re.findall(r"\d+", text)}
    except Exception as error:
        log.warning(
            "The filter failed (%s), so all that was recalled is used.", type(error).__name__
        )
        return clips
    return [clip for clip in clips if is_in_profile(clip) or clip_key(clip) in kept]


def as_hits(clips: Sequence[Clip], lines: Mapping[str, str]) -> list[dict[str, Any]]:
    """For the `custom` stream."""
    return [
        {
            "id": clip["id"],
            "kind": clip["kind"],
            "text": lines[clip_key(clip)].removeprefix("- "),
            "score": clip.get("score", 0.0),
            "reasons": clip.get("reasons", {}),
        }
        for clip in clips
        if clip_key(clip) in lines
    ]


def without_scores(clip: Clip) -> Clip:
    """No checkpoint needs them."""
    return cast(Clip, {k: v for k, v in clip.items() if k not in ("score", "reasons")})
