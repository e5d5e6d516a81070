"""Putting proposals to the judge. Upkeep and the model's tools both come through here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepwell_agent.judge.claims import ENDED, Claim, Judge
from keepwell_agent.upkeep import material
from keepwell_memory import Fact, Message, Relation, UserMemory, WorkQueue
from keepwell_memory.recall import describe
from keepwell_memory.records import INSTRUCTION, Ending, Item, Proposal, is_the_models_own
from keepwell_memory.text import quote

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
    is_sure: bool
    """Their values show that it is `same`, or takes the place of `rival`. The judge isn't asked."""

    def questions(self) -> dict[str, Claim]:
        claim = self.claim
        asked = {"holds": claim}
        if self.rival and not (self.proposal.correction or claim.ends or self.is_sure):
            asked["replaces"] = replace(
                claim, replaces=describe.text(self.rival), details=_details(self.rival)
            )
        if self.same and not self.is_sure and self.same.text != claim.text:
            asked["restates"] = replace(claim, text=self.same.text, details="")
            # "No meat or fish" says "no meat", and more.
            asked["adds nothing"] = Claim(claim.text, self.same.text)
        return asked


def judge_all(proposals: Sequence[Proposal], user: UserMemory, judge: Judge) -> Judged:
    """With one call to the judge. A proposal may end or restate the fact of an earlier one."""
    proposals = sorted(proposals, key=lambda proposal: proposal.statement.time)
    cited = (id for p in proposals for id in (*p.statement.sources, *p.uses, p.ends, p.restates))
    stored = user.get(filter(None, cited))
    cases = list(_cases(proposals, stored, user))
    claims = list(dict.fromkeys(claim for case in cases for claim in case.questions().values()))
    verdicts = dict(zip(claims, judge(claims), strict=True)) if claims else {}
    judged = Judged([], Counter(), {id for p in proposals for id in p.uses if id in stored})
    final: dict[str, Fact | None] = {}  # What became of each new fact.
    for case in cases:
        questions = case.questions()
        agreed = {name for name, claim in questions.items() if verdicts[claim]}
        if "holds" not in agreed:
            judged.rejected[DISAGREED] += 1
        if case.same:
            is_same = agreed >= questions.keys() - {"replaces"}
            case.same = final.get(case.same.id, case.same) if is_same else None
        if case.rival:
            case.rival = final.get(case.rival.id, case.rival)
        accepted = list(_accepted(case, agreed))
        judged.accepted.extend(accepted)
        if isinstance(said := case.proposal.statement, Fact):
            final[said.id] = next(
                (p.statement for p in accepted if isinstance(p.statement, Fact)), None
            )
    judged.seen.update(user.get(it.id for case in cases for it in (case.rival, case.same) if it))
    return judged


def _cases(
    proposals: Sequence[Proposal], stored: Mapping[str, Item], user: UserMemory
) -> Iterator[_Case]:
    items, queue = dict(stored), user.work_queue()
    has_keys = any(getattr(proposal.statement, "key", None) for proposal in proposals)
    keyed = [fact for fact in user.facts() if fact.key] if has_keys else []
    for proposal in proposals:
        said = proposal.statement
        source = next((m for id in said.sources if isinstance(m := items.get(id), Message)), None)
        rival, same = items.get(proposal.ends or ""), items.get(proposal.restates or "")
        rival, twin = rival if isinstance(rival, Fact | Relation) else None, None
        is_sure = False
        if isinstance(said, Ending) and not rival:
            continue  # What it was to end is gone.
        if isinstance(said, Fact):
            twin = None if rival else queue.twin(said)
            if twin and said.value not in (None, twin.value):  # It adds the amount.
                said = replace(said, since=twin.confirmed, stated=(twin.confirmed,))
                proposal, rival, twin = (
                    replace(proposal, statement=said, correction=True),
                    twin,
                    None,
                )
            if said.key and source:  # It ends the last fact with that key, so that is judged too.
                rival = rival or next((f for f in keyed[::-1] if _share_a_key(f, said)), None)
                keyed.append(said)
            if rival and said.gist == rival.gist and not proposal.correction:
                rival = None
            if isinstance(rival, Fact) and said.value is not None and _share_a_key(rival, said):
                is_sure = True  # A field has one value.
                rival, twin = (None, rival) if rival.value == said.value else (rival, None)
            # Two facts may come of one sentence, but not two of the same amount.
            is_sure |= bool(twin and twin.amount is not None)
            items[said.id], same = said, twin or same
        known = (describe.text(items[id]) for id in proposal.uses if id in items)
        about = rival if isinstance(said, Ending) else said
        claim = Claim(
            _wording(said, rival), proposal.grounds, details=_details(about), known=tuple(known)
        )
        if source:
            claim = _with_its_message(claim, said.quotes.get(source.id, ""), source, queue)
        elif not proposal.client:
            claim = replace(claim, role="assistant")
        same = same if isinstance(same, Fact) and same.finding == (claim.role != "user") else None
        yield _Case(proposal, claim, rival, same, is_sure)


