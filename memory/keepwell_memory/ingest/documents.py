"""Documents that an app adds by id. Each is a thread of passages."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keepwell_memory.errors import NotFoundError
from keepwell_memory.ingest import prose
from keepwell_memory.records import DOCUMENT, Fact, Message
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, facts


@dataclass(frozen=True)
class Document:
    id: str
    """For an ingested file, the id of its first passage."""
    title: str | None
    source: str | None
    metadata: Mapping[str, Any]
    at: datetime
    passages: list[str]
    """Their ids."""


def thread(id: str) -> str:
    return DOCUMENT + id


def add(store: UserStore, whole: Message) -> list[str]:
    passages = store.screen.items(prose.split(whole))
    with store.write(embed=passages) as transaction:
        prose.reconcile(transaction, [whole.thread], passages, whole.at)
        return [m.id for m in _live(transaction.find(Message, [whole.thread]))]


def remove(store: UserStore, id: str) -> None:
    with store.write() as transaction:
        if not prose.reconcile(transaction, [thread(id)], [], store.now())[1]:
            raise NotFoundError(f"There is no document with the id {id!r}.")


def update(store: UserStore, id: str, metadata: Mapping[str, Any]) -> None:
    with store.write() as transaction:
        passages = _live(transaction.find(Message, [thread(id)]))
        items = [
            each for each in transaction.get([id]).values() if isinstance(each, Message | Fact)
        ]
        if not (found := [*passages, *items]):
            raise NotFoundError(f"No message, fact or document has the id {id!r}.")
        changed = [facts.with_metadata(item, metadata) for item in found]
        transaction.put([item for item in changed if isinstance(item, Message)])
        claims.change(transaction, changed)


def current(store: UserStore) -> list[Document]:
    by_file = defaultdict(list)
    with store.search() as view:
        live = _live([item for item in view.items if isinstance(item, Message)])
        for passage in store.fence.admitted(live):
            by_file[passage.thread, passage.name, passage.source].append(passage)
    return [_document(passages) for passages in by_file.values()]


def whole(store: UserStore, id: str) -> list[Message | Fact]:
    """The item with this id or, for a document or one of its passages, all of them."""
    with store.search() as view:
        item = view.get(id)
        if item is None:
            return [*_live(view.thread(thread(id)))]
        if not (isinstance(item, Message) and _live([item])):
            return [item]
        same = (item.name, item.source)
        return [m for m in _live(view.thread(item.thread)) if (m.name, m.source) == same]


def _live(messages: list[Message]) -> list[Message]:
    passages = (m for m in messages if m.role == "document" and not m.until)
    return sorted(passages, key=lambda message: message.serial)


def _document(passages: list[Message]) -> Document:
    first, ids = passages[0], [passage.id for passage in passages]
    id = first.thread.removeprefix(DOCUMENT) if first.thread.startswith(DOCUMENT) else first.id
    return Document(id, first.name, first.source, first.metadata, first.at, ids)
