"""Putting proposals to the judge, and making facts and edges of those that it agrees with.

Upkeep and the model's tools both come through here.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepwell_agent.judge.claims import ENDED, Claim, Judge
from keepwell_memory import Ending, Extracted, Fact, Message, Relation, UserMemory, validation
from keepwell_memory.recall import describe
from keepwell_memory.records import INSTRUCTION, MODEL, STATED, Proposal, is_the_models_own
from keepwell_memory.text import is_changeable

CONFIDENCE = 0.6
"""Of an edge that a model has read from a text."""
AROUND = 600
"""How many characters the judge sees on each side of a quote."""
DISAGREED = "the judge disagreed"


class Judged(NamedTuple):
    extracted: Extracted
    rejected: Counter[str]
    seen: set[str]
    """The ids of the stored facts and edges that the verdicts rest on."""


@dataclass
class _Case:
    """A proposal, what it refers to, and the questions that it raises."""

    proposal: Proposal
    source: Message | None
    claim: Claim
    rival: Fact | Relation | None = None
    same: Fact | None = None

    def questions(self) -> dict[str, Claim]:
        asked = {"holds": self.claim}
        if self.rival and self.proposal.text and not self.proposal.ended:
            asked["replaces"] = replace(self.claim, replaces=describe.text(self.rival))
        if self.same:
            asked["restates"] = replace(self.claim, text=self.same.text)
        return asked


def judge_all(proposals: Sequence[Proposal], user: UserMemory, judge: Judge) -> Judged:
    """With one call to the judge."""
    cases = _cases(sorted(proposals, key=lambda proposal: proposal.at), user)
    claims = list(dict.fromkeys(claim for case in cases for claim in case.questions().values()))
    verdicts = dict(zip(claims, judge(claims), strict=True)) if claims else {}
    judged = Judged(Extracted(), Counter(), set())
    for case in cases:
        agreed = {name for name, claim in case.questions().items() if verdicts[claim]}
        if "holds" in agreed:
            _accept(case, agreed, judged.extracted)
        else:
            judged.rejected[DISAGREED] += 1
    judged.seen.update(user.get(it.id for case in cases for it in (case.rival, case.same) if it))
    return judged


def _cases(proposals: Sequence[Proposal], user: UserMemory) -> list[_Case]:
    cited = (id for p in proposals for id in (*p.sources, p.replaces, p.restates) if id)
    items, queue = user.get(cited), user.work_queue()
    has_keys = any(proposal.details.get("key") for proposal in proposals)
    by_key = {f.key.casefold(): f for f in user.facts() if f.key} if has_keys else {}
    cases = []
    for proposal in proposals:
        source = next(
            (m for id in proposal.sources if isinstance(m := items.get(id), Message)), None
        )
        rival, same = items.get(proposal.replaces or ""), items.get(proposal.restates or "")
        if proposal.text and not (same or rival or proposal.details.get("on")):
            same = queue.twin(proposal)
        rival = rival if isinstance(rival, Fact | Relation) else None
        if proposal.text and (key := proposal.details.get("key")) and source:
            # A key ends the last fact that had it, so that too is put to the judge.
            rival = rival or by_key.get(key.casefold())
            by_key[key.casefold()] = _fact(proposal)
        if rival and proposal.text and _fact(proposal).gist == rival.gist:
            rival = None
        if not (proposal.text or proposal.edge or rival):
            continue  # What it was to end is gone.
        speaks_for = "user" if proposal.details.get("source") else "assistant"  # A client does.
        claim = Claim(_wording(proposal, rival), proposal.quote, role=speaks_for)
        if source:
            inherited = {"metadata": source.metadata, "source": source.source}
            proposal = replace(proposal, details={**proposal.details, **inherited})
            asked = queue.question_before(source)[-300:] if source.role == "user" else ""
            claim = Claim(claim.text, _around(proposal.quote, source), asked, source.role)
        same = same if isinstance(same, Fact) and same.finding == (claim.role != "user") else None
        cases.append(_Case(proposal, source, claim, rival, same))
    return cases


def _wording(proposal: Proposal, rival: Fact | Relation | None) -> str:
    if proposal.text:
        return proposal.text
    stated = " ".join(proposal.edge) if proposal.edge or not rival else describe.text(rival)
    return ENDED + stated if proposal.ended else stated


def _around(words: str, message: Message) -> str:
    """With the start of the message, which may say that all the rest is pasted or made up."""
    text, at = message.text, max(0, message.text.find(words))
    opening = f"{text[:AROUND]} … " if at > 2 * AROUND else ""
    start = at - AROUND if opening else 0
    speaker = f"{message.name}: " if message.name and message.role == "user" else ""
    return speaker + opening + text[start : at + len(words) + AROUND]


def _accept(case: _Case, agreed: set[str], into: Extracted) -> None:
    proposal, rival = case.proposal, case.rival
    if proposal.edge:
        into.edges.append(_edge(proposal, case.claim.role))
        into.types |= proposal.details.get("types", {})
        return
    fact = _fact(proposal) if proposal.text else None
    replaced = proposal.ended or "replaces" in agreed
    # Only the user's words end what the user has said.
    may_end = case.claim.role == "user" or (rival and is_the_models_own(rival))
    if rival and may_end and (not fact or (replaced and isinstance(rival, Relation))):
        into.endings.append(Ending(rival.id, proposal.at, next(iter(proposal.sources), None)))
    if not fact:
        return
    if case.same and "restates" in agreed:
        same = case.same
        fact = replace(fact, text=same.text, key=same.key, on=same.on, yearly=same.yearly)
    elif isinstance(rival, Fact) and replaced and may_end:
        fact = _in_place_of(rival, fact)
    elif isinstance(rival, Fact) and rival.slot == fact.slot:
        fact = replace(fact, key=None)  # Both hold, so the key was wrong.
    into.facts.append(fact)


def _in_place_of(old: Fact, new: Fact) -> Fact:
    """A changed instruction or dose is as standing as the one that it corrects."""
    if new.category is None:
        new = replace(new, category=old.category, importance=old.importance, tags=old.tags)
    new = replace(new, metadata={**old.metadata, **new.metadata})
    if new.source and new.category == INSTRUCTION:
        new = replace(new, category="preference")
    return replace(new, revises=old.id, key=new.key or old.key)


def _fact(proposal: Proposal) -> Fact:
    details = dict(proposal.details)
    on, through = (validation.optional_day(details.pop(name, None)) for name in ("on", "through"))
    expires = validation.optional_time(details.pop("expires", None), proposal.at.tzinfo)
    fact = Fact(
        text=proposal.text,
        since=proposal.at,
        stated=(proposal.at,),
        sources=proposal.sources,
        quotes=dict.fromkeys(proposal.sources, proposal.quote),
        on=on,
        through=through,
        expires=expires,
        **details,
    )
    is_lasting = fact.finding or on or fact.category == INSTRUCTION
    return replace(
        fact, changeable=not is_lasting and is_changeable(fact.text, fact.key, fact.category)
    )


def _edge(proposal: Proposal, role: str) -> Relation:
    subject, relation, object = proposal.edge
    origins = {MODEL: CONFIDENCE}
    if proposal.details.get("stated"):
        origins = {proposal.details.get("source") or STATED: 1.0}
    elif proposal.ended and role == "user":
        origins[STATED] = 1.0
    return Relation(
        subject=subject,
        relation=relation,
        object=object,
        since=proposal.at,
        until=proposal.at if proposal.ended else None,
        stated=(proposal.at,),
        sources=proposal.sources,
        quotes=dict.fromkeys(proposal.sources, proposal.quote) if proposal.quote else {},
        origins=origins,
    )
