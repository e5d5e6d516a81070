"""Setting messages aside and bringing them back, with all that rests on them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from keepwell_memory.ledger.transaction import Account
from keepwell_memory.records import Fact, Message, Relation
from keepwell_memory.writes import timelines

C = TypeVar("C", Fact, Relation)


def switch(account: Account, messages: Sequence[Message]) -> None:
    """Stores messages whose `aside` has changed. Facts, edges and summaries follow them."""
    if not messages:
        return
    account.put(messages)
    switched = {message.id: message for message in messages}
    _follow(account, Fact, switched)
    _follow(account, Relation, switched)
    for summary in account.find(Message, [""]):
        if not switched.keys().isdisjoint(summary.sources):
            account.put([replace(summary, aside=any(_set_aside(account, summary.sources)))])


def _follow(account: Account, kind: type[C], switched: dict[str, Message]) -> None:
    ids = [json.dumps(id, ensure_ascii=False) for id in switched]
    citing = account.scan(kind, lambda body: len(ids) > 50 or any(id in body for id in ids))
    citing.sort(key=lambda claim: claim.since)
    for claim in citing:
        if ending := switched.get(claim.ended_by or ""):
            until = None if ending.aside else max(ending.at, claim.since)
            account.put([replace(claim, until=until)])
    resting = [c for c in citing if not (c.standalone or switched.keys().isdisjoint(c.sources))]
    unfounded = {claim.id for claim in resting if all(_set_aside(account, claim.sources))}
    for claim in reversed(resting):
        if claim.id in unfounded and not claim.aside:
            _withdraw(account, kind, cast(C, account.require(claim.id)))
    for claim in resting:
        if claim.id not in unfounded and claim.aside:
            _reinstate(account, kind, cast(C, account.require(claim.id)))


def _set_aside(account: Account, sources: Sequence[str]) -> list[bool]:
    found = account.get(sources)
    return [isinstance(source := found.get(id), Message) and source.aside for id in sources]


def _withdraw(account: Account, kind: type[C], claim: C) -> None:
    """What it had superseded holds again."""
    earlier: list[Fact | Relation] = [*account.find(kind, [claim.slot]), *_revised(account, claim)]
    superseded = [old for old in earlier if old.until == claim.since and old.id != claim.id]
    account.put([replace(old, until=claim.until) for old in superseded])
    account.put([replace(claim, aside=True)])


def _reinstate(account: Account, kind: type[C], claim: C) -> None:
    """It takes its place on the timeline as that is now."""
    [stored] = timelines.add(account, kind, [replace(claim, aside=False, until=None)])
    if claim.until and stored.id == claim.id:
        timelines.end(account, claim.id, claim.until, claim.ended_by)
    for old in _revised(account, claim):
        if old.holds(claim.since) and old.id != stored.id:
            timelines.end(account, old.id, claim.since)


def _revised(account: Account, claim: Fact | Relation) -> list[Fact]:
    found = account.get([claim.revises]) if isinstance(claim, Fact) and claim.revises else {}
    return [fact for fact in found.values() if isinstance(fact, Fact)]
