"""Records of formats 1 and 2, from a store or an export, as format 3 has them.

Those formats kept a claim's sources and times, and not which statement had which.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, func, select

from keepwell_memory.ledger import checkpointed, codec, namespaces
from keepwell_memory.ledger.schema import items
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    Ending,
    Fact,
    Forgotten,
    Item,
    KeyedValue,
    Message,
    Relation,
    Text,
    Title,
    last_said,
)
from keepwell_memory.records.timelines import C, statements


def upgrade_user(transaction: UserTransaction) -> None:
    """Rewrites a stored user's claims and titles, and fills in what format 3 notes beside them."""
    db = transaction.db
    mine = transaction.owns(items) & ~items.c.forgotten
    for page in transaction.changes([Message, Fact, Relation], 0):
        stored = (item for item, *_ in page if not isinstance(item, Forgotten))
        if times := [{"item": item.id, "said": last_said(item)} for item in stored]:
            db.execute(items.update().where(mine, items.c.id == bindparam("item")), times)

    claims: list[Fact | Relation] = [*transaction.find(Fact), *transaction.find(Relation)]
    cited = transaction.get(id for claim in claims for id in (*claim.sources, claim.ended_by or ""))
    versions = select(func.max(items.c.version)).where(mine, items.c.kind == Message.kind)
    query = transaction.items().where(items.c.version.in_(versions.group_by(items.c.slot)))
    last_of_each_slot = list(map(transaction.decode, db.execute(query)))
    old: list[Item] = [*claims, *transaction.find(Title)]
    new = upgraded(old, [*cited.values(), *last_of_each_slot])

    rows = {row.id: row for row in db.execute(select(items).where(mine, items.c.kind != "message"))}
    changed = []
    for item, was in zip(new, old, strict=True):
        # Format 1 has an edge to `parcels.>` in the slot of one to `parcels`.
        is_misfiled = rows[was.id].slot != transaction.digest(was.slot)
        if is_misfiled or codec.encode(item) != codec.encode(was):
            changed.append(item)
    transaction.put(changed, embed=False)
    transaction.schedule({item.id: rows[item.id].due for item in changed})
    for text in last_of_each_slot:
        if isinstance(text, Message):
            checkpointed.note(transaction, [text.thread])
        elif isinstance(text, KeyedValue):
            namespaces.note(transaction, [text.namespace])


def upgraded(old: Sequence[Item], more: Sequence[Item] = ()) -> list[Item]:
    """Items as format 3 has them. `more` has the messages that they cite, if `old` doesn't."""
    said = {item.id: item for item in (*more, *old) if isinstance(item, Text)}
    followed = {m.thread for m in said.values() if isinstance(m, Message) and m.parent}
    facts = [item for item in old if isinstance(item, Fact) and not item.aside]
    takeovers = {
        (place, fact.since, fact.id) for fact in facts for place in (fact.slot, fact.revises)
    }
    successors: dict[object, str] = {
        (place, at): id for place, at, id in sorted(takeovers, key=str)
    }

    def upgrade(item: Any) -> Any:
        if isinstance(item, Title):  # Only an import gave titles, and no agent ran its threads.
            return replace(item, derived=item.thread in followed)
        if not isinstance(item, Fact | Relation):
            return item
        taken_over = (successors.get((place, item.until)) for place in (item.slot, item.id))
        is_superseded = not item.ended_by and any(id not in (None, item.id) for id in taken_over)
        return _with_statements(item, said, is_superseded)

    new = {item.id: upgrade(item) for item in old}
    for fact in old:
        if isinstance(fact, Fact) and fact.revises and fact.revises in new:
            for one, other in ((fact.id, fact.revises), (fact.revises, fact.id)):
                new[one] = replace(new[one], rivals=(*new[one].rivals, other))
    return list(new.values())


def _with_statements(claim: Any, said: Mapping[str, Text], is_superseded: bool) -> Any:
    if isinstance(claim, Fact):
        claim = replace(claim, replaces=claim.revises)
    ender = said.get(claim.ended_by or "")
    endings = []
    if ender and (claim.until or ender.aside):
        at = claim.until or max(ender.at, claim.since)
        endings.append(Ending(at=at, sources=(ender.id,), aside=ender.aside))
    elif claim.until and not is_superseded:
        endings.append(Ending(at=claim.until))
    split = tuple(_split(claim, said))
    plain = len(split) == 1 and split == statements(claim)
    return replace(claim, statements=() if plain else split, endings=tuple(endings))


def _split(claim: C, said: Mapping[str, Text]) -> Iterator[C]:
    """A statement for each source, at the first time of the claim's that isn't before it."""
    [whole] = statements(replace(claim, standalone=False, stated=()))
    times = claim.stated or (claim.since,)
    messages = [said[id] for id in claim.sources if id in said]
    unclaimed = set(times)
    first = min(messages, key=lambda message: message.at, default=None)
    for id in claim.sources:
        source = said.get(id)
        at = claim.since
        metadata = dict(claim.metadata)
        if source and (source is not first or claim.standalone):
            at = next((time for time in times if time >= source.at), times[-1])
        if source:
            others = [m.metadata for m in messages if m is not source]
            metadata = {k: v for k, v in metadata.items() if all(o.get(k) != v for o in others)}
            inherited = isinstance(claim, Relation) or claim.metadata
            metadata |= {
                k: v for k, v in source.metadata.items() if inherited and k not in metadata
            }
        unclaimed.discard(at)
        yield replace(
            whole,
            since=at,
            stated=claim.stated and (at,),
            sources=(id,),
            quotes={id: claim.quotes[id]} if id in claim.quotes else {},
            aside=source.aside if source else claim.aside,
            metadata=metadata,
        )
    unsourced = replace(whole, sources=(), quotes={})
    if claim.standalone or not claim.sources:
        for at in sorted(unclaimed) or [claim.since]:
            yield replace(unsourced, since=at, stated=claim.stated and (at,))
