"""The tools through which a model reads and writes memory. None takes a user.

Each is a plain function in `TOOLS`. The model sees its docstring, and all arguments but the turn.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from langchain_core.tools import BaseTool

from keepwell_agent.judge import Judge, agree
from keepwell_agent.toolbox import confirmation, reading
from keepwell_agent.toolbox.proposing import NO_QUOTE, naming, quoting
from keepwell_agent.toolbox.wrapping import as_tool
from keepwell_agent.turn.turn import Setup, Turn
from keepwell_agent.upkeep.fields import short_name
from keepwell_agent.upkeep.provenance import CONFIDENCE, denial
from keepwell_memory import (
    By,
    Clip,
    Fact,
    InvalidInputError,
    Memory,
    NotFoundError,
    Relation,
    validation,
)
from keepwell_memory.recall import describe
from keepwell_memory.records import (
    ALWAYS,
    INSTRUCTION,
    MODEL,
    STATED,
    is_the_models_own,
    short_id,
)
from keepwell_memory.text import listing, quote, relation_name, text_of

OUTPUT_TOKENS = 1_500
MOST_PAGES = 20
MOST_CONVERSATIONS = 100
NOT_KEPT = "Not saved: the user has had that forgotten, or this app doesn't store such things."
NOT_THEIRS = "That relation is from a manifest or a shared memory."

Quote = Annotated[
    str | None, "The user's own words that say so, copied exactly. Omit if the user didn't say it."
]
Name = Annotated[str, "The entity, such as billing-service."]
Ids = Annotated[
    list[str],
    "From the notes or a tool: every item that has what must go. Or one conversation or topic.",
]
Sentences = Annotated[
    str | None, "To forget only some sentences of a message, their words, copied exactly."
]
Since = Annotated[str | None, "An ISO date: only what was said or happens from then."]
Until = Annotated[str | None, "An ISO date: up to and including that day."]
Value = Annotated[float | None, "For an amount, the number as the user said it."]
Formula = Annotated[str | None, 'For an amount that must be worked out, such as "6 * 42 * 1.2".']
Due = Annotated[str | None, "For a task or a debt, the ISO date by which it must be done."]
AsOf = Annotated[str | None, "An ISO 8601 date, to see things as they stood then."]


def search_memory(
    turn: Turn,
    query: Annotated[str, "What to look for, in words."],
    since: Since = None,
    until: Until = None,
    page: Annotated[int, "From 1, for further matches."] = 1,
) -> str:
    """Search this user's past conversations and saved facts, beyond the records given."""
    asking = turn.stored([turn.question]) if turn.messages else []
    shown = [message.id for message in asking]
    page = min(max(page, 1), MOST_PAGES)
    search = partial(
        turn.thread.choose,
        query,
        since=since or None,
        until=_after(until),
        weak=True,
        profile_budget=0,
        reasons=False,
    )
    for _ in range(page):
        clips = search(exclude=shown)
        shown += [clip["id"] for clip in clips]
    lines = [f"{line} [id {quote(id)}]" for id, line in turn.thread.render(clips).items()]
    has_more = page < MOST_PAGES and any(clip["id"] not in shown for clip in search(exclude=shown))
    text = listing(lines, OUTPUT_TOKENS - 30) or "Nothing is remembered of that."
    if has_more:
        text += (
            f"\nThere are more, which match less well. For those, call again with page={page + 1}."
        )
    return text


def read_topic(
    turn: Turn,
    name: Annotated[str, "As the list of topics has it."],
    tag: Annotated[str | None, "Only the facts with this tag, such as coffee."] = None,
    since: Since = None,
    until: Until = None,
    by: Annotated[By | None, "A total for each. Weeks count from `since`, or else Monday."] = None,
    offset: Annotated[int, "How many of the newest facts to skip."] = 0,
) -> str:
    """Read all that holds of a topic, with its exact counts and totals."""
    thread = turn.thread
    room = _room(turn)
    part: dict[str, Any] = {"tag": tag or None, "since": since or None, "until": _after(until)}
    if page := thread.page(name, **part, by=by, offset=max(0, offset), budget=room):
        return page
    if whole := thread.page(name, budget=room - 20):
        return f"Nothing of it is within those bounds. This is the whole:\n{whole}"
    names = listing([quote(topic.name) for topic in thread.topics()], OUTPUT_TOKENS)
    return f"No topic has that name. These do exist:\n{names}" if names else "There is no topic."


