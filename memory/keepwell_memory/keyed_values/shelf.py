"""One user's keyed values. They are ranked, encrypted, exported and erased like the rest."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, cast

import numpy as np

from keepwell_memory.ledger import namespaces
from keepwell_memory.recall import search
from keepwell_memory.records import KeyedValue, Namespace, new_id, validation
from keepwell_memory.records.screening import Admitted
from keepwell_memory.views import fields
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import NOTHING, UserStore

RANKED = 50
"""So many values are fully ranked for a query, whichever page is asked for. The rest follow."""


class Entry(NamedTuple):
    """A value as a caller gets it, with its score if it was searched for."""

    namespace: Namespace
    key: str
    value: dict[str, Any]
    created: datetime
    updated: datetime
    score: float | None = None


class Shelf:
    """Made by `UserMemory.shelf`. In a run with a filter, it has no other project's values."""

    def __init__(self, store: UserStore, shown: Callable[[Iterable[str]], None]) -> None:
        self._store = replace(store, shared=())
        self._shown = shown

    def get(self, namespace: Namespace, key: str) -> Entry | None:
        """The value under `key` in `namespace`."""
        with self._store.search() as view:
            found = self._store.fence.admitted(view.under_key(namespace, key))
        self._shown(value.id for value in found)
        return _entry(max(found, key=lambda value: value.at)) if found else None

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
        is_searched = bool(text.strip())
        new = KeyedValue(
            namespace=tuple(namespace),
            key=key,
            value=validation.as_json(dict(value), "The value", validation.MAX_TEXT),
            text=text[: validation.MAX_TEXT] if is_searched else "-",
            at=now,
            until=None if is_searched else now,
            project=self._store.fence.project,
        )
        self._replace(namespace, key, self._store.screen.admit([new]), guessed)

    def delete(self, namespace: Namespace, key: str) -> None:
        """Destroys the value under `key` in `namespace`, if there is one."""
        self._replace(namespace, key, NOTHING)
        self._store.ledger.database.scrub()

    def holders(self, namespace: Namespace | None = None) -> list[str]:
        """Who holds the namespaces, or this `namespace`, in which this user's id may stand."""
        with self._store.read_unchecked() as transaction:
            return namespaces.holders(transaction, namespace)

    def is_a_persons(self) -> bool:
        """Whether anything but a namespace says that this is a user."""
        return _is_a_person(self._store)

    def namespaces(self) -> list[Namespace]:
        """The namespaces that have a value."""
        with self._store.search() as view:
            values = (view.in_slot(KeyedValue, slot) for slot in view.slots(KeyedValue))
            return [its[0].namespace for its in values if any(map(self._store.fence.admits, its))]

    def search(
        self, prefix: Namespace, query: str | None, where: Mapping[str, Any] | None, limit: int
    ) -> list[Entry]:
        """Up to `limit` under `prefix` that pass `where`: the best for `query`, or the oldest."""
        store = self._store.pinned()
        conditions = fields.parse(where)
        with store.search() as view:
            under = _namespaces_under(view, prefix)
            slots = map(KeyedValue.slot_of, under)
            rows = np.array(
                [r for slot in slots for r in view.slot_rows(KeyedValue, slot)], np.intp
            )
            rows = rows[view.fields.passing(conditions)[rows]]
            is_ours = view.fields.passing(store.fence.where, or_lacking=True)[rows]
            others = [view.items[row].id for row in rows[~is_ours]]
            rows = rows[is_ours]
            oldest_first = rows[np.argsort(view["serial"][rows], kind="stable")]
            scores = {}
            if query and len(rows):
                only = SearchFilter(where=conditions, namespaces=under, exclude=others)
                scores = _scores(store, validation.query(query), only, limit)
            chosen = dict.fromkeys([*scores, *oldest_first[: limit + len(scores)].tolist()])
            found = {row: cast(KeyedValue, view.items[row]) for row in list(chosen)[:limit]}
        self._shown(value.id for value in found.values())
        return [_entry(value, scores.get(row)) for row, value in found.items()]

    def gather(self) -> None:
        """Takes over this user's values from whoever was only guessed to be their user."""
        gather(self._store)

    def _replace(
        self, namespace: Namespace, key: str, admitted: Admitted[KeyedValue], guessed: bool = False
    ) -> None:
        self._store.views()  # Loaded first, so that no other writer waits for that.
        with self._store.write(admitted) as transaction:
            with self._store.pinned_to(transaction).search() as view:
                old = self._store.fence.admitted(view.under_key(namespace, key))
            for new in admitted.records:
                if old:  # The value keeps its id, its place and its project.
                    was = old.pop()
                    new = replace(new, id=was.id, serial=was.serial, project=was.project)
                    new = replace(new, created=was.created or was.at)
                transaction.put([new])
                namespaces.note(transaction, [new.namespace], guessed=guessed)
            transaction.destroy(old)


def gather(store: UserStore) -> None:
    """Takes over a user's values from whoever was only guessed to be their user."""
    with store.read_unchecked() as transaction:
        holders = set(namespaces.holders(transaction)) - {store.user}
    for holder in holders:
        other = replace(store, user=holder, pins={})
        if _is_a_person(other):
            continue
        with other.read() as transaction:
            theirs = namespaces.naming(transaction, store.user)
        with store.write(Admitted(tuple(theirs))) as transaction:  # They are stored already.
            transaction.put([replace(value, id=new_id(), serial=0) for value in theirs])
            namespaces.note(transaction, {value.namespace for value in theirs})
        with other.write() as transaction:
            namespaces.give_up(transaction, theirs)


def _is_a_person(store: UserStore) -> bool:
    with store.read_unchecked() as transaction:
        return namespaces.is_a_person(transaction)


def _scores(store: UserStore, query: str, only: SearchFilter, limit: int) -> dict[int, float]:
    """The scores by row, best first. A score doesn't depend on `limit`, so pages don't overlap."""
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


def _namespaces_under(view: SearchView, prefix: Namespace) -> list[Namespace]:
    firsts = (view.items[view.slot_rows(KeyedValue, slot)[0]] for slot in view.slots(KeyedValue))
    found = (cast(KeyedValue, value).namespace for value in firsts)
    return [namespace for namespace in found if namespace[: len(prefix)] == tuple(prefix)]


def _entry(value: KeyedValue, score: float | None = None) -> Entry:
    copy = deepcopy(dict(value.value))
    return Entry(value.namespace, value.key, copy, value.created or value.at, value.at, score)
