"""Documents that an app adds by id, and reading any document whole."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keepwell_memory.errors import NotFoundError
from keepwell_memory.ingest import prose
from keepwell_memory.records import Fact, Indexed, Message, Passage
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import facts


@dataclass(frozen=True)
class Document:
    """A document that was added, or a file that was ingested."""

    id: str
    """For an ingested file, the id of its first passage."""
    title: str | None
    source: str | None
    metadata: Mapping[str, Any]
    at: datetime
    passages: list[str]
    """The ids of its passages."""


def add(store: UserStore, whole: Passage) -> list[str]:
    """Stores a `whole` document in place of the one with its id. Returns its passages' ids."""
    admitted = store.screen.admit(prose.split(whole))
    with store.write(admitted) as transaction:
        prose.reconcile(transaction, [whole.slot], admitted.records, whole.at)
        return [passage.id for passage in _live(transaction.find(Passage, [whole.slot]))]


def remove(store: UserStore, id: str) -> None:
    with store.write() as transaction:
        _, retired, _ = prose.reconcile(
            transaction, [Passage.slot_of(document=id)], [], store.now()
        )
        if not retired:
            raise NotFoundError(f"There is no document with the id {id!r}.")


def update(store: UserStore, id: str, metadata: Mapping[str, Any]) -> None:
    """Merges into the metadata of the document, message or fact `id`."""
    with store.write() as transaction:
        passages = _live(transaction.find(Passage, [Passage.slot_of(document=id)]))
        stored = transaction.get([id]).values()
        found = [
            *passages,
            *(item for item in stored if isinstance(item, Message | Passage | Fact)),
        ]
        if not found:
            raise NotFoundError(f"No message, fact or document has the id {id!r}.")
        facts.update_metadata(transaction, found, metadata)


def current(store: UserStore) -> list[Document]:
    """The documents that aren't retired, oldest first."""
    by_file = defaultdict(list)
    with store.search() as view:
        live = _live(item for item in view.items if isinstance(item, Passage))
        for passage in store.fence.admitted(live):
            by_file[passage.slot, passage.name, passage.source].append(passage)
    return [_document(passages) for passages in by_file.values()]


def whole(store: UserStore, id: str) -> list[Indexed]:
    """The item with this id or, for a document or one of its passages, all of those."""
    with store.search() as view:
        item = view.get(id)
        if item is None:
            return [*_live(view.in_slot(Passage, Passage.slot_of(document=id)))]
        if not isinstance(item, Passage) or item.until:
            return [item]
        passages = _live(view.in_slot(Passage, item.slot))
        return [each for each in passages if (each.name, each.source) == (item.name, item.source)]


def _live(passages: Iterable[Passage]) -> list[Passage]:
    return sorted((each for each in passages if not each.until), key=lambda each: each.serial)


def _document(passages: list[Passage]) -> Document:
    first = passages[0]
    ids = [passage.id for passage in passages]
    id = first.document or first.id
    return Document(id, first.name, first.source, first.metadata, first.at, ids)
