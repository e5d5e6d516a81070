"""Storing what a model has found in a batch of messages, once it is verified."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import cast

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Fact, Message, Relation
from keepwell_memory.text.statements import Gist, gist
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import relations, timelines
from keepwell_memory.writes.entities import Directory, editing


@dataclass
class Extracted:
    facts: list[Fact] = field(default_factory=list)
    """One that `revises` another takes its place, by when each was said."""
    edges: list[Relation] = field(default_factory=list)
    """One with an `until` says that its origins let go of the edge then."""
    types: dict[str, str] = field(default_factory=dict)


def save(
    store: UserStore, batch: Sequence[Message], seen: Collection[str], extracted: Extracted
) -> bool:
    """Stores what was extracted and marks the batch as read, together.

    Does neither if a message, or a fact that the model has `seen`, was forgotten meanwhile.
    """
    with editing(store, embed=extracted.facts) as (transaction, directory):
        present = transaction.get([*seen, *(message.id for message in batch)])
        if not (present.keys() >= set(seen) and all(present.get(m.id) == m for m in batch)):
            return False
        known = (
            {(f.finding, gist(f.text)): f for f in transaction.find(Fact) if not f.aside}
            if extracted.facts
            else {}
        )
        for fact in sorted(extracted.facts, key=lambda fact: fact.since):
            _add_fact(transaction, fact, known)
        for edge in sorted(extracted.edges, key=lambda edge: edge.since):
            if edge.until:
                _end_edge(transaction, directory, edge, edge.until)
            else:
                relations.add(transaction, directory, [edge])
        for name, type in extracted.types.items():
            if directory.get(name) and not directory.kind(directory.root(name)):
                directory.describe(name, type, {})
        transaction.schedule(dict.fromkeys(message.id for message in batch))
        return True


def _add_fact(
    transaction: UserTransaction, new: Fact, known: dict[tuple[bool, Gist], Fact]
) -> None:
    """Another wording of a fact adds a source to it, and its negation takes its place."""
    said = gist(new.text)
    if said.terms and (same := known.get((new.finding, said))) and same.id != new.revises:
        new = replace(new, text=same.text, key=same.key)
    [stored] = timelines.add(transaction, Fact, [replace(new, revises=None)])
    known[new.finding, said] = stored
    opposite = known.get((new.finding, said.opposite())) if said.terms else None
    rival = transaction.require(new.revises) if new.revises else opposite
    if not isinstance(rival, Fact) or rival.slot == stored.slot:
        return
    for old in (fact for fact in transaction.find(Fact, [rival.slot]) if fact.gist == rival.gist):
        if old.holds(new.since):
            timelines.end(transaction, old.id, new.since)
            transaction.put([replace(cast(Fact, transaction.require(stored.id)), revises=old.id)])
        elif old.since > new.since:
            timelines.end(transaction, stored.id, old.since)


def _end_edge(
    transaction: UserTransaction, directory: Directory, edge: Relation, at: datetime
) -> None:
    if (subject := directory.get(edge.subject)) and (object := directory.get(edge.object)):
        named = replace(edge, subject=subject.name, object=object.name)
        slots = {twin.slot for twin in (named, *directory.view.twins(named))}
        live = [old for old in transaction.find(Relation, slots) if old.holds(at)]
        transaction.put([relations.released(old, edge.origins, at) for old in live])
