"""What a tool wants to store goes the way of upkeep's finds: provenance first, then the judge."""

import logging
from typing import Any

from keepwell_agent.turn.turn import Turn
from keepwell_agent.upkeep.judging import judge_all
from keepwell_agent.upkeep.provenance import sources_of
from keepwell_memory import (
    Extracted,
    Fact,
    InvalidInputError,
    Message,
    Relation,
    mask,
    safe_cause,
    validation,
)
from keepwell_memory.records import INSTRUCTION, Proposal
from keepwell_memory.text import excerpt, names_it

NO_QUOTE = "The user didn't say that. Copy their words exactly as `quote`."
DISAGREED = (
    "Not saved: what was said doesn't bear that out. A fact about the user needs their words as "
    "`quote`, and `text` must keep to them."
)

log = logging.getLogger(__name__)


def quoting(turn: Turn, words: str) -> dict[str, Any] | None:
    """A proposal's source: the user's latest message in the window that has these words."""
    if turn.client:
        return {"quote": ""}
    if not (having := sources_of(mask(words), _users_messages(turn))):
        return None
    message, said = having[0]
    return {"sources": (message.id,), "quote": said}


def naming(turn: Turn, *names: str) -> dict[str, Any] | None:
    """Likewise, the latest that has all of these names."""
    if turn.client:
        return {"quote": ""}
    for message in _users_messages(turn):
        if all(names_it(name, message.text[:20_000]) for name in names):
            return {"sources": (message.id,)}
    return None


def on_its_own(turn: Turn) -> dict[str, Any]:
    """For what the model says by itself. The judge sees the end of the turn so far."""
    latest = [excerpt(message.text, 500) for message in turn.messages[-6:] if message.text]
    return {"quote": mask("\n".join(latest))}


def propose(turn: Turn, **fields: Any) -> list[Fact | Relation] | None:
    """Stores a proposal with these fields, if the judge agrees, and returns what it has added.

    If the judge fails, it waits for upkeep, and this returns None.
    """
    details = fields.pop("details") | {"metadata": validation.metadata(turn.context.metadata)}
    if turn.client:
        details["source"] = turn.client
        if details.get("category") == INSTRUCTION:  # Only the user's own words make one.
            details["category"] = "preference"
    proposal = Proposal(at=turn.user.now(), details=details, **fields)
    queue = turn.user.work_queue()
    try:
        judged = judge_all([proposal], turn.user, turn.setup.judge)
    except Exception as error:
        log.warning("The judge failed, so a claim waits: %s", safe_cause(error))
        queue.save([], (), Extracted(waiting=[proposal]))
        return None
    if judged.rejected or (saved := queue.save([], judged.seen, judged.extracted)) is None:
        raise InvalidInputError(DISAGREED)
    turn.user.get(item.id for item in saved)  # So that this thread is known to hold them.
    return saved


def _users_messages(turn: Turn) -> list[Message]:
    return turn.stored([message for message in reversed(turn.messages) if message.type == "human"])
