"""Values that an app keeps by namespace and key, as in LangGraph's store.

Each is a message with the role `store`: its thread is the namespace, its metadata the value, and
its text what is searched. So it is ranked, encrypted, exported and erased like the rest.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from keepwell_memory import validation
from keepwell_memory.credentials import mask
from keepwell_memory.ledger import namespaces
from keepwell_memory.ledger.namespaces import Namespace
from keepwell_memory.recall import search
from keepwell_memory.records import Message, new_id
from keepwell_memory.views import fields
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.filters import Only
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore

RANKED = 50
"""So many values are fully ranked for a query, whichever page is asked for. The rest follow."""


class Entry(NamedTuple):
    namespace: Namespace
    key: str
    value: dict[str, Any]
    created: datetime
    updated: datetime
    score: float | None = None


class Shelf:
    """Made by `UserMemory.shelf`."""

    def __init__(self, store: UserStore, shown: Callable[[Iterable[str]], None]) -> None:
        self._store, self._shown = replace(store, shared=(), fence=Fence()), shown

    def get(self, namespace: Namespace, key: str) -> Entry | None:
        """The value under `key` in `namespace`."""
        with self._store.search() as view:
            found = view.renamed_from(namespaces.thread(namespace), _given_id(key))
        self._shown(message.id for message in found)
        return _entry(max(found, key=lambda message: message.at)) if found else None

    def put(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        text: str,
        *,
        guessed: bool = False,
    ) -> None:
        """Sets the `value` under `key` in `namespace`. A query finds it by `text`, if any.

        If it is only `guessed` to be this user's, another whom the namespace names may gather it.
        If the screen withholds its text, the key is left with no value.
        """
        now = self._store.now()
        new = Message(
            thread=namespaces.thread(namespace),
            given_id=_given_id(key),
            role="store",
            text=mask(text[: validation.MAX_TEXT]) if text.strip() else "-",
            at=now,
            until=None if text.strip() else now,
            metadata=validation.as_json(dict(value), "The value", validation.MAX_TEXT),
        )
        self._replace(namespace, key, self._store.screen.item(new), guessed)

    def delete(self, namespace: Namespace, key: str) -> None:
        """Destroys the value under `key` in `namespace`, if there is one."""
        self._replace(namespace, key, None)
        self._store.ledger.database.scrub()

    def holders(self, namespace: Namespace | None = None) -> list[str]:
        """Who holds the namespaces, or this `namespace`, in which this user's id may stand."""
        with self._store.read_unchecked() as transaction:
            return namespaces.holders(
                transaction, namespaces.thread(namespace) if namespace else None
            )

    def is_a_persons(self) -> bool:
        """Whether anything but a namespace says that this is a user."""
        with self._store.read_unchecked() as transaction:
            return namespaces.is_a_person(transaction)

    def gather(self) -> None:
        """Takes over this user's values from whoever was only guessed to be their user."""
        for name in set(self.holders()) - {self._store.user}:
            other = Shelf(replace(self._store, user=name, pins={}), self._shown)
            if other.is_a_persons():
                continue
            with other._store.read() as transaction:
                theirs = namespaces.naming(transaction, self._store.user)
            with self._store.write(embed=theirs) as transaction:
                transaction.put([replace(value, id=new_id(), serial=0) for value in theirs])
                namespaces.note(transaction, {value.thread for value in theirs})
            with other._store.write() as transaction:
                namespaces.give_up(transaction, theirs)

    def namespaces(self) -> list[Namespace]:
        """Those that have a value."""
        with self._store.search() as view:
            return [namespaces.of(thread) for thread in _threads(view, ())]

    def search(
        self, prefix: Namespace, query: str | None, where: Mapping[str, Any] | None, limit: int
    ) -> list[Entry]:
        """Up to `limit` under `prefix` that pass `where`: the best for `query`, or the oldest."""
        conditions = fields.parse(where)
        with self._store.search() as view:
            threads = _threads(view, prefix)
        only = Only(where=conditions, threads=threads, roles=["store"])
        store = self._store.pinned()
        scores = _scores(store, validation.query(query), only, limit) if query and threads else {}
        with store.search() as view:
            rows = np.array([row for name in threads for row in view.thread_rows(name)], np.intp)
            rows = rows[view.fields.passing(conditions)[rows]]
            rows = rows[np.argsort(view["serial"][rows], kind="stable")][: limit + len(scores)]
            chosen = [*dict.fromkeys([*scores, *rows.tolist()])][:limit]
            found = [(m, scores.get(n)) for n in chosen if isinstance(m := view.items[n], Message)]
        self._shown(message.id for message, _ in found)
        return [_entry(message, score) for message, score in found]

    def _replace(
        self, namespace: Namespace, key: str, new: Message | None, guessed: bool = False
    ) -> None:
        self._store.views()
        with self._store.write(embed=[new] if new else []) as transaction:
            with self._store.pinned_to(transaction).search() as view:
                old = view.renamed_from(namespaces.thread(namespace), _given_id(key))
            if new and old:  # It keeps its id and its place.
                was = old.pop()
                new = replace(new, id=was.id, serial=was.serial, created=was.created or was.at)
            transaction.destroy(old)
            if new:
                transaction.put([new])
                namespaces.note(transaction, [new.thread], guessed=guessed)


def _scores(store: UserStore, query: str, only: Only, limit: int) -> dict[int, float]:
    """By row, best first. A row's score doesn't depend on `limit`, so pages don't overlap."""
    with search.matching(store, query, only) as match:
        if not match:
            return {}
        scores = {match.view.rows[hit.id]: hit.score for hit in search.search(match, RANKED)}
        rest = np.setdiff1d(np.flatnonzero(match.allowed), list(scores)).astype(np.intp)
        if limit > len(scores) and len(rest):
            plain = match.plain(rest)
            plain += min(scores.values()) - plain.max() - 1
            scores |= {int(rest[n]): float(plain[n]) for n in np.argsort(-plain, kind="stable")}
        return scores


def _given_id(key: str) -> str:
    return f"key {key}"


def _threads(view: SearchView, prefix: Namespace) -> list[str]:
    return [
        name for name in view.thread_names("store") if namespaces.of(name)[: len(prefix)] == prefix
    ]


def _entry(message: Message, score: float | None = None) -> Entry:
    key, value = str(message.given_id).removeprefix("key "), deepcopy(dict(message.metadata))
    created = message.created or message.at
    return Entry(namespaces.of(message.thread), key, value, created, message.at, score)
