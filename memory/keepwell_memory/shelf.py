"""Values that an app keeps by namespace and key, as in LangGraph's store.

Each is a message with the role `store`: its thread is the namespace, its metadata the value, and
its text what is searched. So it is ranked, encrypted, exported and erased like the rest.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from keepwell_memory import validation
from keepwell_memory.credentials import mask
from keepwell_memory.recall import search
from keepwell_memory.records import Message
from keepwell_memory.views import fields
from keepwell_memory.views.filters import Only
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore

Namespace = tuple[str, ...]

PREFIX = "store "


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
        self._store, self._shown = replace(store, shared=()), shown

    def get(self, namespace: Namespace, key: str) -> Entry | None:
        """The value under `key` in `namespace`."""
        with self._store.search() as view:
            found = view.renamed_from(_thread(namespace), _given_id(key))
        self._shown(message.id for message in found)
        return _entry(found[0]) if found else None

    def put(self, namespace: Namespace, key: str, value: Mapping[str, Any], text: str) -> None:
        """Sets the `value` under `key` in `namespace`. A query finds it by `text`, if any."""
        now = self._store.now()
        new = Message(
            thread=_thread(namespace),
            given_id=_given_id(key),
            role="store",
            text=mask(text[: validation.MAX_TEXT]) if text.strip() else "-",
            at=now,
            until=None if text.strip() else now,
            metadata=validation.as_json(dict(value), "The value", validation.MAX_TEXT),
        )
        self._replace(namespace, key, new)

    def delete(self, namespace: Namespace, key: str) -> None:
        """Destroys the value under `key` in `namespace`, if there is one."""
        self._replace(namespace, key, None)
        self._store.ledger.database.scrub()

    def namespaces(self) -> list[Namespace]:
        """Those that have a value."""
        with self._store.search() as view:
            return [_namespace(thread) for thread in _threads(view, ())]

    def search(
        self, prefix: Namespace, query: str | None, where: Mapping[str, Any] | None, limit: int
    ) -> list[Entry]:
        """Up to `limit` under `prefix` that pass `where`: the best for `query`, or the oldest."""
        conditions = fields.parse(where)
        with self._store.search() as view:
            threads = _threads(view, prefix)
        only = Only(where=conditions, threads=threads, roles=["store"])
        hits = []
        if query and threads:
            hits = search.recall(self._store, validation.query(query), limit, only)
        with self._store.search() as view:
            scores = {view.rows[hit.id]: hit.score for hit in hits if hit.id in view.rows}
            rows = np.array([row for name in threads for row in view.thread_rows(name)], np.intp)
            rows = rows[view.fields.passing(conditions)[rows]]
            rows = rows[np.argsort(view["serial"][rows], kind="stable")][: limit + len(scores)]
            chosen = [*dict.fromkeys([*scores, *rows.tolist()])][:limit]
            found = [(m, scores.get(n)) for n in chosen if isinstance(m := view.items[n], Message)]
        self._shown(message.id for message, _ in found)
        return [_entry(message, score) for message, score in found]

    def _replace(self, namespace: Namespace, key: str, new: Message | None) -> None:
        self._store.views()
        with self._store.write(embed=[new] if new else []) as transaction:
            with self._store.pinned_to(transaction).search() as view:
                old = view.renamed_from(_thread(namespace), _given_id(key))
            if not new:
                transaction.destroy(old)
            elif old:  # It keeps its id and its place.
                [was] = old
                created = was.created or was.at
                transaction.put([replace(new, id=was.id, serial=was.serial, created=created)])
            else:
                transaction.put([new])


def _thread(namespace: Namespace) -> str:
    return PREFIX + json.dumps(namespace, ensure_ascii=False)


def _given_id(key: str) -> str:
    return f"key {key}"


def _namespace(thread: str) -> Namespace:
    return tuple(json.loads(thread.removeprefix(PREFIX)))


def _threads(view: SearchView, prefix: Namespace) -> list[str]:
    return [
        name for name in view.thread_names("store") if _namespace(name)[: len(prefix)] == prefix
    ]


def _entry(message: Message, score: float | None = None) -> Entry:
    key, value = str(message.given_id).removeprefix("key "), deepcopy(dict(message.metadata))
    created = message.created or message.at
    return Entry(_namespace(message.thread), key, value, created, message.at, score)
