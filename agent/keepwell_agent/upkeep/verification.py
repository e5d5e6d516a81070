"""Which of a model's candidates may be stored. In doubt, none: the message is still recalled."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from keepwell_agent.upkeep import evidence
from keepwell_agent.upkeep.candidates import (
    BriefExtraction,
    BriefFact,
    BriefRelation,
    Extraction,
    FactCandidate,
    RelationCandidate,
)
from keepwell_agent.upkeep.evidence import Passage
from keepwell_memory import Extracted, Fact, InvalidInputError, Message, Relation, validation
from keepwell_memory.records import MODEL
from keepwell_memory.text import PREFERS, compatible, gist, is_changeable, negated, quoted, terms_of
from keepwell_memory.text import verb as verb_of

CONFIDENCE = 0.6
LONGEST_FACT = 400

_I = r"\b(?:i|we)(?:['’](?:ve|m|re)| have| am| are)?(?: (?:just|now|still|[a-z]+ly))*"
KEYS = {
    "home": rf"{_I} (?:live|living|moved|relocated|based) (?:back |house )?(?:in|to|from)\b",
    "employer": rf"{_I} (?:(?:started )?work(?:ing)?|(?:got|started) a (?:new )?job) (?:at|for)\b",
    "job": rf"{_I} (?:work|working) as\b",
    "car": rf"{_I} drive an?\b",
    "name": r"\bmy name(?: is|['’]s)\b",
    "age": rf"{_I} (?:\d+ years old|turned \d+)",
    "birthday": r"\bmy birthday is\b",
    "phone": r"\bmy (?:new )?(?:phone|mobile) number is\b",
    "email": r"\bmy (?:new )?e-?mail(?: address)? is\b",
}
"""What has one value at a time, and the words that show it. A wrong key ends a true fact."""
VERBS = {
    "CONSUMES": r"consum|subscrib|listen",
    "PUBLISHES_TO": r"publish|emit|produc|sends?\b",
    "READS_FROM": r"\breads?\b|quer",
    "WRITES_TO": r"writ|stores?\b|saves?\b",
    "DEPLOYED_TO": r"deploy|\bruns? (?:on|in)\b|hosted",
    "CALLS": r"\bcall|talks? to|request",
    "DEPENDS_ON": r"depend|\bneeds?\b|requir|\buses?\b|\brel(?:y|ies)\b",
}
_PASSING = re.compile(
    r"(?i)\b(?:today|tonight|right now|this (?:morning|afternoon|evening)|at the moment"
    r"|yesterday|last night|you|your|that|this|it)\b|\bi (?:need|want|think|see|mean|feel)\b"
    r"|\bi(?:['’]m| am) (?:so |very |a bit )?"
    r"(?:tired|hungry|bored|sorry|back|done|confused|looking|trying|going|getting)"
)
_ONE_OFF = re.compile(
    r"(?i)\b(?:i|we) (?:just )?(?!moved|relocated|married|adopted|graduated|retired|started|joined"
    r"|turned|studied|stopped|switched|got (?:married|engaged|a (?:new )?job))"
    r"(?:\w+[^e]ed|ran|got|went|had|took|made|saw|ate|did|sent|lost|found|forgot|left|will)\b|[\"“]"
)
_VERB = "|".join(VERBS.values())
_PASSIVE = re.compile(rf"(?:{_VERB})\w* (?:to |on )?by\b")
_NEW_SUBJECT = re.compile(rf"(?:\band|\bbut|[,;]) (?!also|then|it |and )\S+ (?:{_VERB})")


def verify(
    found: Extraction | BriefExtraction, batch: Sequence[Message], known: Sequence[Fact]
) -> Extracted:
    extracted = Extracted()
    for fact in found.facts:
        for message, passage in _sources(fact.quote, batch):
            extracted.facts += filter(None, [_fact(fact, message, passage, batch, known)])
    for relation in found.relations:
        for message, passage in _sources(relation.quote, batch):
            with suppress(InvalidInputError):
                _relation(relation, message, passage, extracted)
    return extracted


def _sources(quote: str, batch: Sequence[Message]) -> Iterator[tuple[Message, Passage]]:
    """Where the quote is stated. If the user said it, a reply that has it is only an echo."""
    having = [(m, passage) for m in batch if (passage := evidence.find(quote, m.text))]
    for message, passage in [each for each in having if each[0].role == "user"] or having:
        if passage.is_asserted:
            yield message, passage


def _fact(
    candidate: BriefFact,
    message: Message,
    passage: Passage,
    batch: Sequence[Message],
    known: Sequence[Fact],
) -> Fact | None:
    key: str | None
    if isinstance(candidate, FactCandidate):
        text, key = _wording(candidate, message, passage, batch), candidate.key
        if text != candidate.text.strip():  # Its reading was off, so its key may be too.
            key = _key_of(text)
        importance = min(max(candidate.importance or 0.5, 0), 1)
    else:
        # A small model only points at the user's words. Their wording decides the rest.
        text = passage.clause.rstrip(".!")
        if not evidence.FIRST_PERSON.search(text) or _PASSING.search(text) or _ONE_OFF.search(text):
            return None
        key = _key_of(text)
        importance = 0.9 if candidate.category == "health" and PREFERS.search(text.lower()) else 0.5
    if not text or len(text) > LONGEST_FACT or message.role == "document":
        return None
    fact = Fact(
        text=text,
        category=candidate.category,
        since=message.at,
        stated=(message.at,),
        sources=(message.id,),
        quotes={message.id: quoted(candidate.quote, message.text) or passage.clause},
    )
    if message.role != "user":
        echo = message.recalled or evidence.ABOUT_THE_USER.search(f"{text} {passage.sentence}")
        return None if echo else replace(fact, finding=True)

    key = None if gist(text).liking or negated(text) else key
    if message.name:  # A group chat has several users.
        text = text if message.name in text else f"{message.name}: {text}"
        key = key and f"{message.name} {key}"
    elif key:
        key = next((old.key for old in known if old.key and _key_of(old.text) == key), key)
    changeable = is_changeable(text, key, candidate.category)
    fact = replace(fact, text=text, key=key, importance=importance, changeable=changeable)
    return _among(known, fact, candidate, passage) if isinstance(candidate, FactCandidate) else fact


def _wording(
    candidate: FactCandidate, message: Message, passage: Passage, batch: Sequence[Message]
) -> str:
    """The model's, if every word of it is borne out. If half are, the speaker's own."""
    earlier = [m for m in batch if m.thread == message.thread and m.at <= message.at]
    before = earlier[: earlier.index(message)][-1:]
    asked = before[0].text[-300:] if before and before[0].text.rstrip().endswith("?") else ""
    if passage.support(candidate.text, f"{message.name or ''} {asked}") == 1:
        return candidate.text.strip()
    return passage.sentence if passage.support(candidate.text, message.text[:2000]) >= 0.5 else ""


def _among(known: Sequence[Fact], fact: Fact, candidate: FactCandidate, passage: Passage) -> Fact:
    """With what the model says of its place among the known facts, as far as that can be true."""
    numbered: dict[int | None, Fact] = dict(enumerate(known, 1))
    fact = replace(fact, expires=_expiry(candidate.expires, fact.since))
    if old := numbered.get(candidate.restates):
        was, now = gist(old.text), gist(fact.text)
        covers = set(was.terms) <= set(now.terms) and was.past == now.past
        if covers and "and" not in {*now.terms} - {*was.terms} and compatible(old.text, fact.text):
            return replace(fact, text=old.text, key=old.key)
    if old := numbered.get(candidate.replaces):
        was, now = gist(old.text), gist(fact.text)
        # Liking coffee doesn't end liking tea.
        both = was.liking and now.liking and was.negated == now.negated
        changed = evidence.CHANGE.search(passage.sentence)
        if set(terms_of(old.text)) & set(terms_of(fact.text)) - {"user"} and (changed or not both):
            return replace(fact, revises=old.id, key=fact.key or old.key)
        if changed and fact.category == old.category:
            return replace(fact, revises=old.id)
    return fact


def _expiry(text: str | None, since: datetime) -> datetime | None:
    with suppress(InvalidInputError):
        if text and (expires := validation.time(text)) > since:
            return expires
    return None


def _key_of(text: str) -> str | None:
    return next((key for key, cue in KEYS.items() if re.search(cue, text, re.IGNORECASE)), None)


def _relation(found: BriefRelation, message: Message, passage: Passage, into: Extracted) -> None:
    subject, object = validation.entity(found.subject), validation.entity(found.object)
    verb, said = verb_of(validation.name(found.relation, "The relation")), passage.sentence
    first, second = evidence.position(subject, said), evidence.position(object, said)
    if message.role not in ("user", "document") or min(first, second) < 0 or first == second:
        return
    if any(evidence.ABOUT_THE_USER.fullmatch(name) for name in (subject, object)):
        return
    between = said[min(first, second) : max(first, second)].lower()
    backwards = bool(_PASSIVE.search(between))
    if _NEW_SUBJECT.search(between) or (verb in VERBS and (first > second) != backwards):
        return
    ended = isinstance(found, RelationCandidate) and bool(found.ended)
    if isinstance(found, RelationCandidate):
        types = {subject: found.subject_type, object: found.object_type}
        into.types |= {name: type.lower()[:40] for name, type in types.items() if type}
    else:
        # A small model mixes up the verbs, so the one between the two names decides.
        verbs = [each for each, cue in VERBS.items() if re.search(cue, between)]
        if len(verbs) != 1 or " and " in between or not all(map(_is_a_name, (subject, object))):
            return
        [verb] = verbs
    denied = negated(said[: max(first, second)]) or re.search(r"\b(?:used to|will)\b", between)
    if bool(denied or (ended and evidence.CHANGE.search(said))) == ended:
        edge = Relation(
            subject=subject,
            relation=verb,
            object=object,
            since=message.at,
            until=message.at if ended else None,
            stated=(message.at,),
            sources=(message.id,),
            quotes={message.id: passage.clause},
            origins={MODEL: CONFIDENCE},
        )
        into.edges.append(edge)


def _is_a_name(text: str) -> bool:
    return bool(re.search(r"\w[-._/]\w|[A-Z\d]|redis|kafka|postgres", text))