def _with_its_message(claim: Claim, words: str, source: Message, queue: WorkQueue) -> Claim:
    before = {m.role: m.text for m in queue.before(source, 2)} if source.role == "user" else {}
    return replace(
        claim,
        said=_around(words, source),
        role=source.role,
        on=source.at.date(),
        asked=before.get("assistant", "")[-AROUND:],
        earlier=before.get("user", "")[: AROUND // 2],
    )


def _details(item: Item | Ending | None) -> str:
    if not isinstance(item, Fact):
        return ""
    return ", ".join([f"in {quote(item.topic)}"] * item.has_named_topic + material.details(item))


def _share_a_key(old: Fact, new: Fact) -> bool:
    return (
        bool(new.key)
        and str(old.key).casefold() == str(new.key).casefold()
        and old.is_of(new.project)
    )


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
    speaker = f"{message.speaker}: " if message.speaker else ""
    return speaker + opening + text[start : at + len(words) + AROUND]


def _accepted(case: _Case, agreed: set[str]) -> Iterator[Proposal]:
    """An ending stands or falls by itself, whatever becomes of the fact that was to follow."""
    proposal, said, rival = case.proposal, case.proposal.statement, case.rival
    holds = "holds" in agreed
    # Only the user's words end what the user has said.
    may_end = rival and (case.claim.role == "user" or is_the_models_own(rival))
    ends = may_end and (
        "replaces" in agreed or (holds and (proposal.correction or case.claim.ends or case.is_sure))
    )
    if not isinstance(said, Fact):
        yield from [proposal] if ends or (holds and isinstance(said, Relation)) else []
        return
    is_new_version = holds and not case.same and (proposal.correction or _is_alike(said, rival))
    is_new_version &= isinstance(rival, Fact)
    if rival and ends and not is_new_version:
        ending = Ending(at=said.since, sources=said.sources, quotes=said.quotes)
        yield Proposal(statement=ending, ends=rival.id)
    if case.same:
        said = said.as_restatement(case.same)
    elif isinstance(rival, Fact) and ends and is_new_version:
        said = _in_place_of(rival, said, proposal)
    elif isinstance(rival, Fact) and not ends and _share_a_key(rival, said):
        said = replace(said, key=None)  # Both hold, so the key was wrong.
    if holds:
        yield replace(proposal, statement=said)


def _is_alike(new: Fact, old: Fact | Relation | None) -> bool:
    """An event may end a standing fact, or the other way round, but is no version of it."""
    pairs = ((new, old), (old, new)) if isinstance(old, Fact) else ()
    return not any(one.on and other.is_standing and not other.on for one, other in pairs)


def _in_place_of(old: Fact, new: Fact, proposal: Proposal) -> Fact:
    """What upkeep finds states its own metadata, which is its message's. A correction doesn't."""
    if proposal.correction:
        new = replace(new, metadata={**old.metadata, **new.metadata}, changeable=old.changeable)
    new = new.correcting(old) if proposal.correction else new.in_place_of(old)
    # Only the user's own words make an instruction.
    return (
        replace(new, category="preference")
        if proposal.client and new.category == INSTRUCTION
        else new
    )
