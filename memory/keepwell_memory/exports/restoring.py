"""Taking in an export, beside what the store has already."""

import logging
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.exports import merging, rows
from keepwell_memory.exports.rows import READABLE
from keepwell_memory.ledger import checkpointed, namespaces, scopes
from keepwell_memory.ledger.formats import format3
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    Digest,
    Fact,
    Forgotten,
    KeyedValue,
    Message,
    Relation,
    Shown,
    validation,
)
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims

log = logging.getLogger(__name__)

Row = Mapping[str, Any]


def restore(store: UserStore, given: Iterable[Row]) -> int:
    """Takes in all of a user's rows or none. Returns how many items were new.

    A fact or an edge that is stored already gains the statements that it lacks. Nothing comes
    back that was forgotten.
    """
    found = rows.read(given)
    with store.read() as transaction:
        used = transaction.used(found.items)
    # A digest may tell what has since been forgotten of a conversation that the store knows.
    known = {it.thread for it in found.items.values() if isinstance(it, Message) and it.id in used}
    admitted = store.screen.admit(
        item
        for item in found.items.values()
        if isinstance(item, Fact | Relation)
        or not (item.id in used or (isinstance(item, Digest) and item.thread in known))
    )
    with store.write(admitted) as transaction:
        had_items = transaction.head.version > 0
        used = transaction.used(found.items)
        new = merging.new_items(transaction, [it for it in admitted.records if it.id not in used])
        transaction.put(new)
        transaction.schedule({item.id: found.dues.get(item.id) for item in new})
        if had_items:  # What is new may bear on what was there.
            again = [item for item in admitted.records if item.id in used]
            claims.change(transaction, [*new, *merging.with_more_statements(transaction, again)])
            merging.report_differences(transaction, [found.items[id] for id in used])
        retired = found.retired if new else []  # Or else they have been taken in before.
        format3.make_up_for(transaction, retired)
        threads = {
            it.thread for it in new if isinstance(it, Message) and (it.parent or it.recalled)
        }
        checkpointed.note(transaction, threads | {it.thread for it in new if isinstance(it, Shown)})
        namespaces.note(transaction, {it.namespace for it in new if isinstance(it, KeyedValue)})
        return len(new) + len(retired)


def restore_all(ledger: Ledger, given: Iterable[Row], store_of: Callable[[str], UserStore]) -> int:
    """Takes in a whole store's rows, a user at a time. Returns how many items were new."""
    given = iter(given)
    first: Row = next(given, {})
    if first.get("kind") != "store" or first.get("format") not in READABLE:
        raise InvalidInputError("The rows must begin as this version's `export --all` writes them.")
    same_digests = ledger.adopt(first["keyring"])
    if not same_digests:
        log.warning(
            "This store isn't empty, or has another key. So it can't read the old one's encrypted "
            "threads, nor erase its vectors on a Chroma server: delete those."
        )
    new = 0
    for user, group in groupby(given, lambda row: row.get("user", "")):
        store = store_of(user)
        head, *its = group
        if head.get("kind") != "user" or head.get("format") not in READABLE:
            raise InvalidInputError("Each user's rows must begin as `export --all` wrote them.")
        scopes.add(ledger, [user] if head.get("shared") else [])
        new += restore(store, its)
        if head["format"] < 3:  # A user with nothing but a queue had been erased.
            were = "checkpointed" if its or head["forgotten"] else "erased"
            head = {**head, were: dict.fromkeys(head["purge"], ())}
        with store.write() as transaction:
            _restore_forgotten(transaction, head, same_digests)
            _restore_queue(transaction, head)
    return new


def _restore_forgotten(transaction: UserTransaction, head: Row, same_digests: bool) -> None:
    ids = validation.labels(head["forgotten"], "An id")
    used = transaction.used(ids)
    threads = head.get("forgotten_in", {}) if same_digests else {}
    parents = head.get("forgotten_after", {})
    expired = set(head.get("expired", ()))
    gone = [
        Forgotten(id, Message.kind, bytes.fromhex(threads.get(id, "")) or None, parents.get(id))
        for id in ids
        if id not in used
    ]
    transaction.destroy([each for each in gone if each.id not in expired])
    transaction.destroy([each for each in gone if each.id in expired], expired=True)


def _restore_queue(transaction: UserTransaction, head: Row) -> None:
    checkpointed.queue_erased(transaction, head.get("erased", {}))
    checkpointed.queue(transaction, validation.labels(head["purge"], "A thread"), renew=True)
    checkpointed.note(transaction, validation.labels(head.get("checkpointed", ()), "A thread"))
    for thread, before in head.get("expired_before", {}).items():
        checkpointed.queue_expired(transaction, [thread], before)
