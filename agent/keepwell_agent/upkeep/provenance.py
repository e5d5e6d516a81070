"""Where a model's candidates came from. Code checks only that; a judge checks their meaning."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from keepwell_agent.upkeep.fields import (
    amount_in,
    day_of,
    days,
    is_number,
    other_day,
    topic_and_amount,
)
from keepwell_agent.upkeep.schema import (
    EndingCandidate,
    Extraction,
    FactCandidate,
    Key,
    RelationCandidate,
)
from keepwell_memory import (
    Fact,
    InvalidInputError,
    Readable,
    Relation,
    Sameness,
    field_value,
    sameness,
    validation,
)
from keepwell_memory.records import ALWAYS, MODEL, STANDING, STATED, Ending, Proposal
from keepwell_memory.text import nearly_quoted, quoted, relation_name

Candidate = FactCandidate | EndingCandidate | RelationCandidate
Numbered = Mapping[int, Fact | Relation]
"""Facts and edges, by the numbers that the model knows them under."""
R = TypeVar("R", bound=Readable)

LONGEST_FACT = 1_000
LONGEST_TYPE = 40
CONFIDENCE = 0.6
"""The confidence of an edge that a model has read from a text."""

# Why a candidate was rejected, as upkeep's report gives it.
NO_QUOTE = "the quote is in no message"
NOT_THE_USERS = "it isn't from the user"
MALFORMED = "it is malformed, empty or too long"
UNFIT = "its value doesn't fit the app's field, or isn't in its quote"
NO_AMOUNT = "its amount isn't in its quote, so only its text is kept"


class _UnfitError(InvalidInputError):
    """A value can't go in the field of the app's schema that it was given for."""


@dataclass
class Proposed:
    """What one reading of some messages has found."""

    proposals: list[Proposal] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many candidates, by reason."""
    titles: dict[str, str] = field(default_factory=dict)
    """Each conversation's title, by its thread."""
    digests: dict[str, str] = field(default_factory=dict)
    """Each conversation's digest, by its thread."""
    seen: set[str] = field(default_factory=set)
    """The ids of the stored items that the model had in view."""

    def __add__(self, later: "Proposed") -> "Proposed":
        """Both readings as one. Of two titles or digests for a thread, the earlier stays."""
        return Proposed(
            proposals=self.proposals + later.proposals,
            rejected=self.rejected + later.rejected,
            titles=later.titles | self.titles,
            digests=later.digests | self.digests,
            seen=self.seen | later.seen,
        )


def proposals_from(
    answer: Extraction,
    batch: Sequence[Readable],
    known: Numbered,
    schema: type[BaseModel] | None = None,
) -> Proposed:
    """A proposal for each of a model's candidates, and each message that has its quote.

    Args:
        answer: What the model found.
        batch: The messages that it read.
        known: What it was shown. A candidate may refer to these, and to earlier candidates.
        schema: The app's typed profile, if it has one.
    """
    proposed = Proposed()
    numbered = dict(known)
    given = [*answer.all_facts(), *answer.endings, *answer.relations]
    proposed.rejected += Counter(MALFORMED for candidate in given if candidate is None)
    for candidate in _in_order([candidate for candidate in given if candidate]):
        having_quote = _messages_with_its_quote(candidate, batch)
        sources = [(m, words) for m, words in having_quote if _may_state(m, candidate)]
        sources = _for_its_day(candidate, sources)
        if not sources:
            proposed.rejected[NOT_THE_USERS if having_quote else NO_QUOTE] += 1
            continue
        try:
            proposals = [_proposal(candidate, m, words, numbered, schema) for m, words in sources]
        except InvalidInputError as error:
            proposed.rejected[UNFIT if isinstance(error, _UnfitError) else MALFORMED] += 1
            continue
        proposed.proposals += proposals
        fact = proposals[0].statement
        if isinstance(candidate, FactCandidate) and isinstance(fact, Fact):
            if candidate.number:
                numbered.setdefault(candidate.number, fact)
            if candidate.value not in (None, "") and fact.value is None:
                proposed.rejected[NO_AMOUNT] += 1
    return proposed


