"""Asking the user to confirm what is forgotten."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.func import task
from langgraph.types import interrupt

from keepwell_agent.toolbox.review import reviewed
from keepwell_agent.turn.redaction import FORGET_TOOL
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import is_question
from keepwell_memory import Checklist, NotFoundError, Receipt, UserMemory, validation

Action = Callable[[], Checklist | Receipt]
Wanted = Sequence[tuple[Sequence[str], str | None]]
"""Some ids, each time with the words that are to go, if not all is."""

ON_ONE_LIST = "These were put on one list with those of your first call. Its result is for all."
QUESTION = "Forget these for good?"
MORE = f"The list has changed, and nothing is forgotten yet. {QUESTION}"
UNCLEAR = f"Please answer yes or no, or give numbers to tick or untick. {QUESTION}"


def forget(turn: Turn, ids: Sequence[str], quote: str | None) -> str:
    """Asks through an interrupt, and tells the model what came of it.

    Of several calls in one reply, the first asks for all. So a person gets one list.
    """
    calls = [c for c in getattr(turn.messages[-1], "tool_calls", ()) if c["name"] == FORGET_TOOL]
    if turn.call_id in (call["id"] for call in calls[1:]):
        return ON_ONE_LIST
    others = ((call["args"].get("ids") or (), call["args"].get("quote")) for call in calls[1:])
    wanted = [(ids, quote), *others]

    @task  # A tool runs again when it resumes. A task doesn't, so each list stays the one shown.
    def saved(action: Action) -> dict[str, Any]:
        return asdict(action())

    def once(action: Action) -> Any:
        result = saved(action).result()
        return Checklist.from_dict(result) if "steps" in result else Receipt(**result)

    def answer(shown: Checklist, question: str) -> Any:
        return interrupt(request(shown, turn.user, question))

    receipt = asked(once(lambda: _checklist(turn, wanted)), turn.user, answer, once)
    return done(receipt) if receipt else "The user said no. Nothing was forgotten."


def asked(
    checklist: Checklist,
    user: UserMemory,
    answer: Callable[[Checklist, str], Any],
    run: Callable[[Action], Any] = lambda action: action(),
) -> Receipt | None:
    """Asks until a person has agreed to all that a list takes, or has refused it."""
    result: Checklist | Receipt = checklist
    question = QUESTION
    while isinstance(result, Checklist):
        agreed, changed = read(answer(result, question), result)
        if agreed is False or (agreed and changed.takes_nothing):
            return None
        if agreed:
            question = MORE
            result = run(partial(changed.confirm, user))
        else:
            question = UNCLEAR if changed is result else QUESTION
            result = run(partial(changed.planned, user))
    return result


def done(receipt: Receipt) -> str:
    """What the model is told once something has been forgotten."""
    again = f" {len(receipt.restored)} that they had ended hold again." if receipt.restored else ""
    return (
        f"Forgotten: {len(receipt.ids)} items, and parts of {len(receipt.edited)} more.{again} "
        "All else is kept. Tell the user so, without saying what has gone."
    )


def request(checklist: Checklist, user: UserMemory, question: str = QUESTION) -> dict[str, Any]:
    """An interrupt's value: for a person to read, and as agent-chat-ui shows buttons for."""
    lines = checklist.lines(user)
    ticked = checklist.ticked
    question = "\n".join([*checklist.remarks(user), question])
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
    if not (ids | add | keep) <= {step.id for step in checklist.steps}:
        return None, checklist
    ticked = ids if "ids" in args else set(checklist.ticked)
    return True, checklist.with_ticks((ticked | add) - keep)


def _ids(given: Any) -> set[str]:
    """The ids in an answer. A form gives a list back as text."""
    listed = (
        given if isinstance(given, list | tuple) else re.findall(r"""[^\s,'"[\]]+""", str(given))
    )
    return set(map(str, listed))


def listed(user: UserMemory, wanted: Wanted, keep: Sequence[str] = ()) -> Checklist:
    """The list for what a model has named: items by short ids too, conversations or a topic."""
    pairs = [(id, quote) for ids, quote in wanted for id in validation.labels(ids, "An id")]
    keep = [user.resolve(id) for id in validation.labels(keep, "An id to keep")]
    if len(pairs) == 1:
        [(name, quote)] = pairs
        if user.transcript(name):
            return Checklist.of(user, thread=name, quote=quote, keep=keep)
        if not quote and not user.get([user.resolve(name)]):
            with suppress(NotFoundError):  # Then it is reported below, as an unknown id.
                return Checklist.of(user, topic=name, quote=quote, keep=keep)
    whole: list[str] = []
    quotes: dict[str, list[str]] = defaultdict(list)
    for name, quote in pairs:
        id = user.resolve(name)
        if quote:
            quotes[id].append(quote)
        else:
            whole += [message.id for message in user.transcript(id)] or [id]
    in_part = {id: its for id, its in quotes.items() if id not in whole}
    return Checklist.of(user, [*whole, *in_part], quote=in_part, keep=keep)


def _checklist(turn: Turn, wanted: Wanted) -> Checklist:
    checklist = listed(turn.user, wanted)
    # The request is this message or, if the model had to ask back, the one before. That is no
    # request if it set the agent to work with the app's tools.
    asking: list[AnyMessage] = []
    for message in reversed(turn.messages):
        is_work = message.type == "tool" and message.name not in turn.setup.memory_tools
        if len(asking) == 2 or (asking and is_work):
            break
        if is_question(message):
            asking.insert(0, message)
    ids = [message.id for message in turn.stored(asking)]
    return reviewed(checklist, turn.user, turn.setup.review_model, asking=ids)
