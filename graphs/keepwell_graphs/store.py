"""LangGraph's store, on Keepwell's ledger: with its ranking, encryption and erasure."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
)

from keepwell_memory import Entry, Memory, Shelf, validation
from keepwell_memory.text import leaves

Namespace = tuple[str, ...]

NOBODY = "nobody's store"
"""The user who holds the namespaces that name none."""


def second_part(namespace: Namespace) -> str:
    return namespace[1] if len(namespace) > 1 else NOBODY


class KeepwellStore(BaseStore):
    """Pass it wherever LangGraph takes a `store`.

    Args:
        memory: Where the values are kept.
        user_of: Whose a namespace is. By default the part that is a user's id, or else the second.
    """

    def __init__(
        self, memory: Memory, *, user_of: Callable[[Namespace], str] | None = None
    ) -> None:
        self._memory, self._user_of = memory, user_of

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads among `ops` don't see its writes."""
        ops = list(ops)
        results = [self._read(op) for op in ops]
        for op in ops:
            if isinstance(op, PutOp) and op.value is None:
                self._shelf(op.namespace).delete(op.namespace, op.key)
            elif isinstance(op, PutOp) and op.value is not None:
                shelf = self._shelf(op.namespace)
                guessed = self._user_of is None
                shelf.put(op.namespace, op.key, op.value, _indexed(op), guessed=guessed)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs `batch` in a thread, so that the event loop isn't blocked."""
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            entry = self._shelf(op.namespace).get(op.namespace, op.key)
            return Item(**_fields(entry)) if entry else None
        if isinstance(op, SearchOp):
            return self._search(op)
        return self._namespaces(op) if isinstance(op, ListNamespacesOp) else None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, end = op.namespace_prefix, op.offset + op.limit
        found = [
            e for s in self._shelves(prefix) for e in s.search(prefix, op.query, op.filter, end)
        ]
        found.sort(key=lambda entry: (entry.score is None, -(entry.score or 0), entry.created))
        return [SearchItem(**_fields(e), score=e.score) for e in found[op.offset : end]]

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        every = (namespace for shelf in self._shelves(()) for namespace in shelf.namespaces())
        matching = (each for each in every if all(_matches(each, c) for c in conditions))
        return sorted({each[: op.max_depth] for each in matching})[op.offset : op.offset + op.limit]

    def _shelf(self, namespace: Namespace) -> Shelf:
        """A person who has the namespace keeps it. Anyone else was only a guess."""
        if self._user_of:
            return self._of(self._user_of(namespace))
        parts = [*namespace[1:2], *namespace[:1], *namespace[2:]]
        holders = (name for part in parts for name in self._of(part).holders(namespace))
        holder = next(holders, None)
        people = (part for part in (holder, *parts) if part and self._of(part).is_a_persons())
        user = next(people, holder or second_part(namespace))
        if holder not in (None, user):
            self._of(user).gather()
        return self._of(user)

    def _shelves(self, prefix: Namespace) -> Iterable[Shelf]:
        """Of all who may have a namespace with this prefix."""
        if self._user_of is second_part and len(prefix) > 1:
            return [self._shelf(prefix)]
        if self._user_of or not prefix:
            return map(self._of, self._memory.users())
        return map(self._of, self._of(prefix[:2][-1]).holders())

    def _of(self, user: str) -> Shelf:
        return self._memory.user(user).shelf()


def _fields(entry: Entry) -> dict[str, Any]:
    times = {"created_at": entry.created, "updated_at": entry.updated}
    return {"namespace": entry.namespace, "key": entry.key, "value": entry.value, **times}


def _indexed(op: PutOp) -> str:
    """The fields that `index` names, or else all the texts in the value, without credentials."""
    value = validation.masked(op.value)
    if op.index is None:
        return "\n".join(each for each in leaves(value) if isinstance(each, str))
    return "\n".join(text for path in op.index or () for text in get_text_at_path(value, path))


def _matches(namespace: Namespace, condition: MatchCondition) -> bool:
    way = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::way], namespace[::way], strict=False)
    return len(condition.path) <= len(namespace) and all(w in ("*", part) for w, part in pairs)
