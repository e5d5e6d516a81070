"""Whose the keyed values of a namespace are. Any part of it may be its user's id."""

import json
from collections.abc import Iterable, Sequence
from typing import cast

from sqlalchemy import select

from keepwell_memory.ledger.databases.base import insert_new
from keepwell_memory.ledger.schema import items, namespaces, purges, users
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Message

Namespace = tuple[str, ...]

PREFIX = "store "


def thread(namespace: Namespace) -> str:
    return PREFIX + json.dumps(namespace, ensure_ascii=False)


def of(thread: str) -> Namespace:
    return tuple(json.loads(thread.removeprefix(PREFIX)))


def note(transaction: UserTransaction, threads: Iterable[str], *, guessed: bool = True) -> None:
    """That this user holds them. If that is `guessed`, another part may prove to be their user."""
    rows = [
        {"part": transaction.digest(part).hex(), "thread": transaction.digest(name)}
        for name in threads
        for part in {transaction.user, *(of(name) if guessed else ())}
    ]
    insert_new(transaction.db, namespaces, [row | {"user_id": transaction.id} for row in rows])


def holders(transaction: UserTransaction, thread: str | None = None) -> list[str]:
    """Of the namespaces, or of that one, in which this user's id stands."""
    query = select(namespaces.c.user_id).filter_by(part=transaction.id)
    query = query.filter_by(thread=transaction.digest(thread)) if thread else query
    rows = transaction.db.execute(select(users).where(users.c.user_id.in_(query))).all()
    return [transaction.cipher.unseal(row.name, row.user_id).decode() for row in rows if row.name]


def naming(transaction: UserTransaction, user: str) -> list[Message]:
    """The values that this holder has in namespaces that may be that user's."""
    part = {"part": transaction.digest(user).hex(), "user_id": transaction.id}
    threads = select(namespaces.c.thread).filter_by(**part)
    rows = transaction.db.execute(
        transaction.items().where(items.c.kind == Message.kind, items.c.slot.in_(threads))
    )
    return sorted((cast(Message, transaction.decode(row)) for row in rows), key=lambda m: m.serial)


def give_up(transaction: UserTransaction, values: Sequence[Message]) -> None:
    transaction.destroy(values)
    for slot in {transaction.digest(value.thread) for value in values}:
        transaction.db.execute(namespaces.delete().filter_by(user_id=transaction.id, thread=slot))


def is_a_person(transaction: UserTransaction) -> bool:
    """Whether anything but a namespace says that this is a user, and not a word like "memories"."""
    held = select(namespaces.c.thread).where(transaction.owns(namespaces))
    other = select(items.c.id).where(transaction.owns(items), ~items.c.forgotten)
    in_a_thread = select(purges).where(transaction.owns(purges), purges.c.in_use).exists()
    return bool(
        transaction.db.scalar(select(in_a_thread | other.where(items.c.slot.not_in(held)).exists()))
    )
