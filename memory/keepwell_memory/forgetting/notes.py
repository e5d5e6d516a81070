"""Noting which threads were shown what, so that forgetting can follow. Only ids are written."""

from collections.abc import Set
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import CUT, GRAPH, Entity, Forgotten, Message, Relation, Shown, Text
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.user_store import UserStore

_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)


@dataclass
class Watch:
    """A `with` block in which reads of one user's memory keep to a fence, and are collected."""

    user: str
    since: int
    """A version of the ledger from before any of those reads."""
    fence: Fence
    ids: set[str] = field(default_factory=set)
    _token: Token["Watch | None"] = field(init=False)

    @staticmethod
    def is_open() -> bool:
        return _current.get() is not None

    @staticmethod
    def current(user: str) -> "Watch | None":
        watch = _current.get()
        return watch if watch and watch.user == user else None

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)


def add(
    store: UserStore, thread: str, ids: Set[str], since: int | None, *, has_checkpoints: bool
) -> None:
    """Notes that a thread was shown some items, which were read after the version `since`.

    If one of them has been forgotten meanwhile, the thread is queued for purging.
    """
    if not ids:
        return
    with store.search() as view:
        new = set(ids).difference(*(note.ids for note in view.notes.get(thread, ())))
    if not new:  # Then forgetting knows of this thread already.
        return
    with store.write() as transaction:
        too_late = any(not gone.expired for gone in transaction.look_up(new)[1].values())
        too_late = too_late or (since is not None and _lost(transaction, new, since))
        transaction.append([Shown(thread=thread, ids=tuple(sorted(new)), at=datetime.now(UTC))], {})
        if has_checkpoints:
            checkpointed.note(transaction, [thread])
        if too_late and has_checkpoints:
            checkpointed.queue(transaction, [thread], renew=True)
        elif too_late:
            checkpointed.renew_stamps(transaction, [thread])


def _lost(transaction: UserTransaction, ids: Set[str], since: int) -> bool:
    """Whether a message among them has lost sentences since a version, or the graph an item."""
    for page in transaction.changes([Message, Relation, Entity], since):
        for item, *_ in page:
            if isinstance(item, Text) and item.id in ids and CUT in item.text:
                return True
            is_forgotten = isinstance(item, Forgotten) and not item.expired
            if is_forgotten and GRAPH in ids and item.kind in ("relation", "entity"):
                return True
    return False
