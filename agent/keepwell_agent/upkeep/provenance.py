"""Where a model's candidates came from. Code checks only that; a judge checks their meaning."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, get_args

from pydantic import BaseModel

from keepwell_agent.upkeep.schema import (
    EndingCandidate,
    Extraction,
    FactCandidate,
    Key,
    RelationCandidate,
)
from keepwell_memory import Fact, InvalidInputError, Message, Relation, field_value, validation
from keepwell_memory.records import ALWAYS, MODEL, STANDING, STATED, Ending, Proposal
from keepwell_memory.text import quoted, relation_name, stands_in

Candidate = FactCandidate | EndingCandidate | RelationCandidate
Numbered = Mapping[int, Fact | Relation]

LONGEST_FACT = 1_000
LONGEST_TOPIC = 100
CONFIDENCE = 0.6
"""Of an edge that a model has read from a text."""

NO_QUOTE = "the quote is in no message"
NOT_THE_USERS = "it isn't from the user"
MALFORMED = "it is empty or too long"
UNFIT = "its value doesn't fit the app's field, or isn't in its quote"
NO_AMOUNT = "its amount isn't in its quote, so only its text is kept"


class _UnfitError(InvalidInputError):
    pass


@dataclass
class Proposed:
    """What one reading of some messages has found."""

    proposals: list[Proposal] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason."""
    titles: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)
    """The ids of the stored items that the model had in view."""

    def __add__(self, other: "Proposed") -> "Proposed":
        return Proposed(
            self.proposals + other.proposals,
            self.rejected + other.rejected,
            other.titles | self.titles,
            other.digests | self.digests,
            self.seen | other.seen,
        )


def trace(
    answer: Extraction,
    batch: Sequence[Message],
    known: Numbered,
    schema: type[BaseModel] | None = None,
) -> Proposed:
    """A proposal for each candidate whose quote a message has. Facts may refer to earlier ones."""
    found, numbered, messages = Proposed(), dict(known), dict(enumerate(batch, 1))
    candidates: list[Candidate] = [*answer.facts, *(answer.endings or ()), *answer.relations]
    # A small model may give one several times.
    distinct = {each.model_dump_json(): each for each in candidates}.values()
    for candidate in sorted(distinct, key=_in_order):
        named = [messages[candidate.message]] if candidate.message in messages else []
        having = sources_of(candidate.quote, named) or sources_of(candidate.quote, batch)
        fitting = [(m, words) for m, words in having if _may_state(m, candidate)]
        if not fitting:
            found.rejected[NOT_THE_USERS if having else NO_QUOTE] += 1
        try:
            proposals = [_proposal(candidate, *source, numbered, schema) for source in fitting]
        except InvalidInputError as error:
            found.rejected[UNFIT if isinstance(error, _UnfitError) else MALFORMED] += 1
            continue
        found.proposals += proposals
        fact = proposals[0].statement if proposals else None
        if isinstance(candidate, FactCandidate) and isinstance(fact, Fact):
            numbered.setdefault(candidate.number or -1, fact)
            if type(candidate.value) in (int, float) and fact.value is None:
                found.rejected[NO_AMOUNT] += 1
    return found


def _in_order(candidate: Candidate) -> tuple[bool, int]:
    """The facts first, since the others may refer to them."""
    return not isinstance(candidate, FactCandidate), candidate.message or 0


def _proposal(
    candidate: Candidate,
    message: Message,
    words: str,
    known: Numbered,
    schema: type[BaseModel] | None,
) -> Proposal:
    if isinstance(candidate, RelationCandidate):
        return _edge(candidate, message, words)
    uses = tuple(known[number].id for number in candidate.uses or () if number in known)
    if isinstance(candidate, FactCandidate):
        is_a_field = schema and candidate.key in schema.model_fields
        key = candidate.key if is_a_field or candidate.key in get_args(Key) else None
        proposal = _fact(candidate.model_copy(update={"key": key}), message, words, known)
        if schema and is_a_field and isinstance(fact := proposal.statement, Fact) and fact.key:
            proposal = replace(
                proposal, statement=_as_field(fact, candidate, schema), restates=None
            )
        return replace(proposal, uses=uses)
    ending = Ending(at=message.at, sources=(message.id,), quotes={message.id: words})
    ended = known.get(candidate.ends)
    return Proposal(statement=ending, ends=ended.id if ended else None, uses=uses)


