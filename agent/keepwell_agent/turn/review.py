"""Asking a model which suspects give away what is to be forgotten. It only ticks boxes."""

import logging

from pydantic import BaseModel

from keepwell_agent import prompts
from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_memory import Checklist, UserMemory, safe_cause
from keepwell_memory.recall import describe
from keepwell_memory.text import excerpt

log = logging.getLogger(__name__)


class Ticks(BaseModel):
    """The numbers of the records that give it away."""

    numbers: list[int]


def reviewed(checklist: Checklist, user: UserMemory, model: ChatModel | None) -> Checklist:
    """With those suspects ticked that the model picks. If it fails, with none."""
    if not (model and checklist.suspects):
        return checklist
    chosen = [entry.id for entry in checklist.entries if entry.fate == "chosen"]
    going = user.get((chosen or checklist.ticked)[:20]).values()
    suspects = list(user.get(entry.id for entry in checklist.suspects).values())
    prompt = prompts.for_review(
        [excerpt(describe.text(item), 300) for item in going],
        [excerpt(describe.text(item), 600) for item in suspects],
    )
    try:
        numbers = Structured(model, Ticks).ask(prompt).numbers
    except Exception as error:
        log.warning("The model ticked no suspect, since it failed: %s", safe_cause(error))
        return checklist
    picked = [item.id for number, item in enumerate(suspects, 1) if number in numbers]
    return checklist.with_ticks([*checklist.ticked, *picked])
