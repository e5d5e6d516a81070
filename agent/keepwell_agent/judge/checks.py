"""Putting proposals to the judge. Upkeep and the model's tools both come through here.

Each proposal becomes a case, with the known facts that it may end or restate. The judge answers
the questions of all cases in one call, and its answers decide what is stored.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from keepwell_agent.judge import evidence
from keepwell_agent.judge.claims import Claim, Judge
from keepwell_memory import (
    Fact,
    Lesson,
    Message,
    Relation,
    Sameness,
    UserMemory,
    sameness,
    share_a_key,
)
from keepwell_memory.recall import describe
from keepwell_memory.records import INSTRUCTION, Ending, Item, Proposal, is_the_models_own
from keepwell_memory.text import excerpt, terms_of

DISAGREED = "the judge disagreed"
ECHO = "the reply only gave back a note"
ALIKE = 0.5
"""If a note has this share of a finding's terms, the judge is asked whether it says all of it."""
NOTE_TOKENS = 600


@dataclass
class Judged:
    """What came of some proposals."""

    accepted: list[Proposal] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many proposals, by reason."""
    seen: set[str] = field(default_factory=set)
    """The ids of the stored facts and edges that the verdicts rest on."""


class _Question(Enum):
    HOLDS = auto()
    """Does the message state this?"""
    REPLACES = auto()
    """Does the message end the rival?"""
    RESTATES = auto()
    """Does the message state the known fact that this seems to repeat?"""
    ADDS_NOTHING = auto()
    """Does that known fact say all of this? "No meat or fish" says "no meat", and more."""
    ECHOES = auto()
    """Does a note that the reply had in its prompt say all of this? Then memory has it already."""


@dataclass
class _Case:
    """A proposal, and the known facts that it bears on."""

    proposal: Proposal
    rival: Fact | Relation | None = None
    """The fact or edge that the proposal may end."""
    same: Fact | None = None
    """The fact that the proposal may say again."""
    is_sure: bool = False
    """The values show that it repeats `same` or replaces `rival`, so the judge isn't asked that."""
    questions: dict[_Question, Claim] = field(default_factory=dict)


def judge_all(proposals: Sequence[Proposal], user: UserMemory, judge: Judge) -> Judged:
    """Decides on the `proposals` with one call to the judge, and stores nothing.

    A proposal may end or restate the fact of an earlier one. If the judge raises, so does this.
    """
    proposals = sorted(proposals, key=lambda proposal: proposal.statement.time)
    stored: dict[str, Any] = user.get(id for proposal in proposals for id in _cited_ids(proposal))
    cases = _cases(proposals, stored, user)
    claims = list(dict.fromkeys(claim for case in cases for claim in case.questions.values()))
    verdicts = dict(zip(claims, judge(claims), strict=True)) if claims else {}
    judged = _decide(cases, verdicts)

    used = {id for proposal in proposals for id in proposal.uses if id in stored}
    compared = user.get(known.id for case in cases for known in (case.rival, case.same) if known)
    judged.seen = used | set(compared)
    return judged


def _cited_ids(proposal: Proposal) -> list[str]:
    ids = [*proposal.statement.sources, *proposal.uses, proposal.ends, proposal.restates]
    return [id for id in ids if id]


def _note_like(proposal: Proposal, items: Mapping[str, Item], user: UserMemory) -> str | None:
    """If a finding is from a reply, the note in its prompt that has most of its words, if any."""
    fact = proposal.statement
    source = next(iter(evidence.sources(proposal, items)), None)
    if not (isinstance(source, Message) and source.role == "assistant" and type(fact) is Fact):
        return None
    wordings = [set(terms_of(text)) for text in (fact.text, *fact.quotes.values())]

    def share_in(note: str) -> float:
        has = set(terms_of(note))
        return max(len(said & has) / (len(said) or 1) for said in wordings)

    notes = map(describe.text, user.get(source.recalled).values())
    nearest = max(notes, key=share_in, default="")
    return nearest if share_in(nearest) >= ALIKE else None


# What each proposal bears on


