"""The threads that have checkpoints, and the queue of those that hold something forgotten."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, select

from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.encryption import Cipher
from keepwell_memory.ledger.schema import purges
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import new_id


@dataclass(frozen=True)
class Purge:
    user: str
    thread: str
    queued: float
    erased: bool = False
    """Its user was erased, and hasn't spoken in it since."""


def note(transaction: UserTransaction, threads: Iterable[str]) -> None:
    """So that erasing finds their checkpoints, also if nothing of them is recorded."""
    upsert(transaction.db, purges, [_row(transaction, thread, in_use=True) for thread in threads])


def in_use(transaction: UserTransaction) -> list[str]:
    bodies = transaction.db.scalars(
        select(purges.c.body).where(transaction.owns(purges), purges.c.in_use)
    )
    return sorted(codec.loads(transaction.unseal(body))[1] for body in bodies)


def queue(
    transaction: UserTransaction, threads: Iterable[str], *, renew: bool, wipe: bool = False
) -> None:
    """`renew` tells runs that they must check the thread again, and `wipe` that all of it goes."""
    changes = {"queued": time.time()} | ({"stamp": new_id()} if renew else {})
    changes |= {"wipe": new_id()} if wipe else {}
    upsert(transaction.db, purges, [_row(transaction, thread, **changes) for thread in threads])


def drop_names(transaction: UserTransaction) -> None:
    """Of all the user's threads but those that an erasure has queued."""
    others = transaction.owns(purges) & purges.c.erased.is_(None)
    transaction.db.execute(purges.update().where(others).values(queued=None, body=None))


def erased(transaction: UserTransaction) -> dict[str, list[str]]:
    """What `queue_erased` was given, as far as it is still to be purged."""
    waiting = select(purges).where(transaction.owns(purges), purges.c.erased.is_not(None))
    return {
        codec.loads(transaction.unseal(row.body))[1]: json.loads(row.erased)
        for row in transaction.db.execute(waiting)
    }


def queue_erased(transaction: UserTransaction, threads: Mapping[str, Iterable[str]]) -> None:
    """With each thread's message ids, so that replaying a checkpoint records none of them again."""
    rows = [_row(transaction, thread, queued=time.time(), in_use=False) for thread in threads]
    for row, ids in zip(rows, threads.values(), strict=True):
        row["erased"] = json.dumps([*json.loads(row["erased"] or "[]"), *ids])
    upsert(transaction.db, purges, rows)


def pending(db: Connection, cipher: Cipher) -> list[Purge]:
    found = []
    for row in db.execute(select(purges).where(purges.c.queued > 0).order_by(purges.c.queued)):
        user, thread = codec.loads(cipher.unseal(row.body, row.user_id))
        found.append(Purge(user, thread, row.queued, row.erased is not None and not row.in_use))
    return found


def mark_purged(transaction: UserTransaction, done: Purge) -> None:
    """Takes it off the queue, unless it has been queued again meanwhile."""
    same = {"user_id": transaction.id, "thread": transaction.digest(done.thread)}
    cleared = {"queued": None, "erased": None, "body": case((purges.c.in_use, purges.c.body))}
    transaction.db.execute(purges.update().filter_by(**same, queued=done.queued).values(cleared))


def _row(transaction: UserTransaction, thread: str, **changes: Any) -> dict[str, Any]:
    key = {"user_id": transaction.id, "thread": transaction.digest(thread)}
    old = transaction.db.execute(select(purges).filter_by(**key)).mappings().first()
    blank = {"stamp": "", "wipe": None, "erased": None, "queued": None, "in_use": False}
    body = transaction.seal(codec.dumps([transaction.user, thread]))
    return {**blank, **dict(old or {}), **key, "body": body, **changes}
