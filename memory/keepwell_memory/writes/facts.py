"""Exact facts: stating one, and correcting it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Fact, Message, new_id, project_of, topic_key
from keepwell_memory.timelines import amended, statements
from keepwell_memory.views import versions
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims


def remember(store: UserStore, given: Fact, quote: str | None) -> Fact | None:
    if not (fact := store.screen.item(given)):
        return None
    with store.traced("create_memory"), store.write(embed=[fact]) as transaction:
        return claims.add(transaction, Fact, [claims.with_quotes(transaction, fact, quote)])[0]


def revise(
    store: UserStore, id: str, text: str, sources: tuple[str, ...], quote: str | None, value: Any
) -> Fact:
    if not (allowed := store.screen.item(Fact(text=text, since=store.now(), value=value))):
        raise InvalidInputError("This app doesn't store such a text, so the fact stays as it was.")
    text, value = allowed.text, allowed.value
    with store.traced("update_memory"), store.write(embed=[allowed]) as transaction:
        old = transaction.require(id)
        if not isinstance(old, Fact):
            raise InvalidInputError(f"{id!r} is a {old.kind}; only facts can be revised.")
        # Checked under the lock, so that of two corrections at once only one stands.
        if not old.holds(at := max(store.now(), old.confirmed)):
            raise InvalidInputError(f"The fact {id!r} no longer holds, so it can't be revised.")
        if text == old.text and not sources and value in (None, old.value):
            return old

        def corrected(said: Fact) -> Fact:
            new = replace(said, text=text, since=at, stated=(at,), on=None, expires=None)
            new = replace(new, changeable=old.changeable, key=None, topic="")
            new = replace(new, value=value, unit=None)
            return replace(new, metadata={**new.metadata, **old.updates}).correcting(old)

        # A correction with no source of its own still comes from the words that it corrects.
        said = [corrected(each) for each in statements(old) if not each.aside]
        if sources:
            cited = replace(said[-1], sources=sources, metadata=old.metadata)
            said = [claims.with_quotes(transaction, cited, quote)]
        new = replace(said[0], id=new_id(), statements=tuple(said))
        return claims.add(transaction, Fact, [new])[0]


def rename_topic(store: UserStore, old: str, new: str) -> None:
    if not store.screen.passes(new):
        raise InvalidInputError("This app doesn't store such a name.")
    with store.read() as transaction:
        found = store.fence.admitted(in_topics(transaction, old))
    if not found:
        raise NotFoundError(f"No topic is called {old!r}.")
    with store.write([replace(f, topic=new, topic_from="app") for f in found]) as transaction:
        both = store.fence.admitted(in_topics(transaction, old, new))
        claims.change(transaction, (amended(f, topic=new, topic_from="app") for f in both))


def in_topics(transaction: UserTransaction, *names: str) -> list[Fact]:
    keys = set(map(topic_key, names))
    return [fact for fact in transaction.find(Fact) if topic_key(fact.topic) in keys]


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
        found = versions.histories(transaction.find(Fact))
    now, distinct = datetime.now(UTC), {id(each): each for each in found.values()}.values()
    return sorted(distinct, key=lambda each: (each[0].holds(now), each[0].since), reverse=True)
