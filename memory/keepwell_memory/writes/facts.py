"""Exact facts: stating one, correcting it, and filing it under another topic."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    Ending,
    Fact,
    Message,
    Passage,
    new_id,
    project_of,
    topic_key,
    validation,
)
from keepwell_memory.records.screening import Admitted
from keepwell_memory.records.timelines import amended, statements
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, entries


def remember(store: UserStore, given: Fact, quote: str | None) -> Fact | None:
    """Stores an app's fact, unless the screen withholds it. The screen doesn't see its key."""
    screened = store.screen.record(replace(given, key=None))
    if screened is None:
        return None
    fact = replace(screened, key=given.key)
    # A model may have read the same entry out of that message already.
    [twin] = entries.twins(store, [fact], by_models=True)
    if twin:
        fact = fact.as_restatement(twin)
    with store.traced("create_memory"), store.write(Admitted((fact,))) as transaction:
        if transaction.used([fact.id]):
            return _stored_as(transaction, fact.id)
        fact = claims.with_quotes(transaction, fact, quote)
        return claims.add(transaction, Fact, [fact])[0]


def _stored_as(transaction: UserTransaction, id: str) -> Fact | None:
    stored = transaction.get([id]).get(id)
    if stored is not None and not isinstance(stored, Fact):
        raise InvalidInputError(f"The id {id!r} is that of a {stored.kind}.")
    return stored


def skip(transaction: UserTransaction, id: str, ending: Ending) -> None:
    """Leaves one day out of a fact that repeats."""
    fact = transaction.require(id)
    day = ending.only_on
    if not (isinstance(fact, Fact) and fact.rule and day):
        raise InvalidInputError("Only a fact that repeats has days to skip.")
    if day not in fact.skipped and not fact.days(day, day):
        raise InvalidInputError(f"{day} is none of that fact's days.")
    if fact.until and fact.until <= ending.at:  # An ending only reaches what holds.
        ending = replace(ending, at=fact.confirmed)
    claims.change(transaction, [claims.ended(transaction, fact, ending)])


def revise(
    store: UserStore, id: str, corrected: Fact, sources: tuple[str, ...], quote: str | None
) -> Fact:
    """Supersedes the fact `id` with a corrected one, and returns that."""
    admitted = store.screen.admit([corrected])
    if not admitted.records:
        raise InvalidInputError("This app doesn't store such a text, so the fact stays as it was.")
    [given] = admitted.records
    with store.traced("update_memory"), store.write(admitted) as transaction:
        old = transaction.require(id)
        if not isinstance(old, Fact):
            raise InvalidInputError(f"{id!r} is a {old.kind}; only facts can be revised.")
        at = max(store.now(), old.confirmed)
        # Checked under the lock, so that of two corrections at once only one stands.
        if not old.holds(max(at, old.since)):
            raise InvalidInputError(f"The fact {id!r} no longer holds, so it can't be revised.")
        if not sources and _changes_nothing(given, old):
            return old
        # A correction with no source of its own still comes from the words that it corrects.
        said = [_corrected(each, old, given, at) for each in statements(old) if not each.aside]
        if sources:
            cited = replace(said[-1], sources=sources, metadata=old.metadata)
            said = [claims.with_quotes(transaction, cited, quote)]
        new = replace(said[0], id=new_id(), statements=tuple(said))
        return claims.add(transaction, Fact, [new])[0]


def _changes_nothing(given: Fact, old: Fact) -> bool:
    fields = ("text", "value", "formula", "unit", "on", "deadline")
    is_refiled = given.has_named_topic and given.topic != old.topic
    return not is_refiled and all(getattr(given, f) in (None, getattr(old, f)) for f in fields)


def _corrected(statement: Fact, old: Fact, given: Fact, at: datetime) -> Fact:
    """One of an old fact's statements, made again with what is `given`."""
    new = replace(
        statement,
        text=given.text,
        value=given.value,
        formula=given.formula,
        unit=given.unit,
        on=given.on,
        deadline=given.deadline,
        topic=given.topic if given.has_named_topic else "",
        topic_from=given.topic_from,
        expires=None,
        key=None,
        since=at,
        stated=(at,),
        changeable=old.changeable,
        metadata={**statement.metadata, **old.updates},
    )
    return new.correcting(old)


def rename_topic(store: UserStore, old: str, new: str) -> None:
    """Gives a topic the app's own name for it, which may be that of another."""
    if store.screen.text(new) != new:
        raise InvalidInputError("This app doesn't store such a name.")
    with store.read() as transaction:
        found = store.fence.admitted(in_topics(transaction, old))
    if not found:
        raise NotFoundError(f"No topic is called {old!r}.")
    renamed = [replace(fact, topic=new, topic_from="app") for fact in found]
    with store.write(store.screen.admit(renamed)) as transaction:
        both = store.fence.admitted(in_topics(transaction, old, new))
        refile(transaction, both, topic=new, topic_from="app")


def refile(transaction: UserTransaction, facts: Sequence[Fact], **topic: Any) -> None:
    """Files the facts of some topics under one. That ends none of them.

    Where two topics have the same words, the fact that has ended stays one of its own.
    """
    topics_by_slot: dict[str, set[str]] = {}
    slots = {fact.id: replace(fact, **topic).slot for fact in facts}
    for fact in facts:
        topics_by_slot.setdefault(slots[fact.id], set()).add(topic_key(fact.topic))
    changed = []
    for fact in facts:
        meets_a_twin = len(topics_by_slot[slots[fact.id]]) > 1 and not fact.key
        if meets_a_twin and (fact.until or fact.expires):
            changed.append(amended(fact, **topic, kept_apart=fact.id))
        else:
            changed.append(amended(fact, **topic))
    claims.change(transaction, changed)


def in_topics(transaction: UserTransaction, *names: str) -> list[Fact]:
    """The facts of any time that are filed under these names."""
    keys = set(map(topic_key, names))
    return [fact for fact in transaction.find(Fact) if topic_key(fact.topic) in keys]


def update_metadata(
    transaction: UserTransaction, found: Iterable[Message | Passage | Fact], more: Mapping[str, Any]
) -> None:
    """Merges into items' metadata. If a field of one's project changes, so does its project."""

    def merged(record: Any) -> Any:
        metadata = validation.metadata({**record.metadata, **more})
        return replace(record, metadata=metadata, project=project_of(metadata, record.project))

    texts, facts = [], []
    for item in found:
        if isinstance(item, Fact):
            said = tuple(map(merged, statements(item)))
            facts.append(replace(item, statements=said, updates={**item.updates, **more}))
        else:
            texts.append(merged(item))
    transaction.put(texts)
    claims.change(transaction, facts)
