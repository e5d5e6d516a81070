"""A user's whole memory as JSON-ready rows, and back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import purge_queue
from keepwell_memory.records import Entity, Fact, Forgotten, Item, Message, Relation
from keepwell_memory.text import names
from keepwell_memory.upkeep import work_queue
from keepwell_memory.views import traits
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import timelines

C = TypeVar("C", Fact, Relation)

FORMAT = 2
READABLE = (1, 2)

log = logging.getLogger(__name__)


def export(store: UserStore) -> Iterator[dict[str, Any]]:
    """As of one moment, in the order written. `due` is upkeep's progress."""
    with store.read() as transaction:
        rows = transaction.db.execute(transaction.items()).all()
    written = [(transaction.decode(row), row) for row in rows]
    written.sort(key=lambda each: (getattr(each[0], "serial", each[1].version), each[1].version))
    for item, row in written:
        body = {field.name: getattr(item, field.name) for field in fields(item)}
        body.pop("serial", None)  # The order of the rows says the same.
        yield {"format": FORMAT, "kind": row.kind, **codec.loads(codec.dumps(body)), "due": row.due}


def restore(store: UserStore, rows: Iterable[Mapping[str, Any]]) -> int:
    """All or none, without what is there already or was forgotten. Returns how many were new."""
    read = {item.id: (item, due) for item, due in map(_read, enumerate(rows, 1))}
    with store.read() as transaction:
        used = transaction.used(read)
    new = [item for id, (item, _) in read.items() if id not in used]
    with store.write(
        embed=[item for item in new if isinstance(item, Message | Fact)]
    ) as transaction:
        before, used = transaction.head.version, transaction.used(read)
        cited = (id for item in new for id in getattr(item, "sources", ()))
        forgotten = set(transaction.look_up(cited)[1])
        new = [item for item in new if item.id not in used and not _came_only_from(forgotten, item)]
        new = _with_known_entities(transaction, new)
        facts, edges = _clashing(transaction, Fact, new), _clashing(transaction, Relation, new)
        clashing = {claim.id for claim in (*facts, *edges)}
        transaction.put(whole := [item for item in new if item.id not in clashing])
        transaction.schedule({item.id: read[item.id][1] for item in whole})
        timelines.add(transaction, Fact, facts)
        timelines.add(transaction, Relation, edges)
        return transaction.head.version - before


def export_all(ledger: Ledger, store_of: Callable[[str], UserStore]) -> Iterator[dict[str, Any]]:
    yield {"format": FORMAT, "kind": "store", "keyring": ledger.locked}
    queued = purge_queue.pending(ledger)
    for user in sorted({*work_queue.everyone(ledger), *(job.user for job in queued)}):
        with ledger.read(user) as transaction:
            forgotten = transaction.forgotten()
        threads = [job.thread for job in queued if job.user == user]
        yield {
            "user": user,
            "format": FORMAT,
            "kind": "user",
            "forgotten": [gone.id for gone in forgotten],
            "forgotten_in": {gone.id: gone.thread.hex() for gone in forgotten if gone.thread},
            "purge": threads,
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
        new += restore(store, group)  # noqa: B031
        with store.write() as transaction:
            ids = validation.labels(head["forgotten"], "An id")
            used = transaction.used(ids)
            threads = head.get("forgotten_in", {}) if same_digests else {}
            gone = [
                Forgotten(id, Message.kind, bytes.fromhex(threads.get(id, "")) or None)
                for id in ids
            ]
            transaction.destroy([each for each in gone if each.id not in used])
            purge_queue.queue(transaction, validation.labels(head["purge"], "A thread"), renew=True)
    return new


def _came_only_from(ids: set[str], item: Item) -> bool:
    sources = getattr(item, "sources", ())
    return bool(sources) and ids.issuperset(sources)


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


def _clashing(transaction: UserTransaction, kind: type[C], new: list[Item]) -> list[C]:
    """The open claims in slots that are in use. They must take their place on those timelines."""
    candidates = [item for item in new if isinstance(item, kind) and not (item.until or item.aside)]
    taken = {claim.slot for claim in transaction.find(kind, (claim.slot for claim in candidates))}
    return [claim for claim in candidates if claim.slot in taken]


def _read(numbered: tuple[int, Mapping[str, Any]]) -> tuple[Item, float | None]:
    position, row = numbered
    try:
        if not isinstance(row, Mapping) or str(row.get("kind")) not in codec.TYPES:
            raise InvalidInputError("It isn't a row of a Keepwell export.")
        if row.get("format") not in READABLE:
            raise InvalidInputError("It is from a newer version of Keepwell.")
        item: Item = _adapter(row["kind"]).validate_python(row)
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
        return item, _adapter("due").validate_python(row.get("due"))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(f"Row {position}: {first['loc']}: {first['msg']}.") from None
    except InvalidInputError as error:
        raise InvalidInputError(f"Row {position}: {error}") from None


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(codec.TYPES.get(kind, float | None))