def _in_order(given: Sequence[Candidate]) -> list[Candidate]:
    """Candidates by message, with the facts first, since others may refer to them."""
    # A small model may give one several times.
    distinct = {candidate.model_dump_json(): candidate for candidate in given}

    def order(candidate: Candidate) -> tuple[bool, int, int]:
        number = getattr(candidate, "number", None)
        return not isinstance(candidate, FactCandidate), candidate.message or 0, number or 0

    return sorted(distinct.values(), key=order)


# Whose words


def _messages_with_its_quote(
    candidate: Candidate, batch: Sequence[Readable]
) -> list[tuple[Readable, str]]:
    """The message that a candidate names, if that has its quote, or else any others that do."""
    named = [message for number, message in enumerate(batch, 1) if number == candidate.message]
    if exact := sources_of(candidate.quote, named) or sources_of(candidate.quote, batch):
        return exact
    nearly = ((message, nearly_quoted(candidate.quote, message.text)) for message in named)
    return [(message, words) for message, words in nearly if words]


def sources_of(quote: str, messages: Sequence[R]) -> list[tuple[R, str]]:
    """The messages that have a `quote`, each with the quote as it is written there.

    If the user said it, a reply that has it is an echo, and is left out.
    """
    sources = []
    for message in messages:
        if words := quoted(quote, message.text):
            sources.append((message, words))
    from_the_user = [(message, words) for message, words in sources if message.role == "user"]
    return from_the_user or sources


def _for_its_day(
    candidate: Candidate, sources: list[tuple[Readable, str]]
) -> list[tuple[Readable, str]]:
    """An entry with a date comes from one message: of several in its words, the nearest in time."""
    is_an_amount = isinstance(candidate, FactCandidate) and candidate.value not in (None, "")
    if not (is_an_amount and (day := day_of(getattr(candidate, "date", None)))):
        return sources
    return sorted(sources, key=lambda source: abs(source[0].at.date() - day))[:1]


def _may_state(message: Readable, candidate: Candidate) -> bool:
    if isinstance(candidate, RelationCandidate):
        return message.role in ("user", "document")
    return message.role in ("user", "assistant", "tool")


def said_in(message: Readable, words: str) -> dict[str, Any]:
    """The fields that a fact or an edge has from the message that states it."""
    return {
        "since": message.at,
        "stated": (message.at,),
        "sources": (message.id,),
        "quotes": {message.id: words} if words else {},
        "metadata": message.metadata,
        "project": message.project,
    }


# From a candidate to a proposal


def _proposal(
    candidate: Candidate,
    message: Readable,
    words: str,
    known: Numbered,
    schema: type[BaseModel] | None,
) -> Proposal:
    if isinstance(candidate, RelationCandidate):
        return _edge(candidate, message, words)
    if isinstance(candidate, EndingCandidate):
        return _ending(candidate, message, words, known)
    return _fact(candidate, message, words, known, schema)


def _edge(candidate: RelationCandidate, message: Readable, words: str) -> Proposal:
    subject = validation.entity(candidate.subject)
    object = validation.entity(candidate.object)
    verb = relation_name(validation.name(candidate.relation, "The relation"))
    if not all(relation_name(name) for name in (subject, verb, object)):
        raise InvalidInputError("A name has no letter or digit in it.")
    edge = Relation(
        subject=subject,
        relation=verb,
        object=object,
        origins={MODEL: CONFIDENCE},
        starts=other_day(candidate.since, message.at),
        **said_in(message, words),
    )
    if candidate.ended:
        edge = denial(edge, said_in(message, words), is_the_users=message.role == "user")
    given_types = {subject: candidate.subject_type, object: candidate.object_type}
    types = {name: type.lower()[:LONGEST_TYPE] for name, type in given_types.items() if type}
    return Proposal(statement=edge, types=types)


def denial(edge: Relation, said: Mapping[str, Any], *, is_the_users: bool) -> Relation:
    """The statement that an edge no longer holds, with the fields of `said_in`.

    An edge that a manifest or a shared scope holds goes on, and is then shown as disputed.
    """
    denied = Relation(
        subject=edge.subject,
        relation=edge.relation,
        object=edge.object,
        origins={MODEL: CONFIDENCE},
        **said,
    )
    letting_go = (MODEL, STATED) if is_the_users else (MODEL,)
    ending = Ending(
        at=denied.since, sources=denied.sources, quotes=denied.quotes, origins=letting_go
    )
    return replace(denied, endings=(ending,))


