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
    MODEL,
    STATED,
    Ending,
    Fact,
    Forgotten,
    Item,
    Message,
    Proposal,
    Relation,
    Title,
    last_said,
)
from keepwell_memory.timelines import C, statements


def upgrade_user(transaction: UserTransaction) -> None:
    db, mine = transaction.db, transaction.owns(items) & ~items.c.forgotten
    waiting = db.execute(transaction.items().where(items.c.kind == Proposal.kind)).all()
    proposals = [proposal(codec.loads(transaction.unseal(row.body))) for row in waiting]
    transaction.put([codec.decode(Proposal.kind, codec.dumps(each), 0) for each in proposals])

    for page in transaction.changes([Message, Fact, Relation], 0):
        stored = (item for item, *_ in page if not isinstance(item, Forgotten))
        if times := [{"item": item.id, "said": last_said(item)} for item in stored]:
            db.execute(items.update().where(mine, items.c.id == bindparam("item")), times)

    old: list[Any] = [each for kind in (Fact, Relation, Title) for each in transaction.find(kind)]
    cited = [
        id for each in old if not isinstance(each, Title) for id in (*each.sources, each.ended_by)
    ]
    lasts = select(func.max(items.c.version)).where(mine, items.c.kind == Message.kind)
    query = transaction.items().where(items.c.version.in_(lasts.group_by(items.c.slot)))
    last: list[Any] = list(map(transaction.decode, db.execute(query)))
    new = upgraded(old, [*transaction.get(filter(None, cited)).values(), *last])
    # Format 1 has an edge to `parcels.>` in the slot of one to `parcels`.
    filed = {
        row.id: row for row in db.execute(select(items).where(mine, items.c.kind != "message"))
    }
    changed = [
        item
        for item, was in zip(new, old, strict=True)
        if codec.encode(item) != codec.encode(was)
        or filed[was.id].slot != transaction.digest(was.slot)
    ]
    transaction.put(changed, embed=False)
    transaction.schedule({item.id: filed[item.id].due for item in changed})
    checkpointed.note(transaction, [message.thread for message in last if message.spoken])
    namespaces.note(transaction, [message.thread for message in last if message.role == "store"])


def upgraded(old: Sequence[Item], more: Sequence[Item] = ()) -> list[Item]:
    """`more` has the messages that they cite, if they are not among them."""
    said = {item.id: item for item in (*more, *old) if isinstance(item, Message)}
    followed = {message.thread for message in said.values() if message.parent}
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
    for fact in (item for item in old if isinstance(item, Fact) and item.revises in new):
        for one, other in ((fact.id, fact.revises), (fact.revises, fact.id)):
            new[str(one)] = replace(new[str(one)], rivals=(*new[str(one)].rivals, other))
    return list(new.values())


def _with_statements(claim: Any, said: Mapping[str, Message], is_superseded: bool) -> Any:
    if isinstance(claim, Fact):
        claim = replace(claim, replaces=claim.revises)
    ender, endings = said.get(claim.ended_by or ""), []
    if ender and (claim.until or ender.aside):
        at = claim.until or max(ender.at, claim.since)
        endings.append(Ending(at=at, sources=(ender.id,), aside=ender.aside))
    elif claim.until and not is_superseded:
        endings.append(Ending(at=claim.until))
    split = tuple(_split(claim, said))
    plain = len(split) == 1 and split == statements(claim)
    return replace(claim, statements=() if plain else split, endings=tuple(endings))


def _split(claim: C, said: Mapping[str, Message]) -> Iterator[C]:
    """A statement for each source, at the first time of the claim's that isn't before it."""
    [whole], times = (
        statements(replace(claim, standalone=False, stated=())),
        claim.stated or (claim.since,),
    )
    messages = [said[id] for id in claim.sources if id in said]
    unclaimed, first = set(times), min(messages, key=lambda m: m.at, default=None)
    for id in claim.sources:
        source, at, metadata = said.get(id), claim.since, dict(claim.metadata)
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


def proposal(old: Mapping[str, Any]) -> dict[str, Any]:
    """It was a fact, an edge or a retraction by which of its fields were set."""
    at, sources, quote = old["at"], old.get("sources", []), old.get("quote", "")
    details = dict(old.get("details", {}))
    said = {"sources": sources, "quotes": dict.fromkeys(sources if quote else (), quote)}
    statement = ending = {"kind": Ending.kind, "at": at, **said}
    claim = {"since": at, "stated": [at], "metadata": details.get("metadata", {}), **said}
    if old.get("text"):
        expires = details.get("expires") and f"{details['expires']}T00:00{at[-6:]}"
        statement = {**details, **claim, "kind": Fact.kind, "text": old["text"], "expires": expires}
    elif old.get("edge"):
        origins = {details.get("source") or STATED: 1.0} if details.get("stated") else {MODEL: 0.6}
        denial = [{**ending, "origins": [MODEL, STATED]}] if old.get("ended") else []
        statement = dict(zip(("subject", "relation", "object"), old["edge"], strict=True))
        statement |= {**claim, "kind": Relation.kind, "origins": origins, "endings": denial}
    return {
        "id": old["id"],
        "statement": statement,
        "grounds": "" if sources else quote,
        "client": bool(details.get("source")),
        "ends": old.get("replaces"),
        "correction": bool(old.get("ended")),
        "restates": old.get("restates"),
        "types": details.get("types", {}),
    }
