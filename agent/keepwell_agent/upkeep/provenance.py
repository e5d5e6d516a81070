"""Where a model's candidates came from. Code checks only that; a judge checks their meaning."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from keepwell_agent.upkeep.schema import Extraction, FactCandidate, RelationCandidate
from keepwell_memory import Fact, InvalidInputError, Message, Relation, validation
from keepwell_memory.records import ALWAYS, HEALTH, MODEL, STATED, Ending, Proposal
from keepwell_memory.text import quoted, relation_name

LONGEST_FACT = 400
CONFIDENCE = 0.6
"""Of an edge that a model has read from a text."""

NO_QUOTE = "the quote is in no message"
NOT_THE_USERS = "it isn't from the user"
MALFORMED = "it is empty or too long"


@dataclass
class Found:
    """What one reading of some messages has found."""

    proposals: list[Proposal] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason."""
    titles: dict[str, str] = field(default_factory=dict)


def trace(answer: Extraction, batch: Sequence[Message], known: Sequence[Fact | Relation]) -> Found:
    """A proposal for each candidate whose quote a message has."""
    found, numbered = Found(), dict(enumerate(known, 1))
    candidates: list[FactCandidate | RelationCandidate] = [*answer.facts, *answer.relations]
    # A small model may give one several times.
    for candidate in {each.model_dump_json(): each for each in candidates}.values():
        having = sources_of(candidate.quote, batch)
        fitting = [(m, words) for m, words in having if _may_state(m, candidate)]
        if not fitting:
            found.rejected[NOT_THE_USERS if having else NO_QUOTE] += 1
        try:
            for message, words in fitting:
                if isinstance(candidate, FactCandidate):
                    found.proposals.append(_fact(candidate, message, words, numbered))
                else:
                    found.proposals.append(_edge(candidate, message, words))
        except InvalidInputError:
            found.rejected[MALFORMED] += 1
    return found


def said_in(message: Message, words: str) -> dict[str, Any]:
    """The fields that a fact or an edge has from the message that states it."""
    return {
        "since": message.at,
        "stated": (message.at,),
        "sources": (message.id,),
        "quotes": {message.id: words} if words else {},
        "metadata": message.metadata,
        "project": message.project,
    }


def sources_of(quote: str, messages: Sequence[Message]) -> list[tuple[Message, str]]:
    """Each with the quote as it has it. If the user said it, a reply that has it is an echo."""
    having = [(m, words) for m in messages if (words := quoted(quote, m.text))]
    return [each for each in having if each[0].role == "user"] or having


def _may_state(message: Message, candidate: FactCandidate | RelationCandidate) -> bool:
    if isinstance(candidate, RelationCandidate):
        return message.role in ("user", "document")
    # A reply that was made from memory would only give it back.
    return message.role in ("user", "tool") or (
        message.role == "assistant" and not message.recalled
    )


def _fact(
    candidate: FactCandidate, message: Message, words: str, known: dict[int, Fact | Relation]
) -> Proposal:
    text = validation.content(candidate.text.strip(), "The fact", LONGEST_FACT)
    details: dict[str, Any] = {"category": candidate.category, "finding": True}
    restated, replaced = known.get(candidate.restates or 0), known.get(candidate.replaces or 0)
    if message.role == "user":
        details = _about_the_user(candidate, message)
        if message.name and message.name not in text:  # A group chat has several users.
            text = f"{message.name}: {text}"
    if not (isinstance(restated, Fact) and _numbers(text) <= _numbers(restated.text)):
        restated = None
    details |= _dates(candidate, message) | said_in(message, words)
    return Proposal(
        statement=Fact(text=text, source=message.source, **details),
        restates=restated.id if restated else None,
        ends=replaced.id if replaced else None,
    )


def _about_the_user(candidate: FactCandidate, message: Message) -> dict[str, Any]:
    importance = candidate.importance
    if importance is None:
        importance = ALWAYS if candidate.category == HEALTH and not candidate.date else 0.5
    key: str | None = candidate.key
    return {
        "category": candidate.standing or candidate.category,
        "importance": ALWAYS if candidate.standing else min(max(importance, 0), 1),
        "key": f"{message.name} {key}" if key and message.name else key,
    }


def _dates(candidate: FactCandidate, message: Message) -> dict[str, Any]:
    on, through, expires = map(_day, (candidate.date, candidate.last_date, candidate.expires))
    if candidate.standing and on == message.at.date():
        on = None  # A limit lasts. That is only when it was told.
    if on:  # An event is found by its date for good, so it doesn't expire.
        yearly = bool(candidate.yearly) or candidate.key == "birthday"
        return {
            "on": on,
            "through": through if through and through > on else None,
            "yearly": yearly,
        }
    is_ahead = expires and expires > message.at.date()
    return {"expires": validation.time(str(expires), message.at.tzinfo)} if is_ahead else {}


def _day(text: str | None) -> date | None:
    """A birthday may come with no year, as --03-04."""
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"^(--|0000-|(?=\d\d-\d\d$))", "2000-", text or "")[:10])
    return None


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _edge(candidate: RelationCandidate, message: Message, words: str) -> Proposal:
    subject, object = validation.entity(candidate.subject), validation.entity(candidate.object)
    verb = relation_name(validation.name(candidate.relation, "The relation"))
    if not all(map(relation_name, (subject, verb, object))):
        raise InvalidInputError("A name has no letter or digit in it.")
    types = {subject: candidate.subject_type, object: candidate.object_type}
    said = said_in(message, words)
    edge = Relation(
        subject=subject, relation=verb, object=object, origins={MODEL: CONFIDENCE}, **said
    )
    if candidate.ended:
        letting_go = (MODEL, STATED) if message.role == "user" else (MODEL,)
        ending = Ending(at=message.at, sources=edge.sources, quotes=edge.quotes, origins=letting_go)
        edge = replace(edge, endings=(ending,))
    return Proposal(
        statement=edge, types={name: type.lower()[:40] for name, type in types.items() if type}
    )