def list_conversations(turn: Turn, since: Since = None, until: Until = None) -> str:
    """List earlier conversations, newest first, each with its dates, title and digest."""
    found = turn.user.conversations(
        limit=MOST_CONVERSATIONS, since=since or None, until=_after(until)
    )
    lines = [describe.conversation(each) for each in found if each.id != turn.thread.id]
    text = listing(lines, _room(turn) - 20)
    if len(found) >= MOST_CONVERSATIONS or text != "\n".join(lines):
        text += "\nFor older ones, call again with an earlier `until`."
    return text or "There is none."


def read_memory(
    turn: Turn,
    id: Annotated[str, "Of a message, a conversation, a document, a call or a tool's result."],
    offset: Annotated[int, "The character to start from."] = 0,
    find: Annotated[str | None, "Words or an identifier, to see the places that have them."] = None,
) -> str:
    """Read or search something of which you have only an excerpt or a stub."""
    text = _whole_text(turn, id)
    start = max(0, offset)
    if find and find.strip():
        return reading.found(text, find, start, min(_room(turn), OUTPUT_TOKENS))
    return reading.page(text, start, _room(turn))


def _whole_text(turn: Turn, id: str) -> str:
    """The window has what the ledger may not, as in a run that isn't remembered."""
    for message in reversed(turn.messages):
        if id in (message.id, short_id(str(message.id)), getattr(message, "tool_call_id", None)):
            return text_of(message.content)
    return turn.thread.read(turn.thread.resolve(id))


def save_fact(
    turn: Turn,
    text: Annotated[str, "One statement that makes sense by itself."],
    quote: Quote = None,
    key: Annotated[
        str | None, "For what has one value at a time, such as home_city. Replaces the last."
    ] = None,
    category: Annotated[
        str | None, 'Such as health, diet or work. "instruction" for how they want you to answer.'
    ] = None,
    always: Annotated[bool, "Show it in every conversation, as for an allergy."] = False,
    date: Annotated[str | None, "For an event or an amount spent, its ISO date."] = None,
    topic: Annotated[str | None, "The page that it belongs on: a known one, if one fits."] = None,
    value: Value = None,
    unit: Annotated[str | None, "Of the amount, such as EUR."] = None,
    formula: Formula = None,
    repeats: Annotated[str | None, "An RFC 5545 rule from its date, such as FREQ=WEEKLY."] = None,
    starts: Annotated[str | None, "For a change that begins later, its ISO date."] = None,
    due: Due = None,
) -> str:
    """Save a lasting fact that the user stated or, with no quote, a finding of your own."""
    turn.begin_writing()
    grounds = quoting(turn, quote or text)
    if quote and not grounds.are_the_users:
        raise InvalidInputError(NO_QUOTE)
    is_standing = grounds.are_the_users and (always or category == INSTRUCTION)
    if turn.client and category == INSTRUCTION:  # Only the user's own words make one.
        category = "preference"
    begins = validation.optional_time(starts or None, turn.user.now().tzinfo)
    day = validation.optional_day(date or None)
    if repeats:
        day = day or (begins or turn.user.now()).date()
        repeats = validation.models_rule(repeats, day)
    fact = grounds.fact(
        text,
        key=validation.name(key, "The key") if key else None,
        category=validation.name(category, "The category") if category else "other",
        importance=ALWAYS if is_standing else 0.5,
        on=day,
        repeats=repeats or None,
        starts=begins,
        deadline=validation.optional_day(due or None),
        topic=short_name(topic),
        topic_from="model",
        changeable=bool(key) and not date,
        unit=short_name(unit) or None,
        **grounds.amount(value, formula),
    )
    if not (saved := grounds.propose(fact)):
        return NOT_KEPT
    amount = f", of {describe.value(fact)}" if fact.formula else ""
    return f"Saved as a {'finding' if fact.finding else 'fact'}{amount} [id {saved[0].id}]."


