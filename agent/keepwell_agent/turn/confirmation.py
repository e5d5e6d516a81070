"""Asking the user, through an interrupt, to confirm what is forgotten."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from langgraph.func import task
from langgraph.types import interrupt

from keepwell_agent.turn.redaction import FORGET_TOOL
from keepwell_agent.turn.review import reviewed
from keepwell_agent.turn.turn import Turn
from keepwell_memory import Checklist, UserMemory

QUESTION = "Forget these for good?"
UNCLEAR = f"Please answer yes or no, or give numbers to tick or untick. {QUESTION}"


def confirmed(turn: Turn, ids: Sequence[str]) -> Checklist | None:
    """The list that the user agreed to, or None if they refused. It asks until that is clear."""

    @task  # A tool runs again when it resumes. A task doesn't, so the list stays the one shown.
    def listed() -> dict[str, Any]:
        return asdict(_checklist(turn, ids))

    checklist, question = Checklist.from_dict(listed().result()), QUESTION
    while True:
        match read(interrupt(request(checklist, turn.user, question)), checklist):
            case (True, agreed):
                return agreed if agreed.ticked else None
            case (False, _):
                return None
            case (None, changed):
                question = UNCLEAR if changed is checklist else QUESTION
                checklist = changed


def request(checklist: Checklist, user: UserMemory, question: str = QUESTION) -> dict[str, Any]:
    """For a person to read, and in the form for which agent-chat-ui shows buttons."""
    lines, ticked = checklist.lines(user), checklist.ticked
    action = {
        "name": FORGET_TOOL,
        "args": {"ids": ticked, "suspects": [id for id in lines if id not in ticked]},
        "description": "\n".join([*lines.values(), question]),
    }
    return {
        "question": question,
        "items": [line for id, line in lines.items() if id in ticked],
        "suspects": [line for id, line in lines.items() if id not in ticked],
        "action_requests": [action],
        "review_configs": [
            {"action_name": FORGET_TOOL, "allowed_decisions": ["approve", "edit", "reject"]}
        ],
    }


def read(answer: Any, checklist: Checklist) -> tuple[bool | None, Checklist]:
    """Yes, no, or None to ask again; and the list as the answer leaves it."""
    match answer:
        case {"decisions": [decision]}:
            return read(decision, checklist)
        case {"type": "approve"}:
            return True, checklist
        case {"type": "reject"}:
            return False, checklist
        case {"type": "edit", "edited_action": {"args": Mapping() as args}}:
            return _edited(checklist, args)
        case {"add": _} | {"keep": _}:
            return _edited(checklist, answer)
        case str() if toggled := checklist.toggled(answer):
            return None, toggled
        case str() | bool():
            words = " ".join(re.findall(r"\w+|\?", str(answer).lower())).removesuffix(" please")
            return _ANSWERS.get(words), checklist
    return None, checklist


_ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def _edited(checklist: Checklist, args: Mapping[str, Any]) -> tuple[bool | None, Checklist]:
    ids, add, keep = (_ids(args.get(name, [])) for name in ("ids", "add", "keep"))
    if not (ids | add | keep) <= {entry.id for entry in checklist.entries}:
        return None, checklist
    ticked = ids if "ids" in args else set(checklist.ticked)
    return True, checklist.with_ticks((ticked | add) - keep)


def _ids(given: Any) -> set[str]:
    """A form gives a list back as text."""
    listed = (
        given if isinstance(given, list | tuple) else re.findall(r"""[^\s,'"[\]]+""", str(given))
    )
    return set(map(str, listed))


def _checklist(turn: Turn, ids: Sequence[str]) -> Checklist:
    checklist = reviewed(Checklist.of(turn.user, ids), turn.user, turn.setup.review_model)
    # The request is this message or, if the model had to ask back, the one before.
    asking = [message for message in turn.messages if message.type == "human"][-2:]
    requests = {message.id for message in turn.stored(asking)}
    naming_it = [e.id for e in checklist.suspects if e.id in requests and e.has_the_same_words]
    return checklist.with_ticks([*checklist.ticked, *naming_it])
