"""The queue of threads whose checkpoints hold something that was forgotten."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import purges
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import new_id


@dataclass(frozen=True)
class Purge:
    user: str
    thread: str
    queued: float


def queue(
    transaction: UserTransaction, threads: Iterable[str], *, renew: bool, wipe: bool = False
) -> None:
    """`renew` tells runs that they must check the thread again, and `wipe` that all of it goes."""
    rows = [_row(transaction, thread) for thread in threads]
    for row in rows:
        row["stamp"] = new_id() if renew else row["stamp"]
        row["wipe"] = new_id() if wipe else row["wipe"]
    upsert(transaction.db, purges, rows)


def queue_erased(transaction: UserTransaction, threads: Mapping[str, list[str]]) -> None:
    """With each thread's message ids, so that replaying a checkpoint records none of them again."""
    rows = [_row(transaction, thread) for thread in threads]
    for row, ids in zip(rows, threads.values(), strict=True):
        row["erased"] = json.dumps([*json.loads(row["erased"] or "[]"), *ids])
    upsert(transaction.db, purges, rows)


def pending(ledger: Ledger) -> list[Purge]:
    with ledger.transaction() as db:
        rows = db.execute(select(purges).where(purges.c.queued > 0).order_by(purges.c.queued)).all()
    named = [codec.loads(ledger.cipher.unseal(row.body, row.user_id)) for row in rows]
    return [
        Purge(user, thread, row.queued) for (user, thread), row in zip(named, rows, strict=True)
    ]


def mark_purged(ledger: Ledger, done: Purge) -> None:
    """Takes it off the queue, unless it has been queued again meanwhile."""
    with ledger.write(done.user) as transaction:
        same = {
            "user_id": transaction.id,
            "thread": transaction.digest(done.thread),
            "queued": done.queued,
        }
        cleared = {"queued": None, "body": None, "erased": None}
        transaction.db.execute(purges.update().filter_by(**same).values(cleared))


def _row(transaction: UserTransaction, thread: str) -> dict[str, Any]:
    key = {"user_id": transaction.id, "thread": transaction.digest(thread)}
    old = transaction.db.execute(select(purges).filter_by(**key)).mappings().first()
    queued = {
        "queued": time.time(),
        "body": transaction.seal(codec.dumps([transaction.user, thread])),
    }
    return {"stamp": "", "wipe": None, "erased": None, **dict(old or {}), **key, **queued}
