"""A user's whole memory, or a whole store, as JSON-ready rows."""

from collections.abc import Callable, Iterator
from typing import Any

from keepwell_memory.ledger import checkpointed, codec, scopes
from keepwell_memory.ledger.formats import format3, migrations
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.records import Text
from keepwell_memory.views.user_store import UserStore

FORMAT = migrations.latest()


def export(store: UserStore) -> Iterator[dict[str, Any]]:
    """A user's items as of one moment, in the order written. `due` is upkeep's progress."""
    with store.read() as transaction:
        rows = transaction.db.execute(transaction.items()).all()
    written = []
    for row in rows:
        item = transaction.decode(row)
        if store.fence.admits(item):
            place = item.serial if isinstance(item, Text) else row.version
            written.append((place, row.version, item, row.due))
    for _, _, item, due in sorted(written, key=lambda each: each[:2]):
        yield {"format": FORMAT, "kind": item.kind, **codec.exported(item), "due": due}


def export_all(ledger: Ledger, store_of: Callable[[str], UserStore]) -> Iterator[dict[str, Any]]:
    """A row for the store, and then for each user a row on what isn't an item, and their export."""
    yield {"format": FORMAT, "kind": "store", "keyring": ledger.locked}
    with ledger.transaction(any_embedder=True) as db:
        queued = checkpointed.pending(db, ledger.cipher)
        users = sorted({*ledger.user_names(db), *(job.user for job in queued)})
    shared = scopes.among(ledger, users)
    for user in users:
        with ledger.read(user) as transaction:
            forgotten = [gone for gone in transaction.forgotten() if gone.kind != format3.RETIRED]
            in_use = checkpointed.in_use(transaction)
            erased = checkpointed.erased(transaction)
        jobs = [job for job in queued if job.user == user]
        yield {
            "user": user,
            "format": FORMAT,
            "kind": "user",
            "shared": user in shared,
            "forgotten": [gone.id for gone in forgotten],
            "forgotten_in": {gone.id: gone.thread.hex() for gone in forgotten if gone.thread},
            "forgotten_after": {gone.id: gone.parent for gone in forgotten if gone.parent},
            "expired": [gone.id for gone in forgotten if gone.expired],
            "purge": [job.thread for job in jobs if not job.by_age],
            "expired_before": {
                job.thread: job.expired_before for job in jobs if job.expired_before
            },
            "checkpointed": in_use,
            "erased": erased,
        }
        yield from ({"user": user, **row} for row in export(store_of(user)))
