"""Changing the statements of facts and relations, and storing what they then come to."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Ending, Fact, Item, Lesson, Message, Relation, Text
from keepwell_memory.records.timelines import C, restated, settle, statements
from keepwell_memory.text import sentences
from keepwell_memory.writes import titles

S = TypeVar("S", bound=Fact | Relation | Ending)


class Update(NamedTuple, Generic[C]):
    """What some changes to statements come to."""

    before: dict[str, C]
    """By id, all the stored claims that they bear on."""
    after: list[C]
    homes: dict[str, C]
    """By the id of a claim that was given or stored, the one that now stands for it."""

    def revived(self, at: datetime) -> list[C]:
        """The claims that hold at a time, and didn't before the changes."""
        held = {id for id, claim in self.before.items() if claim.holds(at)}
        holding = (claim for claim in self.after if claim.holds(at))
        return [claim for claim in holding if held.isdisjoint((claim.id, *claim.formerly))]

    def store(self, transaction: UserTransaction, *, expired: bool = False) -> None:
        was = {id: codec.encode(claim) for id, claim in self.before.items()}
        kept = {claim.id for claim in self.after}
        transaction.put([c for c in self.after if c.id not in was or codec.encode(c) != was[c.id]])
        gone = [claim for id, claim in self.before.items() if id not in kept]
        transaction.destroy(gone, expired=expired)


def updated(
    transaction: UserTransaction,
    kind: type[C],
    *,
    new: Sequence[C] = (),
    changed: Sequence[C] = (),
    gone: Collection[str] = (),
) -> Update[C]:
    """What comes of adding `new` claims, of `changed` statements, and of those that are `gone`."""
    seeds = [*new, *changed]
    before = _family(transaction, kind, seeds, [*gone, *(claim.id for claim in changed)])
    stored = {id: _adopted(c, new) for id, c in before.items()} | {c.id: c for c in changed}
    return Update(before, *settle([c for id, c in stored.items() if id not in gone], new))


def add(transaction: UserTransaction, kind: type[C], claims: Sequence[C]) -> list[C]:
    """Stores new claims. Returns, for each, the stored one that now stands for it."""
    said = texts(transaction, (id for claim in claims for id in claim.sources))
    new = []
    for claim in claims:
        stated = _by_source(transaction, statements(claim), said)
        new.append(restated(claim, stated, _by_source(transaction, claim.endings, said)))
    update = updated(transaction, kind, new=new)
    update.store(transaction)
    return [update.homes[claim.id] for claim in claims]


def change(transaction: UserTransaction, claims: Iterable[Item]) -> None:
    """Stores claims whose statements or endings have been changed."""
    claims = list(claims)
    for kind in (Fact, Relation):
        if changed := [claim for claim in claims if isinstance(claim, kind)]:
            updated(transaction, kind, changed=changed).store(transaction)


def ended(transaction: UserTransaction, claim: C, ending: Ending) -> C:
    """A claim with one more ending. It is yet to be stored."""
    said = texts(transaction, ending.sources)
    return replace(claim, endings=(*claim.endings, *_by_source(transaction, [ending], said)))


def reinstate(transaction: UserTransaction, id: str) -> None:
    """Takes back a claim's end, unless another has taken its place."""
    claim = require(transaction, id)
    endings = tuple(
        replace(ending, withdrawn=True) if ending.at == claim.until else ending
        for ending in claim.endings
    )
    changed = replace(claim, endings=endings)
    update: Update[Any] = updated(transaction, type(claim), changed=[changed])
    if update.homes[id].until or len(update.after) < len(update.before):
        raise InvalidInputError("A later one has taken its place. Edit or retract that instead.")
    update.store(transaction)


