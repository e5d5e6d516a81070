"""The tools through which a model reads and writes memory. None takes a user.

Each is a plain function in `TOOLS`. The model sees its docstring, and all arguments but the turn.
"""

from collections.abc import Callable
from typing import Annotated, Any

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool

from keepwell_agent.turn import confirmation
from keepwell_agent.turn.toolbox import as_tool
from keepwell_agent.turn.turn import Setup, Turn
from keepwell_agent.upkeep import evidence
from keepwell_agent.upkeep.evidence import Passage
from keepwell_agent.upkeep.verification import CONFIDENCE
from keepwell_memory import Clip, InvalidInputError, Memory, Message
from keepwell_memory.recall import describe
from keepwell_memory.records import MODEL
from keepwell_memory.text import listing, quote

OUTPUT_TOKENS = 1_500
UNSUPPORTED = "The user didn't say that. Copy their words as `quote`, and keep `text` to them."
_BY_THE_MODEL: dict[str, Any] = {"confidence": CONFIDENCE, "origin": MODEL}

Quote = Annotated[
    str | None, "The user's own words that say so, copied exactly. Omit if the user didn't say it."
]
Name = Annotated[str, "The entity, such as billing-service."]
AsOf = Annotated[str | None, "An ISO 8601 date, to see things as they stood then."]


def search_memory(turn: Turn, query: Annotated[str, "What to look for, in words."]) -> str:
    """Search this user's past conversations and saved facts, beyond the records given."""
    exclude = [message.id for message in turn.stored([turn.question])]
    clips = turn.thread.choose(query, exclude=exclude, weak=True)
    lines = [f"{line} [id {quote(id)}]" for id, line in turn.thread.render(clips).items()]
    return listing(lines, OUTPUT_TOKENS) or "Nothing is remembered yet."


def save_fact(
    turn: Turn,
    text: Annotated[str, "One statement that makes sense by itself."],
    quote: Quote = None,
    key: Annotated[
        str | None, "For what has one value at a time, such as home_city. Replaces the last."
    ] = None,
    category: Annotated[str | None, "Such as health, preference or work."] = None,
    always: Annotated[bool, "Show it in every conversation, as for an allergy."] = False,
) -> str:
    """Save a lasting fact that the user stated or, with no quote, a finding of your own."""
    turn.begin_writing()
    cited = _stated(turn, quote, lambda passage: passage.support(text) == 1)
    if not cited and (quote or evidence.ABOUT_THE_USER.search(text)):
        raise InvalidInputError(UNSUPPORTED)
    importance = 0.9 if always and cited else 0.5
    fact = turn.user.remember(
        text, key=key, category=category, importance=importance, finding=not cited, **cited
    )
    return f"Saved as a {'finding' if fact.finding else 'fact'} [id {fact.id}]."


def correct_memory(
    turn: Turn,
    id: Annotated[str, "Of a fact or relation, from search_memory or explore_entity."],
    text: Annotated[str | None, "The corrected fact. Omit to retract."] = None,
    quote: Quote = None,
) -> str:
    """Correct a fact, or retract a fact or relation that is no longer true."""
    turn.begin_writing()
    old = turn.user.get([id]).get(id)
    was = describe.text(old) if old else ""
    cited = _stated(turn, quote, lambda p: p.support(text, was) == 1 if text else p.ends(was))
    its_own = getattr(old, "finding", False) or set(getattr(old, "origins", ())) == {MODEL}
    if old and not (cited or its_own):
        raise InvalidInputError(f"Only the user's words can change this. {UNSUPPORTED}")
    if not text:
        turn.user.retract(id, source=cited["sources"][0] if cited else None)
        return "Retracted."
    return f"Corrected [id {turn.user.revise(id, text, **cited).id}]."


