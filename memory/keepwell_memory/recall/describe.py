"""How memory is written out for a model: quoted, dated and attributed, one item a line."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal

from keepwell_memory.records import (
    INSTRUCTION,
    Digest,
    Entity,
    Fact,
    Indexed,
    Item,
    Lesson,
    Message,
    Relation,
    Title,
    TopicName,
    short_id,
)
from keepwell_memory.text import dates
from keepwell_memory.text.strings import count_tokens, excerpt, label, listing, quote
from keepwell_memory.views import traversal
from keepwell_memory.views.combined_graph import CombinedGraph, GraphChange, distinct
from keepwell_memory.views.conversations import Conversation
from keepwell_memory.views.filters import next_day
from keepwell_memory.views.traversal import Reached

WORTH_OPENING = 1_500
"""An excerpt of a text this long gives its id, for `read_memory`."""


def caveat(it: Indexed, at: datetime, ended: Sequence[str], scope: str | None) -> str:
    """What a reader must know of an item. `ended` has what it stated that no longer holds."""
    notes = [f", from the shared memory {quote(scope)} and not from this user"] if scope else []
    if ended:
        named = " and ".join(quote(excerpt(each, 30)) for each in list(dict.fromkeys(ended))[:3])
        notes.append(f", said before a change ({named} is no longer true, or was updated)")
    if isinstance(it, Fact):
        notes += [f", {note}" for note in _timing(it, at)]
    if isinstance(it, Fact) and it.unconfirmed(at):
        advice = "likely over by now" if it.review else "ask if it matters"
        notes.append(f", unconfirmed since {it.confirmed.date()} ({advice})")
    return "".join(notes)


def _timing(fact: Fact, at: datetime) -> list[str]:
    """When a fact is next on, is due, starts or ends, as things stand."""
    today = at.date()
    notes = []
    if fact.repeats and (day := next_day(fact, today, 366)):
        notes.append(f"next on {day:%A %Y-%m-%d}")
    if fact.repeats and fact.skipped:
        notes.append(f"not on {', '.join(map(str, fact.skipped[-3:]))}")
    if fact.deadline:
        notes.append(f"{'overdue, was due' if fact.deadline < today else 'due'} {fact.deadline}")
    if fact.since > at:
        notes.append("yet to start")
    if fact.until and (fact.repeats or fact.until > at):
        notes.append(f"{'until' if fact.until > at else 'ended'} {fact.until.date()}")
    return notes


def _head(it: Indexed) -> str:
    if isinstance(it, Digest):
        return f"- {it.at.date()} digest of the conversation {quote(it.thread)}"
    if isinstance(it, Message) and it.is_call:
        return f"- {it.at.date()} the assistant's call {quote(it.text[:80])}"
    if not isinstance(it, Fact):
        speaker = f"{label(it.name)} ({it.role})" if it.name else it.role
        return f"- {it.at.date()} {speaker}"
    if it.on and it.repeats:
        return f"- repeats from {it.first_day} by {it.repeats}"
    if it.on and it.yearly:
        return f"- event each year on {it.on:%d %B}"
    if it.on:
        return f"- event on {it.on} to {it.through}" if it.through else f"- event on {it.on}"
    if isinstance(it, Lesson):
        return f"- lesson of {it.confirmed.date()} (situation → what worked)"
    kind = "instruction" if it.category == INSTRUCTION else "fact"
    head = f"- {'finding' if it.finding else kind} since {it.since.date()}"
    return f"{head}, ends {it.expires.date()}" if it.expires else head


def amount(number: Decimal, unit: str | None) -> str:
    if abs(number) >= 1 and int(number.as_tuple().exponent) < -6:  # A share, such as a third.
        number = round(number, 6)
    return f"{number:f} {label(unit)}" if unit else f"{number:f}"


def value(it: Fact) -> str:
    if it.amount is not None:
        return amount(it.amount, it.unit) + (f" ({it.formula})" if it.formula else "")
    written = it.value if isinstance(it.value, str) else json.dumps(it.value, ensure_ascii=False)
    return quote(excerpt(written, 60))


def incomplete(unread: int) -> str:
    return (
        f"This may be incomplete: at least {unread:,} of the user's messages are yet to be filed."
    )


def item(
    it: Indexed,
    tokens: int,
    spans: Sequence[Sequence[int]] = (),
    caveat: str = "",
    *,
    with_topic: bool = True,
    with_id: bool = True,
) -> str:
    """One line of at most `tokens`: the parts of its text that `spans` give, or else its start."""
    head = _head(it)
    tail = ""
    if isinstance(it, Fact) and with_topic and it.has_named_topic:
        head += f", in {quote(it.topic)}"
    if isinstance(it, Fact) and it.value is not None:
        tail = f" = {value(it)}"
    head += caveat
    if it.source and not isinstance(it, Lesson):
        head += f", from {quote(excerpt(it.source, 100))}"
    cut_note = ", excerpt"
    if with_id and len(it.text) > WORTH_OPENING:
        cut_note += f" of {quote(it.id)}"

    def line(text: str) -> str:
        return f"{head}{'' if text == it.text else cut_note}: {quote(text)}{tail}{_days(it, text)}"

    text = " … ".join(it.text[start:end] for start, end in spans) or it.text
    keep = max(0, 4 * tokens)
    while count_tokens(shown := line(text[:keep])) > tokens and keep > 0:
        keep = min(keep, len(text)) * 9 // 10
    return shown


def _days(it: Indexed, text: str) -> str:
    """The dates of words like "yesterday", which models take for the day on which it was said."""
    if isinstance(it, Fact | Digest):
        return ""
    days = list(dates.certain_days(text, it.at).items())
    return "".join(f" ({words} = {day})" for words, day in days[:2])


def conversation(it: Conversation) -> str:
    days = f"{it.first:%A %Y-%m-%d %H:%M}"
    if it.last.date() != it.first.date():
        days += f" to {it.last.date()}"
    digest = quote(it.digest) if it.digest else "no digest yet"
    return f"- {days}, {quote(it.title)}: {digest} [id {quote(it.id)}]"


def turn(it: Message) -> str:
    """A message as a line of a whole conversation."""
    who = label(it.name or it.role)
    return f"{it.at:%Y-%m-%d %H:%M} {who}: {quote(it.text)} [id {label(short_id(it.id))}]"


def text(it: Item | TopicName) -> str:
    """What an item says, in full."""
    if isinstance(it, Indexed | Title | TopicName):
        return it.text
    return relation(it) if isinstance(it, Relation) else getattr(it, "name", "")


def briefly(it: Item | TopicName) -> str:
    """An item in one line, for a person who must confirm that it goes."""
    if isinstance(it, Indexed):
        return item(it, 80, caveat=", no longer current" if it.until or it.aside else "")
    kind = "the name of a topic" if isinstance(it, TopicName) else it.kind
    return f"- {kind}: {quote(text(it))}"


def relation(it: Relation) -> str:
    notes = [f"confidence {it.confidence:g}"] if it.confidence < 1 else []
    if it.disputed:
        said = f"the user {label(it.disputed.by)} said on {it.disputed.at.date()}"
        notes.append(f"disputed: {said} that this no longer holds")
    edge = f"{label(it.subject)} {label(it.relation)} {label(it.object)}"
    return f"{edge} ({'; '.join(notes)})" if notes else edge


def change(it: GraphChange) -> str:
    return f"- {it.at.date()} {it.change}: {relation(it.edge)}"


def dependants(name: str, affected: Sequence[Reached], tokens: int) -> str:
    """All that depends on an entity."""
    if not affected:
        return f"Nothing known depends on {label(name)}."
    head = f"All that depends on {label(name)}"
    return _reached(head, affected, tokens, lambda step: step.path[::-1])


def dependencies(name: str, needed: Sequence[Reached], tokens: int) -> str:
    """All that an entity needs. Empty if it needs nothing known."""
    head = f"All that {label(name)} needs"
    return _reached(head, needed, tokens, lambda step: step.path) if needed else ""


def _reached(
    head: str, steps: Sequence[Reached], tokens: int, path: Callable[[Reached], list[Relation]]
) -> str:
    """Entities with their owners. Paths give way to names, so that the list stays whole."""
    head += f", directly or not ({len(steps):,}):\n"
    tokens -= count_tokens(head)
    for proof in (path, lambda step: [step.via]):
        if len(steps) < tokens // 5:
            lines = [f"- {_owned(s)}: {'; '.join(map(relation, proof(s)))}" for s in steps]
            if count_tokens(proven := "\n".join(lines)) <= tokens:
                return head + proven
    return head + listing([f"- {_owned(step)}" for step in steps], tokens)


def _owned(step: Reached) -> str:
    owners = ", ".join(map(label, step.owners))
    return f"{label(step.name)} (owned by {owners})" if owners else label(step.name)


def properties(it: Entity, tokens: int) -> str:
    """What is known of an entity besides its relations. Empty if nothing is."""
    known = [f"also called {', '.join(map(label, it.aliases))}"] if it.aliases else []
    known += [
        f"{label(name)}: {quote(excerpt(value, tokens // 3))}"
        for name, value in it.properties.items()
    ]
    kind = f" ({label(it.type)})" if it.type else ""
    lines = [f"About {label(it.name)}{kind}:", *(f"- {each}" for each in known)]
    return listing(lines, tokens) if known else ""


def entity(combined: CombinedGraph, it: Entity, at: datetime, tokens: int) -> str:
    """What depends on an entity, then its other relations, then its properties."""
    affected = traversal.impact(combined, it.name, at)
    shown = {step.via.id for step in affected}
    others = distinct(r for _, r in combined.edges(it.name, at, "both") if r.id not in shown)
    parts = []
    if affected:
        parts.append(dependants(it.name, affected, tokens - 30 if others else tokens))

    def room() -> int:
        return tokens - count_tokens("\n".join([*parts, ""]))

    if others and room() > count_tokens(head := f"Relations of {label(it.name)}:") + 12:
        parts.append(head)
        parts.append(
            listing([f"- since {r.since:%Y-%m-%d}: {relation(r)}" for r in others], room())
        )
    if room() > 30:
        parts.append(properties(combined.profile(it), room()))
    return "\n".join(filter(None, parts))
