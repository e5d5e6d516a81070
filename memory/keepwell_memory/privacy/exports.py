"""A user's whole memory as JSON-ready rows, and back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Any

from pydantic import TypeAdapter, ValidationError

from keepwell_memory import validation
from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger import checkpointed, codec, format2, namespaces
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    DIGEST,
    DOCUMENT,
    Entity,
    Fact,
    Forgotten,
    Item,
    Message,
    Relation,
    Title,
)
from keepwell_memory.text import names
from keepwell_memory.timelines import restated, settle, statements
from keepwell_memory.upkeep import work_queue
from keepwell_memory.views import traits
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims

FORMAT = 4
READABLE = (1, 2, 3, 4)

log = logging.getLogger(__name__)


def export(store: UserStore) -> Iterator[dict[str, Any]]:
    """As of one moment, in the order written. `due` is upkeep's progress."""
    with store.read() as transaction:
        rows = transaction.db.execute(transaction.items()).all()
    written = [(item, row) for row in rows if store.fence.admits(item := transaction.decode(row))]
    written.sort(key=lambda each: (_place(*each), each[1].version))
    for item, row in written:
        body = {field.name: getattr(item, field.name) for field in fields(item)}
        if isinstance(item, Message):
            del body["serial"]  # The order of the rows says the same.
        yield {"format": FORMAT, "kind": row.kind, **codec.loads(codec.dumps(body)), "due": row.due}


def _place(item: Item, row: Any) -> int:
    return item.serial if isinstance(item, Message) else int(row.version)


def restore(store: UserStore, rows: Iterable[Mapping[str, Any]]) -> int:
    """All or none, without what is there already or was forgotten. Returns how many were new."""
    read = [(*_read(position, row), row["format"]) for position, row in enumerate(rows, 1)]
    dues, given = {item.id: due for item, due, _ in read}, {item.id: item for item, *_ in read}
    given |= {
        item.id: item for item in format2.upgraded([it for it, _, format in read if format < 3])
    }
    with store.read() as transaction:
        used = transaction.used(given)
    # A digest may tell what has since been forgotten of a conversation that the store knows.
    known = {
        DIGEST + it.thread for it in given.values() if isinstance(it, Message) and it.id in used
    }
    new = [
        it for id, it in given.items() if id not in used and getattr(it, "thread", "") not in known
    ]
    new = store.screen.items(new)
    with store.write([item for item in new if isinstance(item, Message | Fact)]) as transaction:
        used = transaction.used(given)
        new = _with_known_entities(transaction, [item for item in new if item.id not in used])
        new = list(_beside_what_is_stored(transaction, new))
        transaction.put(new)
        transaction.schedule({item.id: dues.get(item.id) for item in new})
        if transaction.head.version > len(new):  # It may bear on what was there.
            claims.change(transaction, new)
        said = [item for item in new if isinstance(item, Message)]
        checkpointed.note(transaction, {m.thread for m in said if m.parent or m.recalled})
        namespaces.note(transaction, {m.thread for m in said if m.role == "store"})
        return len(new)


def _beside_what_is_stored(transaction: UserTransaction, new: list[Item]) -> Iterator[Item]:
    """Without what rests on forgotten words. A key has one value, and a document one version."""
    stated = [each for it in new if isinstance(it, Fact | Relation) for each in statements(it)]
    stored, forgotten = transaction.look_up(
        id for it in (*new, *stated) for id in getattr(it, "sources", ())
    )
    kept = {m.thread for m in new if isinstance(m, Message) and not m.spoken and m.thread}
    there = transaction.find(Message, kept)
    values = {(m.thread, m.given_id): m for m in there if m.role == "store"}
    documents = {m.thread for m in there if m.thread.startswith(DOCUMENT) and not m.until}
    titled = {title.thread for title in transaction.find(Title)}

    def stands(said: Any) -> bool:
        quotes = (
            (getattr(stored.get(id), "text", quote), quote) for id, quote in said.quotes.items()
        )
        return forgotten.keys().isdisjoint(said.sources) and all(q in text for text, q in quotes)

    for item in new:
        if isinstance(item, Fact | Relation):
            if left := tuple(filter(stands, statements(item))):
                yield from [item] if left == statements(item) else settle([restated(item, left)])[0]
        elif isinstance(item, Message) and (old := values.get((item.thread, item.given_id))):
            if old.at < item.at:
                transaction.destroy([old])
                yield item
        elif isinstance(item, Message) and item.thread in documents:
            yield replace(item, until=item.until or item.at)
        elif isinstance(item, Title):
            yield from [item] if item.thread not in titled else []
        elif forgotten.keys().isdisjoint(getattr(item, "sources", ())):
            yield item