def forget_memory(
    turn: Turn, ids: Annotated[list[str], "From search_memory: every item that has what must go."]
) -> str:
    """Destroy memories for good, when the user asks you to forget. The user must confirm."""
    turn.begin_writing()
    if not (checklist := confirmation.confirmed(turn, ids)):
        return "The user said no. Nothing was forgotten."
    receipt = checklist.carry_out(turn.user)
    return (
        f"Forgotten: {len(receipt.ids)} items, and sentences of {len(receipt.edited)} more. "
        "Tell the user so, without saying what they were."
    )


def relate_entities(
    turn: Turn,
    subject: Annotated[str, "The one that depends or acts, such as billing-service."],
    relation: Annotated[
        str,
        "For a dependency: CALLS, CONSUMES, PUBLISHES_TO, READS_FROM, WRITES_TO, DEPLOYED_TO "
        "or DEPENDS_ON. Otherwise any verb, such as WORKS_AT.",
    ],
    object: Annotated[str, "The one that it needs or acts on, such as orders.created."],
) -> str:
    """Record a relation between two entities: services, queues, people, products."""
    turn.begin_writing()
    naming = [
        message.id
        for message in _users(turn)
        if all(evidence.position(name, message.text) >= 0 for name in (subject, object))
    ]
    if not naming and any(map(evidence.ABOUT_THE_USER.fullmatch, (subject, object))):
        raise InvalidInputError("What the user says of themselves goes to save_fact.")
    stated: Any = {"sources": naming[:1]} if naming else _BY_THE_MODEL
    edge = turn.user.relate(subject, relation, object, **stated)
    return f"Recorded {describe.relation(edge)} [id {edge.id}]."


def explore_entity(turn: Turn, name: Name, as_of: AsOf = None) -> str:
    """Show an entity's relations, and what has been said about it."""
    thread, at = turn.thread, as_of or None
    relations = [
        f"- since {r.since:%Y-%m-%d}: {describe.relation(r)} [id {r.id}]"
        for r in thread.relations(entity=name, as_of=at)
    ]
    parts = [
        describe.profile(thread.entity(name), OUTPUT_TOKENS // 6),
        listing(relations, OUTPUT_TOKENS // 2) or "It has no relations.",
    ]
    if said := thread.mentions(name, as_of=at):
        clips = [Clip(kind="message", id=it.id, start=0, tokens=100) for it in said[:30]]
        parts.append(f"The latest of {len(said):,} mentions:")
        parts.append(listing([*thread.render(clips, as_of=at).values()], OUTPUT_TOKENS // 4))
    return "\n".join(filter(None, parts))


def find_dependants(turn: Turn, name: Name, as_of: AsOf = None) -> str:
    """List everything that would break without an entity, directly or not, and why."""
    return describe.dependants(name, turn.thread.impact(name, as_of=as_of or None), OUTPUT_TOKENS)


TOOLS: list[Callable[..., str]] = [
    search_memory,
    save_fact,
    correct_memory,
    forget_memory,
    relate_entities,
    explore_entity,
    find_dependants,
]


def set_up(memory: Memory, **options: Any) -> tuple[Setup, list[BaseTool]]:
    setup = Setup(memory, {function.__name__ for function in TOOLS}, **options)
    return setup, [as_tool(function, setup) for function in TOOLS]


def memory_tools(memory: Memory, *, default_user: str | None = None) -> list[BaseTool]:
    """The tools alone, for a graph of your own.

    Args:
        memory: The store that they work on.
        default_user: For a run that names none.
    """
    return set_up(memory, default_user=default_user)[1]


def _users(turn: Turn) -> list[Message]:
    """The user's messages in the window, latest first."""
    return turn.stored([m for m in reversed(turn.messages) if isinstance(m, HumanMessage)])


def _stated(turn: Turn, words: str | None, holds: Callable[[Passage], bool]) -> dict[str, Any]:
    """The user's latest message in which these words, or any, state something."""
    for message in _users(turn):
        text = message.text
        for passage in filter(
            None, [evidence.find(words, text)] if words else evidence.passages(text)
        ):
            if holds(passage) and passage.is_asserted:
                return {"sources": [message.id], "quote": passage.clause}
    return {}
