"""Destroying what was said too long ago, and its copies. An index finds it.

Age is no secret. So nothing that was said later is touched, no id is barred, nothing that had
ended holds again, and a run that waits goes on.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import select

from keepwell_memory.forgetting.losses import Losses, unsourced
from keepwell_memory.forgetting.receipts import Receipt, by_kind, vectors_pending
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import items
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Ending, Entity, Fact, Relation, Text, Title
from keepwell_memory.records.timelines import C, restated, statements
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, titles

TOO_OLD = "It is older than the store keeps things."


def users_with_some(ledger: Ledger, before: float) -> list[str]:
    """The users who have an item or a checkpoint from `before` a time."""
    having = select(items.c.user_id).where(items.c.said < before).distinct()
    with ledger.transaction() as db:
        named = set(ledger.user_names(db, having))
        return sorted(named | checkpointed.users_with_old_turns(db, ledger.cipher, before))


def expire(store: UserStore, before: float, dry_run: bool) -> Receipt:
    """Destroys what one user said `before` a time, and queues the threads that have copies."""
    store.views()  # Loaded first, so that no other writer waits for that.
    with store.read() if dry_run else store.write_removal() as transaction:
        pinned = store.pinned_to(transaction)
        with pinned.search() as view, pinned.graph() as graph:
            losses = Losses(view, graph, transaction.digest)
            trimmed = _take_what_is_old(transaction, losses, before)
            relinked = losses.changed_texts()
            said_in = losses.threads_changed()
            emptied = losses.threads_emptied()
            holding = said_in | losses.threads_shown(losses.seen_as())
        threads = holding.intersection(checkpointed.in_use(transaction))
        threads.update(checkpointed.in_use(transaction, older_than=before))
        if not dry_run:
            transaction.put(list(relinked.values()))
            for kind in (Fact, Relation):
                _store_claims(transaction, kind, trimmed, losses, store.now())
            titles.outdate(transaction, said_in, destroy=True)
            others = [item for item in losses.gone.values() if isinstance(item, Text | Entity)]
            transaction.destroy([*others, *transaction.find(Title, emptied)], expired=True)
            checkpointed.queue_expired(transaction, threads, before)
    if losses.gone and not dry_run:
        store.ledger.database.scrub()
    return Receipt(
        gone=by_kind(losses.gone.values()),
        pending=sorted(threads),
        vectors_pending=not dry_run and vectors_pending(store),
        reasons=dict.fromkeys(losses.gone, TOO_OLD),
    )


def _take_what_is_old(transaction: UserTransaction, losses: Losses, before: float) -> list[Any]:
    """Adds all that is too old to the losses. Returns the claims that lose only some statements."""
    rows = transaction.db.execute(transaction.items().where(items.c.said < before))
    old = [transaction.decode(row) for row in rows]
    losses.gone.update((item.id, item) for item in old if isinstance(item, Text))
    in_question: dict[str, Any] = {it.id: it for it in old if isinstance(it, Fact | Relation)}
    in_question |= {claim.id: claim for claim in losses.touched()}
    trimmed = []
    for claim in in_question.values():
        if young := list(_young_statements(claim, losses, before)):
            endings = [unsourced(each) if losses.is_lost(each) else each for each in claim.endings]
            trimmed.append(restated(claim, young, endings))
        else:
            losses.gone[claim.id] = claim
    losses.gone.update((entity.id, entity) for entity in losses.unused_entities())
    return trimmed


def _young_statements(claim: C, losses: Losses, before: float) -> Iterator[C]:
    """A statement has its own age. So today's correction outlives the words that it corrects."""
    for each in statements(claim):
        keeps_its_source = bool(each.sources) and not losses.is_lost(each)
        is_a_manifests = not each.stated
        if keeps_its_source or is_a_manifests:
            yield each
        elif each.since.timestamp() >= before:
            yield unsourced(each)


def _store_claims(
    transaction: UserTransaction, kind: type[C], trimmed: list[Any], losses: Losses, now: datetime
) -> None:
    """Stores what is left of the facts or edges. One that an expired fact had ended stays ended."""
    changed = {claim.id: claim for claim in trimmed if isinstance(claim, kind)}
    gone = {id for id, item in losses.gone.items() if isinstance(item, kind)}
    update = claims.updated(transaction, kind, changed=list(changed.values()), gone=gone)
    for revived in update.revived(now):
        if (old := update.before.get(revived.id)) and old.until:
            left = changed.get(old.id, old)
            changed[old.id] = replace(left, endings=(*left.endings, Ending(at=old.until)))
    update = claims.updated(transaction, kind, changed=list(changed.values()), gone=gone)
    update.store(transaction, expired=True)
