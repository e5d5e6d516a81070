"""Exact facts: stating one, and correcting it."""

from dataclasses import replace
from datetime import UTC, datetime

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import Fact, new_id
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import timelines


def remember(store: UserStore, fact: Fact, quote: str | None) -> Fact:
    with store.write(embed=[fact]) as transaction:
        quoted = timelines.with_quotes(transaction, fact, quote)
        return timelines.add(transaction, Fact, [quoted])[0]


def revise(
    store: UserStore, id: str, text: str, sources: tuple[str, ...], quote: str | None
) -> Fact:
    with store.read() as transaction:
        old = transaction.require(id)
    if not isinstance(old, Fact):
        raise InvalidInputError(f"{id!r} is a {old.kind}; only facts can be revised.")
    if text == old.text and not sources and old.holds(store.now()):
        return old
    new = replace(old, id=new_id(), text=text, sources=sources, until=None, revises=id)
    with store.write(embed=[new]) as transaction:
        # Checked under the lock, so that of two corrections at once only one stands.
        at = max(store.now(), old.since)
        current = transaction.require(id)
        if not (isinstance(current, Fact) and current.holds(at)):
            raise InvalidInputError(f"The fact {id!r} no longer holds, so it can't be revised.")
        if sources:
            new = timelines.with_quotes(
                transaction, replace(new, quotes={}, standalone=False), quote
            )
        else:  # A correction with no source of its own still comes from the words that it corrects.
            new = replace(new, sources=current.sources, quotes=current.quotes)
        timelines.end(transaction, id, at)
        return timelines.add(transaction, Fact, [replace(new, since=at, stated=(at,))])[0]


def histories(store: UserStore) -> list[list[Fact]]:
    """Each fact followed by its earlier versions. Those that hold come first, newest first."""
    with store.read() as transaction:
        stored = sorted((f for f in transaction.find(Fact) if not f.aside), key=lambda f: f.since)
    by_slot: dict[str, list[Fact]] = {}
    by_id: dict[str | None, list[Fact]] = {}
    for fact in stored:
        history = by_slot[fact.slot] = by_slot.get(fact.slot) or by_id.get(fact.revises) or []
        history.insert(0, fact)
        by_id[fact.id] = history
    now, distinct = datetime.now(UTC), {id(each): each for each in by_slot.values()}.values()
    return sorted(distinct, key=lambda each: (each[0].holds(now), each[0].since), reverse=True)