def correct_memory(
    turn: Turn,
    id: Annotated[str, "Of a fact or relation, from the profile, the notes or a tool."],
    text: Annotated[
        str | None, "The corrected fact. Omit if it is over, done or was wrong."
    ] = None,
    quote: Quote = None,
    date: Annotated[str | None, "An event's new ISO date. Omit if that stays."] = None,
    value: Value = None,
    formula: Formula = None,
    due: Due = None,
    skip: Annotated[str | None, "To leave out one day of what repeats, that ISO date."] = None,
) -> str:
    """Correct a fact, or retract a fact, an instruction or a relation that no longer holds."""
    turn.begin_writing()
    own = turn.user.get([id := turn.thread.resolve(id)]).get(id)
    old = own or next((edge for edge in turn.thread.relations() if edge.id == id), None)
    if not isinstance(old, Fact | Relation):
        raise NotFoundError(f"No fact or relation has the id {id!r}.")
    grounds = quoting(turn, quote or text or "")
    if not (grounds.are_the_users or is_the_models_own(old)):
        raise InvalidInputError(f"Only the user's words can change this. {NO_QUOTE}")
    if isinstance(old, Relation) and (old.is_a_manifests or not own):
        if text or not grounds.are_the_users:
            raise InvalidInputError(
                f"{NOT_THEIRS} The user's words can only dispute it, with no text."
            )
        grounds.propose(denial(old, grounds.fields(), is_the_users=True))
        return f"Marked as disputed. {NOT_THEIRS} It holds until that is changed."
    if skip:
        if not (isinstance(old, Fact) and old.rule):
            raise InvalidInputError("Only a fact that repeats has days to skip.")
        ending = replace(grounds.ending(), only_on=validation.optional_day(skip))
        grounds.propose(ending, corrects=id)
        return "That day is skipped."
    if not (text or date or due or formula or value is not None):
        grounds.propose(grounds.ending(), corrects=id)
        return "Retracted."
    new = grounds.fact(
        text or describe.text(old),
        on=validation.optional_day(date or None),
        deadline=validation.optional_day(due or None),
        importance=getattr(old, "importance", 0.5),
        **grounds.amount(value, formula),
    )
    if not (saved := grounds.propose(new, corrects=id)):
        return NOT_KEPT
    lost_its_amount = isinstance(old, Fact) and old.amount and not getattr(saved[0], "amount", 0)
    warning = " It has no amount now. If it should, give its value." if lost_its_amount else ""
    return f"Corrected [id {saved[0].id}].{warning}"


def forget_memory(turn: Turn, ids: Ids, quote: Sentences = None) -> str:
    """Destroy memories for good, when the user asks you to forget. The user must confirm."""
    turn.begin_writing()
    return confirmation.forget(turn, ids, quote or None)


def relate_entities(
    turn: Turn,
    subject: Annotated[str, "The one that depends or acts, such as billing-service."],
    relation: Annotated[
        str,
        "For a dependency: CALLS, CONSUMES, PUBLISHES_TO, READS_FROM, WRITES_TO, DEPLOYED_TO "
        "or DEPENDS_ON. Otherwise any verb, such as OWNS.",
    ],
    object: Annotated[str, "The one that it needs or acts on, such as orders.created."],
    since: Annotated[str | None, "Its ISO date, if it began on another day."] = None,
) -> str:
    """Record a relation between two entities: services, queues, people, products."""
    turn.begin_writing()
    subject = validation.entity(subject)
    object = validation.entity(object)
    verb = relation_name(validation.name(relation, "The relation"))
    grounds = naming(turn, subject, object)
    origins = {turn.client or STATED: 1.0} if grounds.are_the_users else {MODEL: CONFIDENCE}
    starts = validation.optional_time(since or None, turn.user.now().tzinfo)
    fields: dict[str, Any] = grounds.fields() | {"origins": origins, "starts": starts}
    edge = Relation(subject=subject, relation=verb, object=object, **fields)
    saved = grounds.propose(edge)
    if not saved:
        return NOT_KEPT
    return f"Recorded {describe.text(saved[0])} [id {saved[0].id}]."


