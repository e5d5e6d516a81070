"""The copies that threads hold of what is remembered, and the queue of those to purge."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from keepwell_memory import codec
from keepwell_memory.account import Account
from keepwell_memory.credentials import is_masked_from
from keepwell_memory.databases.base import upsert
from keepwell_memory.ledger import Ledger
from keepwell_memory.records import Item, Message, Shown, new_id
from keepwell_memory.schema import purges
from keepwell_memory.scope import Scope
from keepwell_memory.text import well_formed


@dataclass(frozen=True)
class Purge:
    user: str
    thread: str
    queued: float


class Place(NamedTuple):
    """A message's id in the ledger, and whether it is there."""

    id: str
    stored: bool


@dataclass(frozen=True)
class Copies:
    """One thread's. An agent asks here whether the thread holds anything that was forgotten."""

    scope: Scope
    thread: str

    def check(self, ids: Collection[str]) -> tuple[str, set[str]]:
        """A stamp that changes whenever something that the thread held is forgotten, and those
        of its messages that have been."""
        head, stamp = self.scope.ledger.glance(self.scope.user, self.thread)
        if not stamp:
            return head.epoch, set()
        with self.scope.peek() as account:
            slot = account.digest(self.thread)
            return head.epoch + stamp, {id for id, its in account.tombs(ids).items() if its == slot}

    def note(self, ids: Collection[str]) -> None:
        """The thread now holds these items' text. Only their ids are written."""
        if ids:
            with self.scope.write() as account:
                gone = bool(account.tombs(ids))
                account.put([Shown(thread=self.thread, ids=tuple(ids))])
                queue(account, [self.thread] * gone, renew=True)

    def queue(self, *, renew: bool = False) -> None:
        with self.scope.write() as account:
            queue(account, [self.thread], renew=renew)

    def place(self, texts: Mapping[str, str]) -> dict[str, Place]:
        """A message keeps its id, unless a client or provider has used that id for another one."""
        with self.scope.peek() as account:
            stored, forgotten = account.look_up(texts)
            same = {id for id, item in stored.items() if self._is(item, texts[id])}
            other = {
                id: account.digest(f"{self.thread} {id} {well_formed(texts[id])}").hex()
                for id in (stored.keys() | forgotten) - same
            }
            found = same | account.get(other.values()).keys()
        return {id: Place(own := other.get(id, id), own in found) for id in texts}

    def _is(self, item: Item, text: str) -> bool:
        if not isinstance(item, Message) or item.thread != self.thread:
            return False
        # A checkpoint gives a text back well formed.
        return item.text == text or is_masked_from(well_formed(item.text), well_formed(text))

    def any_forgotten(self, ids: Collection[str]) -> bool:
        with self.scope.peek() as account:
            return bool(account.tombs(ids))


def queue(account: Account, threads: Iterable[str], *, renew: bool) -> None:
    rows = [
        {
            "user_id": account.id,
            "thread": (slot := account.digest(thread)),
            "stamp": new_id() if renew else _stamp(account, slot),
            "queued": time.time(),
            "body": account.seal(codec.dumps([account.user, thread])),
        }
        for thread in threads
    ]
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
        account.db.execute(purges.update().filter_by(**same).values(queued=None, body=None))


def _stamp(account: Account, slot: bytes) -> str:
    query = select(purges.c.stamp).filter_by(user_id=account.id, thread=slot)
    return account.db.scalar(query) or ""
