"""Whose the keyed values of a namespace are. Any part of it may be its user's id."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from keepwell_memory.ledger.databases.base import insert_new
from keepwell_memory.ledger.schema import items, namespaces, purges, users
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import KeyedValue, Namespace


def note(transaction: UserTransaction, held: Iterable[Namespace], *, guessed: bool = True) -> None:
    """Notes that this user holds namespaces. If `guessed`, another part may prove their user."""
    rows = [
        {
            "part": transaction.digest(part).hex(),
            "thread": _slot(transaction, namespace),
            "user_id": transaction.id,
        }
        for namespace in held
        for part in {transaction.user, *(namespace if guessed else ())}
    ]
    insert_new(transaction.db, namespaces, rows)


def holders(transaction: UserTransaction, namespace: Namespace | None = None) -> list[str]:
    """Who holds the namespaces in which this user's id stands, or just one of those."""
    query = select(namespaces.c.user_id).filter_by(part=transaction.id)
    if namespace:
        query = query.filter_by(thread=_slot(transaction, namespace))
    rows = transaction.db.execute(select(users).where(users.c.user_id.in_(query))).all()
    return [transaction.cipher.unseal(row.name, row.user_id).decode() for row in rows if row.name]


def naming(transaction: UserTransaction, user: str) -> list[KeyedValue]:
    """The values that this holder has in namespaces that may be that user's."""
    part = {"part": transaction.digest(user).hex(), "user_id": transaction.id}
    slots = select(namespaces.c.thread).filter_by(**part)
    query = transaction.items().where(items.c.kind == KeyedValue.kind, items.c.slot.in_(slots))
    found = map(transaction.decode, transaction.db.execute(query))
    values = [item for item in found if isinstance(item, KeyedValue)]
    return sorted(values, key=lambda value: value.serial)


def give_up(transaction: UserTransaction, values: Sequence[KeyedValue]) -> None:
    """Destroys values that have gone to their own user, and lets go of their namespaces."""
    transaction.destroy(values)
    for slot in {transaction.digest(value.slot) for value in values}:
        transaction.db.execute(namespaces.delete().filter_by(user_id=transaction.id, thread=slot))


def is_a_person(transaction: UserTransaction) -> bool:
    """Whether anything but a namespace says that this is a user, and not a word like "memories"."""
    held = select(namespaces.c.thread).where(transaction.owns(namespaces))
    stored = select(items.c.id).where(transaction.owns(items), ~items.c.forgotten)
    has_other_items = stored.where(items.c.slot.not_in(held)).exists()
    has_a_thread = select(purges).where(transaction.owns(purges), purges.c.in_use).exists()
    return bool(transaction.db.scalar(select(has_a_thread | has_other_items)))


def _slot(transaction: UserTransaction, namespace: Namespace) -> bytes:
    return transaction.digest(KeyedValue.slot_of(namespace))