def _cases(
    proposals: Sequence[Proposal], stored: Mapping[str, Item], user: UserMemory
) -> list[_Case]:
    queue = user.work_queue()
    items = dict(stored)  # Both grow by each new fact, which a later proposal may refer to.
    keyed = _facts_with_keys(proposals, user)
    facts = [each.statement for each in proposals if type(each.statement) is Fact]
    twins = queue.twins(facts, besides={text for each in proposals for text in each.besides})
    cases = []
    for proposal in proposals:
        case = _as_proposed(proposal, items)
        if isinstance(proposal.statement, Ending) and not case.rival:
            continue  # What it was to end is gone.
        if isinstance(proposal.statement, Fact):
            fact = _match_with_twin(case, proposal.statement, twins.get(proposal.statement.id))
            if fact.key and evidence.sources(proposal, items):
                # It ends the last fact with that key, so that is judged too.
                case.rival = case.rival or _last_with_its_key(fact, keyed)
                keyed.append(fact)
            _compare_with_rival(case, fact)
            items[fact.id] = fact
        claim = evidence.claim_of(case.proposal, case.rival, items, queue)
        if case.same and case.same.finding == (claim.role == "user"):
            case.same = None  # A finding and a fact of the user's never confirm each other.
        if isinstance(case.same, Lesson) != isinstance(proposal.statement, Lesson):
            case.same = None
        case.questions = _questions(case, claim)
        if note := _note_like(proposal, items, user):
            case.questions[_Question.ECHOES] = Claim(claim.text, excerpt(note, NOTE_TOKENS))
        cases.append(case)
    return cases


def _facts_with_keys(proposals: Sequence[Proposal], user: UserMemory) -> list[Fact]:
    """The user's facts that have a key. They are only read if a proposal has a key too."""
    if not any(isinstance(each.statement, Fact) and each.statement.key for each in proposals):
        return []
    return [fact for fact in user.facts() if fact.key]


def _as_proposed(proposal: Proposal, items: Mapping[str, Item]) -> _Case:
    """The case with what the model itself says that the proposal ends and restates."""
    rival = items.get(proposal.ends or "")
    same = items.get(proposal.restates or "")
    return _Case(
        proposal,
        rival=rival if isinstance(rival, Fact | Relation) else None,
        same=same if isinstance(same, Fact) else None,
    )


def _match_with_twin(case: _Case, fact: Fact, twin: Fact | None) -> Fact:
    """Notes on the case a stored fact from the same words, as when a tool saved it before upkeep.

    Returns the new fact, which takes the twin's time if it corrects the twin.
    """
    if case.rival or not twin:
        return fact
    if sameness(fact, twin) is Sameness.ADDS_A_VALUE:
        fact = replace(fact, since=twin.confirmed, stated=(twin.confirmed,))
        case.proposal = replace(case.proposal, statement=fact, correction=True)
        case.rival = twin
    else:
        case.same = twin
        case.is_sure = twin.amount is not None  # Else the words of one amount could count twice.
    return fact


def _last_with_its_key(fact: Fact, keyed: Sequence[Fact]) -> Fact | None:
    return next((old for old in reversed(keyed) if share_a_key(fact, old)), None)


def _compare_with_rival(case: _Case, fact: Fact) -> None:
    """Notes on the case what needs no judge: the rival is the same fact, or has its key."""
    rival = case.rival
    if not isinstance(rival, Fact):
        return
    if sameness(fact, rival) is Sameness.SAME and not case.proposal.correction:
        case.rival = None
        if fact.value is not None:  # With no value, the words are the same, and saving joins them.
            case.same = rival
            case.is_sure = True
    elif fact.value is not None and share_a_key(fact, rival):  # A key has one value.
        case.same = None
        case.is_sure = True


# What the judge is asked


def _questions(case: _Case, claim: Claim) -> dict[_Question, Claim]:
    questions = {_Question.HOLDS: claim}
    if case.rival and not _ends_if_it_holds(case, claim):
        questions[_Question.REPLACES] = replace(
            claim, replaces=describe.text(case.rival), details=evidence.details_of(case.rival)
        )
    if case.same and not case.is_sure and case.same.text != claim.text:
        questions[_Question.RESTATES] = replace(claim, text=case.same.text, details="")
        questions[_Question.ADDS_NOTHING] = Claim(claim.text, case.same.text)
    return questions


