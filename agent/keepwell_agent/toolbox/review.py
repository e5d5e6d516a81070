"""Asking a model which suspects give away what is to be forgotten. It only ticks boxes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from keepwell_agent import prompts
from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_memory import Checklist, Digest, UserMemory, safe_cause
from keepwell_memory.recall import describe
from keepwell_memory.text import excerpt

THE_REQUEST = "It is ticked since it asks for this, and names it."
BY_THE_MODEL = "The model ticked it, as one that gives it away."

log = logging.getLogger(__name__)


class Ticks(BaseModel):
    """The numbers of the records that give it away."""

    numbers: list[int]


def reviewed(
    checklist: Checklist, user: UserMemory, model: ChatModel | None, asking: Sequence[str] = ()
) -> Checklist:
    """The list with the suspects ticked that the model picks, and all that they take.

    `asking` are the messages that ask to forget, which may name it in words of their own.
    """
    reasons = dict.fromkeys(checklist.having_its_words(asking), THE_REQUEST)
    try:
        for id in _picked(checklist, user, model, asking) if model else ():
            reasons.setdefault(id, BY_THE_MODEL)
    except Exception as error:
        log.warning("The model ticked no suspect, since it failed: %s", safe_cause(error))
        checklist = replace(checklist, review_failed=True)
    return checklist.with_suggested(reasons).planned(user).in_order() if reasons else checklist


def _picked(
    checklist: Checklist, user: UserMemory, model: ChatModel, asking: Sequence[str]
) -> list[str]:
    """The ids of the suspects that the model says give away what is to go."""
    steps = [step for step in checklist.steps if step.fate == "chosen"] or checklist.steps[:20]
    items = user.get(step.id for step in steps if step.ticked)
    # A digest tells of all else in its conversation too.
    items = {id: it for id, it in items.items() if not isinstance(it, Digest)} or items
    going = [step.lost(describe.text(items[step.id])) for step in steps[:20] if step.id in items]
    # What is left of a reply that loses a sentence may give it away too.
    doubtful = [*checklist.suspects, *checklist.cut_replies]
    items = user.get([*(step.id for step in doubtful), *asking])
    listed = {step.id for step in checklist.steps}
    suspects = {s.id: s.left(describe.text(items[s.id])) for s in doubtful if s.id in items}
    suspects |= {id: describe.text(items[id]) for id in asking if id in items.keys() - listed}
    if not suspects:
        return []
    prompt = prompts.for_review(
        [excerpt(text, 300) for text in going], [excerpt(text, 600) for text in suspects.values()]
    )
    numbers = Structured(model, Ticks).ask(prompt).numbers
    return [id for number, id in enumerate(suspects, 1) if number in numbers]
