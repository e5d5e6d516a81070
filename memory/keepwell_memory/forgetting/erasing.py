"""Erasing all of a user."""

from collections import defaultdict

from keepwell_memory.forgetting import copies
from keepwell_memory.forgetting.receipts import Receipt, vectors_pending
from keepwell_memory.keyed_values import shelf
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.schema import items
from keepwell_memory.records import Fact, Message, Shown
from keepwell_memory.views.user_store import UserStore


def erase(store: UserStore) -> Receipt:
    """Destroys all of a user. Only the queue names them, until their checkpoints are purged."""
    shelf.gather(store)
    gone = defaultdict(list)
    with store.write_removal() as transaction:
        stored = transaction.items().where(items.c.kind != Shown.kind)
        for kind, id in transaction.db.execute(stored.with_only_columns(items.c.kind, items.c.id)):
            gone[kind].append(id)
        threads: dict[str, list[str]] = {thread: [] for thread in checkpointed.in_use(transaction)}
        for message in transaction.find(Message, threads):
            threads[message.thread].append(message.given_id or message.id)
        shared = transaction.scan(Fact, lambda body: '"copies"' in body)
        transaction.erase()
        store.ledger.database.sweep(transaction.db)
        checkpointed.drop_names(transaction)
        checkpointed.queue_erased(transaction, threads)
    store.ledger.database.scrub(thoroughly=True)
    store.cache.drop(store.user)
    receipt = Receipt(dict(gone), sorted(threads), vectors_pending(store))
    return copies.added(receipt, copies.steps(store, shared))
