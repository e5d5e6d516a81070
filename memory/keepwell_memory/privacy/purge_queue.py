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
from keepwell_memory.ledger.transaction import Account
from keepwell_memory.records import new_id


@dataclass(frozen=True)
class Purge:
    user: str
    thread: str
    queued: float


def queue(account: Account, threads: Iterable[str], *, renew: bool, wipe: bool = False) -> None:
    """`renew` tells runs that they must check the thread again, and `wipe` that all of it goes."""
    rows = [_row(account, thread) for thread in threads]
    for row in rows:
        row["stamp"] = new_id() if renew else row["stamp"]
        row["wipe"] = new_id() if wipe else row["wipe"]
    upsert(account.db, purges, rows)


def queue_erased(account: Account, threads: Mapping[str, list[str]]) -> None:
    """With each thread's message ids, so that replaying a checkpoint records none of them again."""
    rows = [_row(account, thread) for thread in threads]
    for row, ids in zip(rows, threads.values(), strict=True):
        row["erased"] = json.dumps([*json.loads(row["erased"] or "[]"), *ids])
    upsert(account.db, purges, rows)


def pending(ledger: Ledger) -> list[Purge]:
    with ledger.transaction() as db:
        rows = db.execute(select(purges).where(purges.c.queued > 0).order_by(purges.c.queued)).all()
    named = [codec.loads(ledger.cipher.unseal(row.body, row.user_id)) for row in rows]
    return [
        Purge(user, thread, row.queued) for (user, thread), row in zip(named, rows, strict=True)
    ]


def settle(ledger: Ledger, done: Purge) -> None:
    """Takes it off the queue, unless it has been queued again meanwhile."""
    with ledger.write(done.user) as account:
        same = {"user_id": account.id, "thread": account.digest(done.thread), "queued": done.queued}
        cleared = {"queued": None, "body": None, "erased": None}
        account.db.execute(purges.update().filter_by(**same).values(cleared))


def _row(account: Account, thread: str) -> dict[str, Any]:
    key = {"user_id": account.id, "thread": account.digest(thread)}
    old = account.db.execute(select(purges).filter_by(**key)).mappings().first()
    queued = {"queued": time.time(), "body": account.seal(codec.dumps([account.user, thread]))}
    return {"stamp": "", "wipe": None, "erased": None, **dict(old or {}), **key, **queued}