def export_all(ledger: Ledger, store_of: Callable[[str], UserStore]) -> Iterator[dict[str, Any]]:
    yield {"format": FORMAT, "kind": "store", "keyring": ledger.locked}
    with ledger.transaction() as db:
        queued = checkpointed.pending(db, ledger.cipher)
    for user in sorted({*work_queue.everyone(ledger), *(job.user for job in queued)}):
        with ledger.read(user) as transaction:
            forgotten, in_use = transaction.forgotten(), checkpointed.in_use(transaction)
            erased = checkpointed.erased(transaction)
        threads = [job.thread for job in queued if job.user == user]
        yield {
            "user": user,
            "format": FORMAT,
            "kind": "user",
            "forgotten": [gone.id for gone in forgotten],
            "forgotten_in": {gone.id: gone.thread.hex() for gone in forgotten if gone.thread},
            "forgotten_after": {gone.id: gone.parent for gone in forgotten if gone.parent},
            "expired": [gone.id for gone in forgotten if gone.expired],
            "purge": threads,
            "checkpointed": in_use,
            "erased": erased,
        }
        yield from ({"user": user, **row} for row in export(store_of(user)))


def restore_all(
    ledger: Ledger, rows: Iterable[Mapping[str, Any]], store_of: Callable[[str], UserStore]
) -> int:
    first, new = next(rows := iter(rows), {}), 0
    if first.get("kind") != "store" or first.get("format") not in READABLE:
        raise InvalidInputError("The rows must begin as this version's `export --all` writes them.")
    if not (same_digests := ledger.adopt(first["keyring"])):
        log.warning(
            "This store isn't empty, or has another key. So it can't read the old one's encrypted "
            "threads, nor erase its vectors on a Chroma server: delete those."
        )
    for user, group in groupby(rows, lambda row: row.get("user", "")):
        store, head = store_of(user), next(group)
        if head.get("kind") != "user" or head.get("format") not in READABLE:
            raise InvalidInputError("Each user's rows must begin as `export --all` wrote them.")
        its = list(group)  # noqa: B031
        new += restore(store, its)
        queued = validation.labels(head["purge"], "A thread")
        if head["format"] < 3:  # One with nothing but a queue had been erased.
            is_erased = not (its or head["forgotten"])
            head = {**head, "erased" if is_erased else "checkpointed": dict.fromkeys(queued, ())}
        with store.write() as transaction:
            ids = validation.labels(head["forgotten"], "An id")
            used = transaction.used(ids)
            threads = head.get("forgotten_in", {}) if same_digests else {}
            after = head.get("forgotten_after", {})
            gone = [
                Forgotten(
                    id, Message.kind, bytes.fromhex(threads.get(id, "")) or None, after.get(id)
                )
                for id in ids
            ]
            gone, expired = [each for each in gone if each.id not in used], head.get("expired", [])
            transaction.destroy(gone)
            transaction.destroy([each for each in gone if each.id in set(expired)], expired=True)
            checkpointed.queue_erased(transaction, head.get("erased", {}))
            checkpointed.queue(transaction, queued, renew=True)
            in_use = validation.labels(head.get("checkpointed", ()), "A thread")
            checkpointed.note(transaction, in_use)
    return new


def _with_known_entities(transaction: UserTransaction, new: list[Item]) -> list[Item]:
    """An entity that the user has already keeps its spelling and its merges."""
    known = {entity.slot: entity.name for entity in transaction.find(Entity)}
    spelled = {item.slot: item.name for item in new if isinstance(item, Entity)} | known

    def spelling(name: str) -> str:
        if names.key(name) not in spelled:
            raise InvalidInputError(f"The entity {name!r} is named, but isn't in the export.")
        return spelled[names.key(name)]

    result: list[Item] = []
    for item in new:
        if isinstance(item, Relation):
            result.append(
                replace(item, subject=spelling(item.subject), object=spelling(item.object))
            )
        elif not isinstance(item, Entity):
            result.append(item)
        elif item.slot not in known:
            result.append(replace(item, same_as=item.same_as and spelling(item.same_as)))
    return result


def _read(position: int, row: Mapping[str, Any]) -> tuple[Item, float | None]:
    try:
        if not isinstance(row, Mapping) or str(row.get("kind")) not in codec.TYPES:
            raise InvalidInputError("It isn't a row of a Keepwell export.")
        if row.get("format") not in READABLE:
            raise InvalidInputError("It is from a newer version of Keepwell.")
        is_old_proposal = row["kind"] == "proposal" and row["format"] < 3
        item: Item = _adapter(row["kind"]).validate_python(
            format2.proposal(row) if is_old_proposal else row
        )
        validation.name(row.get("id"), "Its id")
        times = [getattr(item, field.name) for field in fields(item)] + [
            *getattr(item, "stated", ())
        ]
        if any(isinstance(time, datetime) and not time.tzinfo for time in times):
            raise InvalidInputError("A time has no offset.")
        if not getattr(item, "origins", True) or (isinstance(item, Fact) and not item.stated):
            raise InvalidInputError("It lacks its origins, or when it was stated.")
        if isinstance(item, Message) and item.role not in traits.ROLES:
            raise InvalidInputError(f"Its role is {item.role!r}.")
        if isinstance(item, Message | Fact):
            item = replace(item, text=validation.content(item.text, "Its text"))
        if isinstance(item, Fact) and item.statements:
            item = replace(
                item, statements=tuple(replace(s, text=mask(s.text)) for s in item.statements)
            )
        return item, _adapter("due").validate_python(row.get("due"))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(f"Row {position}: {first['loc']}: {first['msg']}.") from None
    except InvalidInputError as error:
        raise InvalidInputError(f"Row {position}: {error}") from None


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(codec.TYPES.get(kind, float | None))