def _ending(candidate: EndingCandidate, message: Readable, words: str, known: Numbered) -> Proposal:
    ended = known.get(candidate.ends)
    if isinstance(ended, Relation) and ended.is_a_manifests and message.role == "user":
        return Proposal(statement=denial(ended, said_in(message, words), is_the_users=True))
    return Proposal(
        statement=Ending(
            at=message.at,
            sources=(message.id,),
            quotes={message.id: words},
            only_on=day_of(candidate.only_on) if isinstance(ended, Fact) and ended.rule else None,
        ),
        ends=ended.id if ended else None,
        uses=_ids(candidate.uses, known),
    )


def _fact(
    candidate: FactCandidate,
    message: Readable,
    words: str,
    known: Numbered,
    schema: type[BaseModel] | None,
) -> Proposal:
    is_a_field = schema is not None and candidate.key in schema.model_fields
    if not is_a_field and candidate.key not in get_args(Key):
        candidate = candidate.model_copy(update={"key": None})
    fact = Fact(
        text=_text(candidate, message),
        source=message.source,
        **_kind(candidate, message),
        **topic_and_amount(candidate, " ".join([words, *_used(candidate, known)])),
        **days(candidate, message.at),
        **said_in(message, words),
    )
    if schema and is_a_field and fact.key:
        fact = _as_field(fact, candidate, schema)
        restates = None  # A field's key and value show whether it is new.
    else:
        restates = _restated_id(fact, known.get(candidate.restates or 0))
    replaced = known.get(candidate.replaces or 0)
    return Proposal(
        statement=fact,
        restates=restates,
        ends=replaced.id if replaced else None,
        uses=_ids(candidate.uses, known),
    )


def _restated_id(new: Fact, named: Fact | Relation | None) -> str | None:
    """The id of the fact that the model `named` as restated, unless their fields rule that out."""
    if not isinstance(named, Fact):
        return None
    if sameness(new, named) in (Sameness.DIFFERENT, Sameness.ADDS_A_VALUE):
        return None
    if new.is_an_entry and named.on and new.day != named.day:  # It is another day's.
        return None
    return named.id


def _used(candidate: FactCandidate, known: Numbered) -> list[str]:
    """What the known facts say on which a candidate relies. Its amount may stand in those."""
    used = (known.get(number) for number in candidate.uses or ())
    return [f"{fact.text} {fact.amount or ''}" for fact in used if isinstance(fact, Fact)]


def _ids(numbers: Sequence[int] | None, known: Numbered) -> tuple[str, ...]:
    return tuple(known[number].id for number in numbers or () if number in known)


# A fact's fields


def _text(candidate: FactCandidate, message: Readable) -> str:
    """A fact's text. In a group chat, it names the speaker."""
    text = validation.text(candidate.text.strip(), "The fact", LONGEST_FACT)
    if message.speaker and message.speaker not in text:
        return f"{message.speaker}: {text}"
    return text


def _kind(candidate: FactCandidate, message: Readable) -> dict[str, Any]:
    """The fields that say what kind of fact it is. All but the user's words make a finding."""
    if message.role != "user":
        return {"category": candidate.category or "other", "finding": True}
    key: str | None = candidate.key
    importance = 0.5
    if candidate.standing:
        importance = 1.0 if key == "name" else ALWAYS
    return {
        "category": candidate.standing or candidate.category or "other",
        "importance": importance,
        "key": f"{message.speaker} {key}" if key and message.speaker else key,
        "changeable": key not in (None, "name", "birthday"),
    }


def _as_field(fact: Fact, candidate: FactCandidate, schema: type[BaseModel]) -> Fact:
    """The fact with its value as the app's field takes it. Such a fact is in every prompt."""
    try:
        value = field_value(schema, str(candidate.key), validation.masked(candidate.value))
    except InvalidInputError:
        raise _UnfitError from None
    if value is None:
        raise _UnfitError
    if is_number(value) and amount_in(value, candidate.quote) is None:
        raise _UnfitError
    importance = max(fact.importance, STANDING)
    return replace(fact, value=value, formula=None, importance=importance, changeable=False)
