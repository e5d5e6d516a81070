"""Adding and retiring edges, under whichever spellings their entities have."""

from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import datetime

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Relation
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import timelines
from keepwell_memory.writes.entities import Directory, editing


def relate(store: UserStore, relation: Relation, quote: str | None) -> Relation:
    with editing(store) as (transaction, directory):
        return add(transaction, directory, [timelines.with_quotes(transaction, relation, quote)])[0]


def add(
    transaction: UserTransaction, directory: Directory, relations: Sequence[Relation]
) -> list[Relation]:
    """Returns, for each, the edge that now stands for it, as it shows."""
    linked = [_as_known(directory, directory.link(relation)) for relation in relations]
    if any(map(_has_a_wildcard, linked)):
        # A store of format 1 has an edge to `parcels.>` in the slot of one to `parcels`.
        wild = list(filter(_has_a_wildcard, directory.view.stored.values()))
        filed = {edge.id for edge in transaction.find(Relation, (edge.slot for edge in wild))}
        transaction.put([edge for edge in wild if edge.id not in filed])
    return [shown(directory, edge) for edge in timelines.add(transaction, Relation, linked)]


def retract(store: UserStore, id: str, at: datetime | None, by: str | None) -> None:
    with editing(store) as (transaction, directory):
        end(transaction, directory, id, at or store.now(), by)


def end(
    transaction: UserTransaction, directory: Directory, id: str, at: datetime, by: str | None
) -> None:
    """Ends a fact, or an edge and the same edge under another spelling."""
    timelines.end(transaction, id, at, by)
    if relation := directory.view.stored.get(id):
        for twin in directory.view.twins(relation):
            if twin.holds(at) and relation.holds(at):
                timelines.end(transaction, twin.id, at, by)


def released(edge: Relation, origins: Container[str], at: datetime) -> Relation:
    """Without these origins. If no other holds it, it ends."""
    left = {origin: sure for origin, sure in edge.origins.items() if origin not in origins}
    return replace(edge, origins=left) if left else replace(edge, until=at)


def shown(directory: Directory, relation: Relation) -> Relation:
    subject, object = directory.root(relation.subject), directory.root(relation.object)
    return replace(relation, subject=subject.name, object=object.name)


def _as_known(directory: Directory, new: Relation) -> Relation:
    """If the edge is live under other spellings, then under those, so that it isn't added again."""
    live = [twin for twin in directory.view.twins(shown(directory, new)) if twin.holds(new.since)]
    if not live or any(twin.slot == new.slot for twin in live):
        return new
    return replace(new, subject=live[0].subject, object=live[0].object)


def _has_a_wildcard(edge: Relation) -> bool:
    return not set("*>#+").isdisjoint(edge.slot)
