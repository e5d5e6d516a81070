"""The threads that have checkpoints, and the queue of those that hold something destroyed."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, func, select

from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.encryption import Cipher
from keepwell_memory.ledger.schema import purges
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Shown, new_id

_UNKNOWN_THREAD = dict.fromkeys(("wipe", "erased", "queued", "since", "expired_before")) | {
    "stamp": "",
    "in_use": False,
    "by_age": False,
}


@dataclass(frozen=True)
class Purge:
    """A thread whose checkpoints hold something that was forgotten, or is too old."""

    user: str
    thread: str
    queued: float
    erased: bool = False
    """The user was erased, and hasn't spoken in the thread since."""
    expired_before: float = 0
    """Turns that began before this time are too old to keep."""
    by_age: bool = False
    """Nothing was forgotten, so the purge can wait until the thread's run has ended."""
    since: float | None = 0
    """For `mark_purged`: when the oldest turn that is left began. None if the thread is gone."""


def note(transaction: UserTransaction, threads: Iterable[str]) -> None:
    """Notes that threads have checkpoints, so that erasing and expiry find those."""
    rows = [_row(transaction, thread, in_use=True) for thread in threads]
    upsert(transaction.db, purges, [row | {"since": row["since"] or time.time()} for row in rows])


def in_use(transaction: UserTransaction, *, older_than: float | None = None) -> list[str]:
    """The user's threads that have checkpoints, or only those with a turn `older_than` a time."""
    query = select(purges.c.body).where(transaction.owns(purges), purges.c.in_use)
    if older_than is not None:
        query = query.where(purges.c.since < older_than)
    bodies = transaction.db.scalars(query)
    return sorted(codec.loads(transaction.unseal(body))[1] for body in bodies)


def users_with_old_turns(db: Connection, cipher: Cipher, before: float) -> set[str]:
    """The users who have a turn from `before` a time in a thread that isn't yet queued for that."""
    is_news = purges.c.queued.is_(None) | (func.coalesce(purges.c.expired_before, 0) < before)
    rows = db.execute(select(purges).where(purges.c.in_use, purges.c.since < before, is_news))
    return {codec.loads(cipher.unseal(row.body, row.user_id))[0] for row in rows}


def queue(
    transaction: UserTransaction, threads: Iterable[str], *, renew: bool, wipe: bool = False
) -> None:
    """Queues threads that hold something forgotten.

    `renew` tells runs that they must check the thread again, and `wipe` that all of it goes.
    """
    changes: dict[str, Any] = {"queued": time.time(), "by_age": False}
    if renew:
        changes["stamp"] = new_id()
    if wipe:
        changes["wipe"] = new_id()
    upsert(transaction.db, purges, [_row(transaction, thread, **changes) for thread in threads])


def renew_stamps(transaction: UserTransaction, threads: Iterable[str]) -> None:
    """Tells runs that they must check threads again, which have no checkpoints to purge."""
    upsert(transaction.db, purges, [_row(transaction, each, stamp=new_id()) for each in threads])


def queue_expired(transaction: UserTransaction, threads: Iterable[str], before: float) -> None:
    """Queues threads that hold something said `before` a time. Their stamps stay as they are."""
    rows = [_row(transaction, thread, expired_before=before) for thread in threads]
    for row in rows:
        if not row["queued"]:
            row.update(queued=time.time(), by_age=True)
    upsert(transaction.db, purges, rows)


def drop_names(transaction: UserTransaction) -> None:
    """Removes the names of the user's threads, but for those that an erasure has queued."""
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
    """Queues an erased user's threads, each with the ids of its messages.

    So replaying a checkpoint records none of those again.
    """
    changes = {"queued": time.time(), "in_use": False, "since": None, "by_age": False}
    rows = [_row(transaction, thread, **changes) for thread in threads]
    for row, ids in zip(rows, threads.values(), strict=True):
        row["erased"] = json.dumps([*json.loads(row["erased"] or "[]"), *ids])
    upsert(transaction.db, purges, rows)


def pending(db: Connection, cipher: Cipher) -> list[Purge]:
    """All users' queued threads, oldest first."""
    found = []
    for row in db.execute(select(purges).where(purges.c.queued > 0).order_by(purges.c.queued)):
        user, thread = codec.loads(cipher.unseal(row.body, row.user_id))
        job = Purge(
            user=user,
            thread=thread,
            queued=row.queued,
            erased=row.erased is not None and not row.in_use,
            expired_before=row.expired_before or 0,
            by_age=row.by_age,
            since=max(row.since or row.queued, row.expired_before or 0),
        )
        found.append(job)
    return found


def mark_purged(transaction: UserTransaction, done: Purge) -> None:
    """Takes a thread off the queue, unless it has been queued again meanwhile."""
    cleared: dict[str, Any] = {"queued": None, "erased": None}
    if done.since is None:
        cleared |= {"in_use": False, "body": None, "since": None}
    else:
        cleared["body"] = case((purges.c.in_use, purges.c.body))
        cleared["since"] = case((purges.c.in_use, done.since))
    same = {"user_id": transaction.id, "thread": transaction.digest(done.thread)}
    update = purges.update().filter_by(**same, queued=done.queued).values(cleared)
    if transaction.db.execute(update).rowcount and done.since is None:
        transaction.destroy(transaction.find(Shown, [done.thread]))


def _row(transaction: UserTransaction, thread: str, **changes: Any) -> dict[str, Any]:
    key = {"user_id": transaction.id, "thread": transaction.digest(thread)}
    old = transaction.db.execute(select(purges).filter_by(**key)).mappings().first()
    body = transaction.seal(codec.dumps([transaction.user, thread]))
    return {**_UNKNOWN_THREAD, **dict(old or {}), **key, "body": body, **changes}
