"""Choosing what to recall for a turn."""

import logging
import re

from langchain_core.language_models import BaseChatModel
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import prompts, window
from keepwell_agent.run import Run
from keepwell_memory import Clip, context, cues
from keepwell_memory.messages import text_of

log = logging.getLogger(__name__)


def choose(run: Run, limits: window.Limits, filter_model: BaseChatModel | None) -> list[Clip]:
    """What bears on the question, and won't be in the window anyway."""
    _, seen = window.split(run.messages, limits, share=0.5)
    query = _query(run)
    clips = run.user.choose(query, budget=limits.recall, exclude=run.ledger_ids(seen))
    return _filter(run, query, clips, filter_model) if clips and filter_model else clips


def _query(run: Run) -> str:
    question = text_of(run.question.content)
    earlier = run.messages[: window.question_at(run.messages)]
    if not (earlier and cues.is_follow_up(question)):
        return question
    asked, answer = earlier[window.question_at(earlier)], earlier[-1]
    return f"{text_of(asked.content)[:300]} {text_of(answer.content)[:150]} {question}"


def _filter(run: Run, query: str, clips: list[Clip], model: BaseChatModel) -> list[Clip]:
    """Those that the model says matter, or all of them if it fails to say."""
    lines = run.user.render(clips)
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
    return [clip for clip in clips if context.key(clip) in kept]
