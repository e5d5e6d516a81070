"""Putting proposals to the judge. Upkeep and the model's tools both come through here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepwell_agent.judge.claims import ENDED, Claim, Judge
from keepwell_memory import Fact, Message, Relation, UserMemory
from keepwell_memory.recall import describe
from keepwell_memory.records import INSTRUCTION, Ending, Proposal, is_the_models_own
from keepwell_memory.text import is_changeable

AROUND = 600
"""How many characters the judge sees on each side of a quote."""
DISAGREED = "the judge disagreed"


class Judged(NamedTuple):
    accepted: list[Proposal]
    rejected: Counter[str]
    seen: set[str]
    """The ids of the stored facts and edges that the verdicts rest on."""


@dataclass
class _Case:
    """A proposal, what it refers to, and the questions that it raises."""

    proposal: Proposal
    claim: Claim
    rival: Fact | Relation | None
    same: Fact | None

    def questions(self) -> dict[str, Claim]:
        asked = {"holds": self.claim}
        if self.rival and not self.proposal.correction:
            asked["replaces"] = replace(self.claim, replaces=describe.text(self.rival))
        if self.same:
            asked["restates"] = replace(self.claim, text=self.same.text)
        return asked


def judge_all(proposals: Sequence[Proposal], user: UserMemory, judge: Judge) -> Judged:
    """With one call to the judge."""
    cases = list(_cases(sorted(proposals, key=lambda proposal: proposal.statement.time), user))
    claims = list(dict.fromkeys(claim for case in cases for claim in case.questions().values()))
    verdicts = dict(zip(claims, judge(claims), strict=True)) if claims else {}
    judged = Judged([], Counter(), set())
    for case in cases:
        agreed = {name for name, claim in case.questions().items() if verdicts[claim]}
        if "holds" in agreed:
            judged.accepted.extend(_accepted(case, agreed))
        else:
            judged.rejected[DISAGREED] += 1
    judged.seen.update(user.get(it.id for case in cases for it in (case.rival, case.same) if it))
    return judged


def _cases(proposals: Sequence[Proposal], user: UserMemory) -> Iterator[_Case]:
    cited = (id for p in proposals for id in (*p.statement.sources, p.ends, p.restates) if id)
    items, queue = user.get(cited), user.work_queue()
    has_keys = any(getattr(proposal.statement, "key", None) for proposal in proposals)
    keyed = [fact for fact in user.facts() if fact.key] if has_keys else []
    for proposal in proposals:
        said = proposal.statement
        source = next((m for id in said.sources if isinstance(m := items.get(id), Message)), None)
        rival, same = items.get(proposal.ends or ""), items.get(proposal.restates or "")
        rival = rival if isinstance(rival, Fact | Relation) else None
        if isinstance(said, Ending) and not rival:
            continue  # What it was to end is gone.
        if isinstance(said, Fact):
            same = same or (None if rival or said.on else queue.twin(said))
            if said.key and source:  # It ends the last fact with that key, so that is judged too.
                rival = rival or next((f for f in keyed[::-1] if _share_a_key(f, said)), None)
                keyed.append(said)
            if rival and said.gist == rival.gist and not proposal.correction:
                rival = None
        claim = Claim(_wording(said, rival), proposal.grounds)
        if source:
            asked = queue.question_before(source)[-300:] if source.role == "user" else ""
            claim = Claim(
                claim.text, _around(said.quotes.get(source.id, ""), source), asked, source.role
            )
        elif not proposal.client:
            claim = replace(claim, role="assistant")
        same = same if isinstance(same, Fact) and same.finding == (claim.role != "user") else None
        yield _Case(proposal, claim, rival, same)


def _share_a_key(old: Fact, new: Fact) -> bool:
    return str(old.key).casefold() == str(new.key).casefold() and old.is_of(new.project)


def _wording(said: Fact | Relation | Ending, rival: Fact | Relation | None) -> str:
    match said:
        case Fact():
            return said.text
        case Relation():
            return ENDED * bool(said.endings) + f"{said.subject} {said.relation} {said.object}"
    return ENDED + (describe.text(rival) if rival else "")


def _around(words: str, message: Message) -> str:
    """With the start of the message, which may say that all the rest is pasted or made up."""
    text, at = message.text, max(0, message.text.find(words))
    opening = f"{text[:AROUND]} … " if at > 2 * AROUND else ""
    start = at - AROUND if opening else 0
    speaker = f"{message.name}: " if message.name and message.role == "user" else ""
    return speaker + opening + text[start : at + len(words) + AROUND]


def _accepted(case: _Case, agreed: set[str]) -> Iterator[Proposal]:
    proposal, said, rival = case.proposal, case.proposal.statement, case.rival
    # Only the user's words end what the user has said.
    may_end = rival and (case.claim.role == "user" or is_the_models_own(rival))
    ends = may_end and (proposal.correction or "replaces" in agreed)
    if not isinstance(said, Fact):
        yield from [proposal] if ends or isinstance(said, Relation) else []
        return
    if isinstance(rival, Relation) and ends:
        ending = Ending(at=said.since, sources=said.sources, quotes=said.quotes)
        yield Proposal(statement=ending, ends=rival.id)
    if (same := case.same) and "restates" in agreed:
        said = replace(said, text=same.text, key=same.key, on=same.on, yearly=same.yearly)
    elif isinstance(rival, Fact) and ends:
        said = _in_place_of(rival, said, proposal)
    elif isinstance(rival, Fact) and _share_a_key(rival, said):
        said = replace(said, key=None)  # Both hold, so the key was wrong.
    is_lasting = said.finding or said.on or said.category == INSTRUCTION
    changeable = not is_lasting and is_changeable(said.text, said.key, said.category)
    yield replace(proposal, statement=replace(said, changeable=changeable))


def _in_place_of(old: Fact, new: Fact, proposal: Proposal) -> Fact:
    """What upkeep finds states its own metadata, which is its message's. A correction doesn't."""
    if proposal.correction:
        new = replace(new, metadata={**old.metadata, **new.metadata})
    new = new.in_place_of(old)
    # Only the user's own words make an instruction.
    return (
        replace(new, category="preference")
        if proposal.client and new.category == INSTRUCTION
        else new
    )
