"""The life cycle that facts and relations share.

The claims of one slot form a timeline on which at most one holds at any moment. A claim takes
its place there by when it was said, so the order of arrival doesn't matter.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Claim, Fact, Message, Relation, new_id
from keepwell_memory.text import sentences

C = TypeVar("C", Fact, Relation)


def with_quotes(transaction: UserTransaction, claim: C, quote: str | None) -> C:
    """Checks that its sources are messages, and notes the words in each that state it."""
    found = transaction.get(claim.sources).items()
    sources = {id: item for id, item in found if isinstance(item, Message)}
    if unknown := set(claim.sources) - sources.keys():
        raise NotFoundError(f"The source {min(unknown)!r} is not a recorded message.")
    words = quote or (claim.text if isinstance(claim, Fact) else "")
    quotes = {id: said for id, m in sources.items() if (said := sentences.quoted(words, m.text))}
    if quote and not quotes:
        raise InvalidInputError("The quote is in none of the sources.")
    return replace(claim, quotes={**quotes, **claim.quotes})


def add(transaction: UserTransaction, kind: type[C], claims: Sequence[C]) -> list[C]:
    """Stores the claims. Returns, for each, the stored one that now stands for it."""
    timelines: dict[str, dict[str, C]] = defaultdict(dict)
    slots = [claim.slot for claim in claims]
    for claim in transaction.find(kind, slots):
        if not claim.aside:
            timelines[claim.slot][claim.id] = claim
    stored, changed = [], {}
    for slot, claim in zip(slots, claims, strict=True):
        timeline = timelines[slot]
        settled = place_on_timeline(claim, list(timeline.values()))
        stored.append(settled[0])
        for each in settled:
            old = timeline.get(each.id)
            if not old or each != old or each.stated != old.stated:
                timeline[each.id] = changed[each.id] = each
    transaction.put(list(changed.values()))
    return stored


def place_on_timeline(new: C, timeline: Sequence[C]) -> list[C]:
    """Fits a claim into its timeline. Returns the claim as stored, then the others it changed."""
    at = new.since
    current = next((claim for claim in timeline if claim.holds(at)), None)
    if current and current.gist == new.gist:
        return [_restate(current, new)]

    changed: list[Any] = _cut(current, at) if current else []
    later = [claim for claim in timeline if claim.since > at] + changed[1:]
    following = min(later, key=lambda claim: claim.since, default=None)
    if following and following.gist == new.gist and new.holds(following.since):
        following = replace(following, stated=following.stated or (following.since,))
        return [replace(_restate(following, new), since=at), *changed]
    return [replace(new, until=following.since if following else None), *changed]


def end(transaction: UserTransaction, id: str, at: datetime, by: str | None = None) -> None:
    """`by` is the id of the message that says so."""
    claim = transaction.require(id)
    if not isinstance(claim, Fact | Relation):
        raise InvalidInputError(f"{id!r} is a {claim.kind}; only facts and relations can end.")
    if at < claim.since:
        raise InvalidInputError(f"It can't end before it began, on {claim.since.isoformat()}.")
    if claim.until is None or at < claim.until:
        ended, *again = _cut(claim, at)
        transaction.put([replace(ended, ended_by=by), *again])


def reinstate(transaction: UserTransaction, id: str) -> None:
    """Takes back its end, unless another has taken its place."""
    claim = transaction.require(id)
    if not isinstance(claim, Fact | Relation):
        raise InvalidInputError(f"{id!r} is a {claim.kind}; only facts and relations can end.")
    others = transaction.find(type(claim), [claim.slot])
    if isinstance(claim, Fact):
        others += transaction.scan(Fact, lambda body: f'"revises": "{id}"' in body)
    later = (c for c in others if isinstance(c, Claim) and not c.aside and c.id != id)
    if any(other.since >= claim.since for other in later):
        raise InvalidInputError("A later one has taken its place. Edit or retract that instead.")
    transaction.put([replace(claim, until=None, ended_by=None)])


def _cut(claim: Fact | Relation, at: datetime) -> list[Any]:
    """Ends a claim. One that was stated again after that holds again from then."""
    before = tuple(time for time in claim.stated if time <= at)
    ended = replace(claim, until=at, stated=before)
    if again := claim.stated[len(before) :]:
        return [ended, replace(claim, id=new_id(), since=again[0], stated=again)]
    return [ended]


def _restate(old: C, new: C) -> C:
    sources = tuple(dict.fromkeys(old.sources + new.sources))
    once_unsourced = not (old.sources and new.sources)
    old_and_new = replace(
        old,
        sources=sources,
        quotes={**new.quotes, **old.quotes},
        standalone=bool(sources) and (old.standalone or once_unsourced),
        stated=tuple(sorted({*old.stated, *new.stated})),
    )
    if isinstance(old, Relation):
        surer = {who: max(sure, old.origins.get(who, 0)) for who, sure in new.origins.items()}
        # Adding a live edge again is no new statement of it, unless a message is.
        stated = old_and_new.stated if new.sources or new.since < old.since else old.stated
        return replace(old_and_new, origins={**old.origins, **surer}, stated=stated)
    latest = new if new.confirmed >= old.confirmed else old
    return replace(
        old_and_new,
        expires=latest.expires,
        changeable=old.changeable and new.changeable,
        category=old.category if old.is_standing and old.category else new.category or old.category,
        importance=max(old.importance, new.importance),
        tags=tuple(dict.fromkeys(old.tags + new.tags)),
        metadata={**old.metadata, **new.metadata},
        source=new.source or old.source,
    )