def _as_field(fact: Fact, candidate: FactCandidate, schema: type[BaseModel]) -> Fact:
    """With its value as the app's field takes it. It is in every prompt."""
    try:
        value = field_value(schema, str(candidate.key), validation.masked(candidate.value))
    except InvalidInputError:
        raise _UnfitError from None
    if value is None or (type(value) in (int, float) and amount_in(value, candidate.quote) is None):
        raise _UnfitError
    return replace(fact, value=value, importance=max(fact.importance, STANDING), changeable=False)


def amount_in(value: Any, words: str) -> float | None:
    """The value, if it stands in the words. For one that is spelled out, the judge says."""
    if type(value) not in (int, float) or not (amount := Decimal(str(value))).is_finite():
        return None
    is_borne_out = stands_in(amount, words) or not any(map(str.isdecimal, words))
    return validation.fact_value(amount) if is_borne_out else None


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


def _may_state(message: Message, candidate: Candidate) -> bool:
    if isinstance(candidate, RelationCandidate):
        return message.role in ("user", "document")
    # A reply that was made from memory would only give it back.
    return message.role in ("user", "tool") or (
        message.role == "assistant" and not message.recalled
    )


def _fact(candidate: FactCandidate, message: Message, words: str, known: Numbered) -> Proposal:
    text = validation.content(candidate.text.strip(), "The fact", LONGEST_FACT)
    details: dict[str, Any] = {"category": candidate.category or "other", "finding": True}
    restated, replaced = known.get(candidate.restates or 0), known.get(candidate.replaces or 0)
    if message.role == "user":
        details = _about_the_user(candidate, message)
        if message.speaker and message.speaker not in text:
            text = f"{message.speaker}: {text}"
    details |= _filing(candidate, words) | _dates(candidate, message) | said_in(message, words)
    fact = Fact(text=text, source=message.source, **details)
    return Proposal(
        statement=fact,
        restates=restated.id
        if isinstance(restated, Fact) and _may_restate(fact, restated)
        else None,
        ends=replaced.id if replaced else None,
    )


def _may_restate(new: Fact, old: Fact) -> bool:
    return _numbers(new.text) <= _numbers(old.text) and new.value in (None, old.value)


def _about_the_user(candidate: FactCandidate, message: Message) -> dict[str, Any]:
    key: str | None = candidate.key
    return {
        "category": candidate.standing or candidate.category or "other",
        "importance": 0.5 if not candidate.standing else 1.0 if key == "name" else ALWAYS,
        "key": f"{message.speaker} {key}" if key and message.speaker else key,
        "changeable": key not in (None, "name", "birthday"),
    }


def _filing(candidate: FactCandidate, words: str) -> dict[str, Any]:
    value = amount_in(candidate.value, words)
    return {
        "topic": short_name(candidate.topic),
        "topic_from": "model",
        "tags": (tag,) if (tag := short_name(candidate.tag)) else (),
        "value": value,
        "unit": None if value is None else short_name(candidate.unit) or None,
    }


def short_name(text: str | None) -> str:
    """A model's name for a topic, a tag or a unit, on one line."""
    return (
        validation.topic(name)[:LONGEST_TOPIC] if (name := " ".join((text or "").split())) else ""
    )


def _dates(candidate: FactCandidate, message: Message) -> dict[str, Any]:
    on, through = _day(candidate.date), _day(candidate.last_date)
    expires, review = (later_day(day, message.at) for day in (candidate.expires, candidate.review))
    if candidate.standing:  # A limit is no event. It holds from when it is told, to its last day.
        expires = expires or (
            later_day(str(through + timedelta(1)), message.at) if through else None
        )
    if on and (not candidate.standing or candidate.key == "birthday"):
        # An event is found by its date for good, so it doesn't expire.
        return {
            "on": on,
            "through": through if through and through > on else None,
            "yearly": bool(candidate.yearly) or candidate.key == "birthday",
        }
    return {"expires": expires, "review": None if expires else review}


def later_day(text: str | None, at: datetime) -> datetime | None:
    """The start of an ISO date, if that is after `at`."""
    day = _day(text)
    return validation.time(str(day), at.tzinfo) if day and day > at.date() else None


def _day(text: str | None) -> date | None:
    """A birthday may come with no year, as --03-04."""
    with suppress(ValueError):
        day = date.fromisoformat(re.sub(r"^(--|0000-|(?=\d\d-\d\d$))", "2000-", text or "")[:10])
        return day if 1000 < day.year < 9000 else None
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
