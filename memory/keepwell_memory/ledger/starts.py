"""Who may begin a thread. Until it has a checkpoint, only the ledger can say that it is taken."""

import time

from keepwell_memory.ledger.databases.base import dialect_insert
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import starts

LONGEST = 600
"""Seconds. If a process dies in a thread's first turn, others may have the id after this."""


def reserve(ledger: Ledger, thread: str, user: str) -> bool:
    """Keeps a thread for a user who is about to begin it. Says whether it was free."""
    ours = ledger.keyring.digest(user).hex()
    now = time.time()
    holder = {"user_id": ours, "expires": now + LONGEST}
    with ledger.database.connection() as db:
        insert = dialect_insert(db.dialect.name, starts)
        insert = insert.values(thread=ledger.keyring.digest(thread), **holder)
        is_free = (starts.c.user_id == ours) | (starts.c.expires < now)
        taken = insert.on_conflict_do_update(index_elements=["thread"], set_=holder, where=is_free)
        return bool(db.execute(taken.returning(starts.c.user_id)).all())


def release(ledger: Ledger, thread: str, user: str) -> None:
    ours = {"thread": ledger.keyring.digest(thread), "user_id": ledger.keyring.digest(user).hex()}
    with ledger.database.connection() as db:
        db.execute(starts.delete().filter_by(**ours))