def explore_entity(
    turn: Turn,
    name: Annotated[str | None, "The entity, such as billing-service."] = None,
    as_of: AsOf = None,
    changes_since: Annotated[
        str | None, "An ISO date, to list the relations added and ended since. Needs no name."
    ] = None,
) -> str:
    """Show an entity's relations, all that it needs and what was said of it; or what changed."""
    thread, at = turn.thread, as_of or None
    if changes_since or not name:
        return _graph_changes(turn, name, changes_since or None, _after(at))
    relations = [
        f"- since {r.since:%Y-%m-%d}: {describe.relation(r)} [id {r.id}]"
        for r in thread.relations(entity=name, as_of=at)
    ]
    parts = [
        describe.properties(thread.entity(name), OUTPUT_TOKENS // 6),
        listing(relations, OUTPUT_TOKENS // 2) or "It has no relations.",
        describe.dependencies(name, thread.dependencies(name, as_of=at), OUTPUT_TOKENS // 2),
    ]
    if said := thread.mentions(name, as_of=at):
        clips = [Clip(kind="message", id=it.id, tokens=100) for it in said[:30]]
        parts.append(f"The latest of {len(said):,} mentions:")
        parts.append(listing([*thread.render(clips, as_of=at).values()], OUTPUT_TOKENS // 4))
    return "\n".join(filter(None, parts))


def _graph_changes(turn: Turn, name: str | None, since: str | None, until: str | None) -> str:
    changes = list(turn.thread.graph_changes(since=since, until=until))
    if name:
        shown_as = turn.thread.entity(name).name
        changes = [each for each in changes if shown_as in (each.edge.subject, each.edge.object)]
    lines = listing([describe.change(each) for each in reversed(changes)], _room(turn))
    return f"Changes, the latest first:\n{lines}" if changes else "Nothing changed then."


def find_dependants(turn: Turn, name: Name, as_of: AsOf = None) -> str:
    """List everything that would break without an entity, directly or not, why, and who owns it."""
    return describe.dependants(name, turn.thread.impact(name, as_of=as_of or None), OUTPUT_TOKENS)


def _after(until: str | None) -> str | None:
    """A model's `until` includes its day."""
    is_a_day = until and len(until) <= len("2030-01-01")
    return str(validation.time(until).date() + timedelta(days=1)) if is_a_day else until or None


def _room(turn: Turn) -> int:
    """The tokens for a list that is of most use whole."""
    return min(turn.setup.limits.result - 50, 4 * OUTPUT_TOKENS)


TOOLS: list[Callable[..., str]] = [
    search_memory,
    read_topic,
    list_conversations,
    read_memory,
    save_fact,
    correct_memory,
    forget_memory,
    relate_entities,
    explore_entity,
    find_dependants,
]


def set_up(
    memory: Memory, names: Iterable[str] | None = None, **options: Any
) -> tuple[Setup, list[BaseTool]]:
    """With the tools of these `names`, or else all."""
    every = {function.__name__: function for function in TOOLS}
    chosen = every.keys() if names is None else validation.labels(names, "A tool's name")
    if unknown := set(chosen) - every.keys():
        raise InvalidInputError(f"{min(unknown)!r} is none of the memory tools {', '.join(every)}.")
    setup = Setup(memory, set(chosen), **options)
    return setup, [as_tool(every[name], setup) for name in chosen]


def memory_tools(
    memory: Memory, *, default_user: str | None = None, judge: Judge = agree
) -> list[BaseTool]:
    """The tools alone, for a graph of your own.

    Args:
        memory: The store that they work on.
        default_user: For a run that names none.
        judge: Such as `model_judge(model)`. By default, any quote of the user's passes.
    """
    return set_up(memory, default_user=default_user, judge=judge)[1]
