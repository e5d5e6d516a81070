"""Storing what a model has found in some messages, once a judge has agreed with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, cast

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import MODEL, Fact, Message, Proposal, Relation, Title
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import relations, timelines
from keepwell_memory.writes.entities import Directory, editing


class Ending(NamedTuple):
    id: str
    """Of the fact or relation that no longer holds."""
    at: datetime
    source: str | None


@dataclass
class Extracted:
    facts: list[Fact] = field(default_factory=list)
    """One that `revises` another takes its place, by when each was said."""
    edges: list[Relation] = field(default_factory=list)
    """One with an `until` says that its origins let go of the edge then."""
    endings: list[Ending] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    """By the name of an entity."""
    titles: dict[str, str] = field(default_factory=dict)
    """By thread."""
    waiting: list[Proposal] = field(default_factory=list)
    """What couldn't be judged yet."""
    judged: list[Proposal] = field(default_factory=list)
    """What had waited, and now has been."""


def save(
    store: UserStore, batch: Sequence[Message], seen: Collection[str], extracted: Extracted
) -> list[Fact | Relation] | None:
    with editing(store, embed=extracted.facts) as (transaction, directory):
        if not _is_unchanged(transaction, batch, seen, extracted):
            return None
        saved: list[Fact | Relation] = []
        for fact in sorted(extracted.facts, key=lambda fact: fact.since):
            saved.append(_add_fact(transaction, fact))
        for edge in sorted(extracted.edges, key=lambda edge: edge.since):
            if edge.until:
                _end_edge(transaction, directory, edge, edge.until)
            else:
                saved += relations.add(transaction, directory, [edge])
        for id, at, source in extracted.endings:
            since = cast(Fact | Relation, transaction.require(id)).since
            relations.end(transaction, directory, id, max(at, since), source)
        for name, type in extracted.types.items():
            if directory.get(name) and not directory.kind(directory.root(name)):
                directory.describe(name, type, {})
        untitled = extracted.titles.keys() - {
            t.thread for t in transaction.find(Title, extracted.titles)
        }
        transaction.put([Title(thread=name, text=extracted.titles[name]) for name in untitled])
        transaction.put(extracted.waiting)
        transaction.destroy(extracted.judged)
        transaction.schedule(dict.fromkeys(message.id for message in batch))
        return saved


def _is_unchanged(
    transaction: UserTransaction, batch: Sequence[Message], seen: Collection[str], new: Extracted
) -> bool:
    """Nothing may be forgotten, cut or set aside while a model reads it, and then come back."""
    claims: list[Fact | Relation] = [*new.facts, *new.edges]
    quotes = [pair for claim in claims for pair in claim.quotes.items()]
    quotes += [(id, proposal.quote) for proposal in new.waiting for id in proposal.sources]
    needed = {*seen, *(proposal.id for proposal in new.judged), *dict(quotes)}
    present = transaction.get([*needed, *(message.id for message in batch)])
    if not (present.keys() >= needed and all(present.get(m.id) == m for m in batch)):
        return False
    sources = ((cast(Message, present[id]), quote) for id, quote in quotes)
    return all(quote in source.text and not source.aside for source, quote in sources)


def _add_fact(transaction: UserTransaction, new: Fact) -> Fact:
    [stored] = timelines.add(transaction, Fact, [replace(new, revises=None)])
    rival = transaction.get([new.revises]).get(new.revises) if new.revises else None
    if not isinstance(rival, Fact) or rival.slot == stored.slot:
        return stored
    for old in (fact for fact in transaction.find(Fact, [rival.slot]) if fact.gist == rival.gist):
        if old.holds(new.since):
            timelines.end(transaction, old.id, new.since)
            transaction.put([replace(cast(Fact, transaction.require(stored.id)), revises=old.id)])
        elif old.since > new.since and not old.aside:  # It was read first, and said later.
            timelines.end(transaction, stored.id, old.since)
            transaction.put([replace(old, revises=old.revises or stored.id)])
    return stored


def _end_edge(
    transaction: UserTransaction, directory: Directory, denial: Relation, at: datetime
) -> None:
    """A manifest goes on holding an edge, whatever anyone says."""
    denial = replace(denial, ended_by=denial.sources[0] if denial.sources else None)
    live = []
    if (subject := directory.get(denial.subject)) and (object := directory.get(denial.object)):
        named = replace(denial, subject=subject.name, object=object.name)
        slots = {twin.slot for twin in (named, *directory.view.twins(named))}
        live = [old for old in transaction.find(Relation, slots) if old.holds(at)]
    for old in live:
        if old.origins.keys() <= denial.origins.keys():
            timelines.end(transaction, old.id, at, denial.ended_by)
        else:
            transaction.put([relations.released(old, denial.origins, at)])
    if not live:
        # An edge that ends as it begins. An earlier message, read later, moves its start back.
        origins = {MODEL: denial.origins[MODEL]}
        transaction.put([directory.link(replace(denial, origins=origins))])