def switch(transaction: UserTransaction, switched: Sequence[Message]) -> None:
    """Stores messages whose `aside` has changed. Their statements and digests follow them."""
    if not switched:
        return
    transaction.put(switched)
    aside = {message.id: message.aside for message in switched}

    def follow(each: S) -> S:
        if aside.keys().isdisjoint(each.sources):
            return each
        others = texts(transaction, set(each.sources) - aside.keys()).values()
        is_aside = any(map(aside.get, each.sources)) or any(other.aside for other in others)
        return replace(each, aside=is_aside)

    ids = [json.dumps(id, ensure_ascii=False) for id in aside]

    def may_cite(body: str) -> bool:
        return len(ids) > 50 or any(id in body for id in ids)

    citing: list[Any] = [*transaction.scan(Fact, may_cite), *transaction.scan(Relation, may_cite)]
    change(
        transaction,
        (restated(c, map(follow, statements(c)), map(follow, c.endings)) for c in citing),
    )
    titles.outdate(transaction, {message.thread for message in switched}, destroy=False)


def require(transaction: UserTransaction, id: str) -> Any:
    claim = transaction.require(id)
    if not isinstance(claim, Fact | Relation):
        raise InvalidInputError(f"{id!r} is a {claim.kind}; only facts and relations can end.")
    return claim


def texts(transaction: UserTransaction, ids: Iterable[str]) -> dict[str, Text]:
    """By id, those of the items that a statement may cite."""
    return {id: item for id, item in transaction.get(ids).items() if isinstance(item, Text)}


def with_quotes(transaction: UserTransaction, claim: C, quote: str | None) -> C:
    """A claim with the words that state it in each source. Those must be recorded messages."""
    sources = texts(transaction, claim.sources)
    if unknown := set(claim.sources) - sources.keys():
        raise NotFoundError(f"The source {min(unknown)!r} is not a recorded message.")
    words = quote or (claim.text if isinstance(claim, Fact) else "")
    quotes = {id: said for id, m in sources.items() if (said := sentences.quoted(words, m.text))}
    if quote and not quotes:
        raise InvalidInputError("The quote is in none of the sources.")
    return replace(claim, quotes=quotes)


def _by_source(
    transaction: UserTransaction, given: Iterable[S], said: Mapping[str, Text]
) -> Iterator[S]:
    """One statement for each source. Of two with one time, the later message's is the later."""
    for each in given:
        # No one step of a run bears a lesson out, so its sources stay together.
        is_whole = isinstance(each, Lesson) or not each.sources
        for ids in [each.sources] if is_whole else [(id,) for id in each.sources]:
            sources = [said[id] for id in ids if id in said]
            serials = (source.serial for source in sources if source.at == each.time)
            yield replace(
                each,
                sources=ids,
                quotes={id: each.quotes[id] for id in ids if id in each.quotes},
                aside=any(source.aside for source in sources),
                serial=max(serials, default=transaction.head.version + 1),
            )


def _family(
    transaction: UserTransaction, kind: type[C], seeds: Sequence[C], ids: Sequence[str]
) -> dict[str, C]:
    """The stored claims that share a slot with these or are their rivals, and so on."""
    family: dict[str, C] = {}
    searched: set[str] = set()
    found = list(seeds)
    wanted = set(ids)
    while found or wanted:
        said = [each for claim in found for each in statements(claim)]
        slots = {each.slot for each in said}
        slots |= {replace(each, project={}).slot for each in said if each.project}
        wanted |= {id for each in (*found, *said) for id in _rivals(each)}
        by_id = transaction.get(wanted - family.keys()).values()
        loaded = [*transaction.find(kind, slots - searched), *by_id]
        found = [c for c in loaded if isinstance(c, kind) and c.id not in family]
        family |= {claim.id: claim for claim in found}
        searched |= slots
        wanted = set()
    return family


def _rivals(claim: Fact | Relation) -> Iterable[str]:
    return filter(None, (*claim.rivals, claim.replaces)) if isinstance(claim, Fact) else ()


def _adopted(claim: C, new: Sequence[C]) -> C:
    """A claim of no project joins the one that its metadata names, once that has a statement."""
    if claim.project or not claim.metadata:
        return claim
    project = next((c.project for c in new if c.project and claim.is_of(c.project)), None)
    said = (replace(each, project=project or {}) for each in statements(claim))
    return restated(claim, said)
