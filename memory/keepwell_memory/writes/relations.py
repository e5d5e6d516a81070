"""Adding and retiring edges, under whichever spellings their entities have."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Ending, Relation
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims
from keepwell_memory.writes.entities import Directory, editing


def relate(store: UserStore, relation: Relation, quote: str | None) -> Relation | None:
    """Stores an app's edge, unless the screen withholds it."""
    admitted = store.screen.admit([relation])
    if not admitted.records:
        return None
    with store.traced("create_memory"), editing(store, admitted) as (transaction, directory):
        edge = claims.with_quotes(transaction, admitted.records[0], quote)
        return add(transaction, directory, [edge])[0]


def add(
    transaction: UserTransaction, directory: Directory, relations: Sequence[Relation]
) -> list[Relation]:
    """Stores edges. Returns, for each, the edge that now stands for it, as it shows."""
    stored, new = {}, []
    for edge in map(directory.link, relations):
        twins = directory.view.twins(shown(directory, edge))
        live = [twin for twin in twins if twin.holds(edge.since)]
        live.sort(key=lambda twin: twin.slot != edge.slot)
        if live:  # If it is live under other spellings, it is stated under those.
            edge = replace(edge, subject=live[0].subject, object=live[0].object)
        if live and _adds_nothing(edge, live[0]):
            stored[edge.id] = live[0]
        else:
            new.append(edge)
    stored |= zip((edge.id for edge in new), claims.add(transaction, Relation, new), strict=True)
    return [shown(directory, stored[edge.id]) for edge in relations]


def deny(transaction: UserTransaction, directory: Directory, denials: Sequence[Relation]) -> None:
    """Ends edges, each given with its ending. A manifest holds its own whatever anyone says."""
    for denial in map(directory.link, denials):
        slots = {twin.slot for twin in (denial, *directory.view.twins(denial))}
        live = [edge for edge in transaction.find(Relation, slots) if edge.holds(denial.since)]
        claims.change(transaction, [claims.ended(transaction, e, denial.endings[0]) for e in live])
        if not live:  # It ends as it begins. An earlier message, read later, moves its start back.
            claims.add(transaction, Relation, [denial])


def retract(store: UserStore, id: str, at: datetime | None, by: str | None) -> None:
    with store.traced("update_memory"), editing(store) as (transaction, directory):
        claim = claims.require(transaction, id)
        began = min((claim.since, *claim.stated))  # A change that is announced can be called off.
        if at and at < began:
            raise InvalidInputError(f"It can't end before it began, on {began.isoformat()}.")
        ending = Ending(at=at or max(store.now(), began), sources=(by,) if by else ())
        end(transaction, directory, id, ending)


def end(transaction: UserTransaction, directory: Directory, id: str, ending: Ending) -> None:
    """Ends a fact, or an edge and the same edge under another spelling."""
    claim = claims.require(transaction, id)
    if claim.until is None or ending.at < claim.until:
        twins = directory.view.twins(claim) if isinstance(claim, Relation) else []
        others = transaction.get(t.id for t in twins if t.id != id and t.holds(ending.at))
        same: list[Any] = [claim, *others.values()]
        claims.change(transaction, [claims.ended(transaction, each, ending) for each in same])


def shown(directory: Directory, relation: Relation) -> Relation:
    """An edge between the names that its ends show under."""
    subject = directory.root(relation.subject)
    object = directory.root(relation.object)
    return replace(relation, subject=subject.name, object=object.name)


def _adds_nothing(new: Relation, live: Relation) -> bool:
    """Adding a live edge again is no new statement of it, unless a message or a file is."""
    is_held = all(sure <= live.origins.get(who, -1) for who, sure in new.origins.items())
    if new.sources:
        return is_held and not new.stated and {*new.sources} <= {*live.sources}
    return is_held and not new.endings and (live.standalone or not live.sources)
