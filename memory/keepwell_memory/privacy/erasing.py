"""Erasing all of a user."""

from collections import defaultdict

from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.schema import items
from keepwell_memory.privacy.forgetting import Receipt, vectors_pending
from keepwell_memory.records import Message, Proposal, Shown
from keepwell_memory.views.user_store import UserStore


def erase(store: UserStore) -> Receipt:
    """Only the queue still names the user, until their threads' checkpoints are purged."""
    gone = defaultdict(list)
    with store.write() as transaction:
        stored = transaction.items().where(items.c.kind.not_in([Shown.kind, Proposal.kind]))
        for kind, id in transaction.db.execute(stored.with_only_columns(items.c.kind, items.c.id)):
            gone[kind].append(id)
        noted = (*checkpointed.in_use(transaction), *(n.thread for n in transaction.find(Shown)))
        threads: dict[str, list[str]] = {thread: [] for thread in noted}
        for message in transaction.find(Message, threads):
            threads[message.thread].append(message.given_id or message.id)
        transaction.erase()
        store.ledger.database.sweep(transaction.db)
        checkpointed.drop_names(transaction)
        checkpointed.queue_erased(transaction, threads)
    store.ledger.database.scrub(thoroughly=True)
    store.cache.drop(store.user)
    return Receipt(dict(gone), sorted(threads), vectors_pending(store))
