"""Exact facts: stating one, and correcting it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import Fact, Message, new_id, project_of
from keepwell_memory.timelines import statements
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims


def remember(store: UserStore, fact: Fact, quote: str | None) -> Fact:
    with store.write(embed=[fact]) as transaction:
        return claims.add(transaction, Fact, [claims.with_quotes(transaction, fact, quote)])[0]


def revise(
    store: UserStore, id: str, text: str, sources: tuple[str, ...], quote: str | None
) -> Fact:
    now = store.now()
    with store.write(embed=[Fact(text=text, since=now)]) as transaction:
        old = transaction.require(id)
        if not isinstance(old, Fact):
            raise InvalidInputError(f"{id!r} is a {old.kind}; only facts can be revised.")
        # Checked under the lock, so that of two corrections at once only one stands.
        if not old.holds(at := max(store.now(), old.confirmed)):
            raise InvalidInputError(f"The fact {id!r} no longer holds, so it can't be revised.")
        if text == old.text and not sources:
            return old

        def corrected(said: Fact) -> Fact:
            new = replace(said, text=text, since=at, stated=(at,), on=None, expires=None)
            return replace(
                new, changeable=old.changeable, key=None, metadata={**new.metadata, **old.updates}
            ).in_place_of(old)

        # A correction with no source of its own still comes from the words that it corrects.
        said = [corrected(each) for each in statements(old) if not each.aside]
        if sources:
            cited = replace(said[-1], sources=sources, metadata=old.metadata)
            said = [claims.with_quotes(transaction, cited, quote)]
        new = replace(said[0], id=new_id(), statements=tuple(said))
        return claims.add(transaction, Fact, [new])[0]


def with_metadata(item: Message | Fact, more: Mapping[str, Any]) -> Any:
    """If a field of its project changes, so does its project."""

    def merged(each: Any) -> Any:
        metadata = validation.metadata({**each.metadata, **more})
        return replace(each, metadata=metadata, project=project_of(metadata, each.project))

    if isinstance(item, Message):
        return merged(item)
    return replace(
        item, statements=tuple(map(merged, statements(item))), updates={**item.updates, **more}
    )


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