def _ends_if_it_holds(case: _Case, claim: Claim) -> bool:
    """Whether the rival's end follows from the claim, and so needs no question of its own."""
    return case.proposal.correction or bool(claim.ends) or case.is_sure


# What follows from its answers


def _decide(cases: Sequence[_Case], verdicts: Mapping[Claim, bool]) -> Judged:
    judged = Judged()
    outcomes: dict[str, Fact | None] = {}  # By the id of each new fact, what is stored of it.
    for case in cases:
        agreed = {question for question, claim in case.questions.items() if verdicts[claim]}
        if _Question.ECHOES in agreed:
            judged.rejected[ECHO] += 1
            agreed.clear()
        elif _Question.HOLDS not in agreed:
            judged.rejected[DISAGREED] += 1
        if case.same:
            is_same = agreed >= case.questions.keys() - {_Question.REPLACES, _Question.ECHOES}
            case.same = outcomes.get(case.same.id, case.same) if is_same else None
        if case.rival:
            case.rival = outcomes.get(case.rival.id, case.rival)
        accepted = _accepted(case, agreed)
        judged.accepted += accepted
        if isinstance(case.proposal.statement, Fact):
            facts = [each.statement for each in accepted if isinstance(each.statement, Fact)]
            outcomes[case.proposal.statement.id] = facts[0] if facts else None
    return judged


def _accepted(case: _Case, agreed: set[_Question]) -> list[Proposal]:
    """What is to be stored of a case, given the questions to which the judge said yes."""
    holds = _Question.HOLDS in agreed
    ends_rival = _ends_its_rival(case, agreed)
    match case.proposal.statement:
        case Fact() as fact:
            return _accepted_of_a_fact(case, fact, holds, ends_rival)
        case Relation():
            return [case.proposal] if holds or ends_rival else []
        case Ending():
            return [case.proposal] if ends_rival else []


def _ends_its_rival(case: _Case, agreed: set[_Question]) -> bool:
    if not case.rival:
        return False
    claim = case.questions[_Question.HOLDS]
    if claim.role != "user" and not is_the_models_own(case.rival):
        return False  # Only the user's words end what the user has said.
    if _Question.REPLACES in agreed:
        return True
    return _Question.HOLDS in agreed and _ends_if_it_holds(case, claim)


def _accepted_of_a_fact(case: _Case, fact: Fact, holds: bool, ends_rival: bool) -> list[Proposal]:
    """The new fact, the end of its rival, both or neither. An ending stands or falls by itself."""
    proposal, rival = case.proposal, case.rival
    is_new_fact = holds and not case.same
    if is_new_fact and ends_rival and isinstance(rival, Fact) and _is_version(case, fact, rival):
        return [replace(proposal, statement=_in_place_of(rival, fact, proposal))]

    accepted = []
    if rival and ends_rival:
        ending = Ending(at=fact.since, sources=fact.sources, quotes=fact.quotes)
        accepted.append(Proposal(statement=ending, ends=rival.id))
    if holds:
        if case.same:
            fact = fact.as_restatement(case.same)
        elif isinstance(rival, Fact) and not ends_rival and share_a_key(fact, rival):
            fact = replace(fact, key=None)  # Both hold, so the key was wrong.
        accepted.append(replace(proposal, statement=fact))
    return accepted


def _is_version(case: _Case, new: Fact, old: Fact) -> bool:
    """Whether `new` is the next version of the `old` fact that it ends.

    An event may end a standing fact, or the other way round, but is no version of it.
    """
    if case.proposal.correction:
        return True
    if isinstance(new, Lesson) != isinstance(old, Lesson):
        return False
    if new.on and not old.on:
        return not old.is_standing
    if old.on and not new.on:
        return not new.is_standing
    return True


def _in_place_of(old: Fact, new: Fact, proposal: Proposal) -> Fact:
    """`new`, as the version that follows `old`."""
    if proposal.correction:  # It keeps the old metadata. What upkeep finds has its message's.
        new = replace(new, metadata={**old.metadata, **new.metadata}, changeable=old.changeable)
        new = new.correcting(old)
    else:
        new = new.in_place_of(old)
    if proposal.client and new.category == INSTRUCTION:  # Only the user's own words make one.
        return replace(new, category="preference")
    return new
