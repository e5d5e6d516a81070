"""Destroying what was last said too long ago. An index finds it, and it is forgotten as usual.

Age is no secret, so nothing that was said later is touched.
"""

from sqlalchemy import ColumnElement, select

from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import items, users
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import forgetting
from keepwell_memory.privacy.forgetting import Receipt
from keepwell_memory.privacy.losses import Losses
from keepwell_memory.privacy.plan import TOO_OLD, Plan
from keepwell_memory.privacy.steps import Request, Step
from keepwell_memory.views.user_store import UserStore


def users_with_some(ledger: Ledger, before: float) -> list[str]:
    having = select(items.c.user_id).where(_is_old(before)).distinct()
    with ledger.transaction() as db:
        rows = db.execute(select(users).where(users.c.user_id.in_(having))).all()
    return [ledger.cipher.unseal(row.name, row.user_id).decode() for row in rows]


def expire(store: UserStore, before: float, dry_run: bool) -> Receipt:
    def plan(transaction: UserTransaction, losses: Losses) -> Plan:
        rows = transaction.db.execute(transaction.items().where(_is_old(before)))
        old = map(transaction.decode, rows)
        agreed = [(Step(item.id, "goes", TOO_OLD), item) for item in old]
        return Plan(
            losses,
            Request(by_age=True),
            [],
            agreed,
            keep=(),
            allowed=lambda *_: True,
            fence=store.fence,
        )

    return forgetting.run(store, plan, None if dry_run else lambda steps: True).receipt


def _is_old(before: float) -> ColumnElement[bool]:
    return items.c.said < before
