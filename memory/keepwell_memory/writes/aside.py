"""Setting messages aside and bringing them back, with all that rests on them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Fact, Message, Relation, Title
from keepwell_memory.writes import timelines

C = TypeVar("C", Fact, Relation)


def switch(transaction: UserTransaction, messages: Sequence[Message]) -> None:
    """Stores messages whose `aside` has changed. Facts, edges and summaries follow them."""
    if not messages:
        return
    transaction.put(messages)
    switched = {message.id: message for message in messages}
    _follow(transaction, Fact, switched)
    _follow(transaction, Relation, switched)
    transaction.destroy(transaction.find(Title, {m.thread for m in messages if m.aside}))
    for summary in transaction.find(Message, [""]):
        if not switched.keys().isdisjoint(summary.sources):
            transaction.put([replace(summary, aside=any(_set_aside(transaction, summary.sources)))])


def _follow(transaction: UserTransaction, kind: type[C], switched: dict[str, Message]) -> None:
    ids = [json.dumps(id, ensure_ascii=False) for id in switched]
    citing = transaction.scan(kind, lambda body: len(ids) > 50 or any(id in body for id in ids))
    citing.sort(key=lambda claim: claim.since)
    for claim in citing:
        if ending := switched.get(claim.ended_by or ""):
            until = None if ending.aside else max(ending.at, claim.since)
            transaction.put([replace(claim, until=until)])
    resting = [c for c in citing if not (c.standalone or switched.keys().isdisjoint(c.sources))]
    unfounded = {claim.id for claim in resting if all(_set_aside(transaction, claim.sources))}
    for claim in reversed(resting):
        if claim.id in unfounded and not claim.aside:
            _withdraw(transaction, kind, cast(C, transaction.require(claim.id)))
    for claim in resting:
        if claim.id not in unfounded and claim.aside:
            _reinstate(transaction, kind, cast(C, transaction.require(claim.id)))


def _set_aside(transaction: UserTransaction, sources: Sequence[str]) -> list[bool]:
    found = transaction.get(sources)
    return [isinstance(source := found.get(id), Message) and source.aside for id in sources]


def _withdraw(transaction: UserTransaction, kind: type[C], claim: C) -> None:
    """What it had superseded holds again."""
    earlier: list[Fact | Relation] = [
        *transaction.find(kind, [claim.slot]),
        *_revised(transaction, claim),
    ]
    superseded = [old for old in earlier if old.until == claim.since and old.id != claim.id]
    transaction.put([replace(old, until=claim.until) for old in superseded])
    transaction.put([replace(claim, aside=True)])


def _reinstate(transaction: UserTransaction, kind: type[C], claim: C) -> None:
    """It takes its place on the timeline as that is now."""
    [stored] = timelines.add(transaction, kind, [replace(claim, aside=False, until=None)])
    if claim.until and stored.id == claim.id:
        timelines.end(transaction, claim.id, claim.until, claim.ended_by)
    for old in _revised(transaction, claim):
        if old.holds(claim.since) and old.id != stored.id:
            timelines.end(transaction, old.id, claim.since)


def _revised(transaction: UserTransaction, claim: Fact | Relation) -> list[Fact]:
    found = transaction.get([claim.revises]) if isinstance(claim, Fact) and claim.revises else {}
    return [fact for fact in found.values() if isinstance(fact, Fact)]
