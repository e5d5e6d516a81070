"""Bringing in a history: a ChatGPT or Claude export, plain messages, or Keepwell's own export."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import files, formats
from keepwell_memory.imports.files import Record
from keepwell_memory.memory import Memory
from keepwell_memory.records import Message
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes.identity import says_the_same
from keepwell_memory.writes.messages import record as record_messages

BATCH, BATCH_CHARACTERS = 200, 500_000
MOST_PROBLEMS = 100


@dataclass
class Imported:
    new: int = 0
    problems: list[str] = field(default_factory=list)
    """The records that couldn't be read. The others are in."""


def import_file(
    memory: Memory,
    user: str,
    path: validation.StrPath,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """Safe to run again: a message gets the same id each time. Progress is in bytes."""
    rest = files.records(Path(path), progress)
    if not (head := list(islice(rest, 3))):
        return Imported()
    records, handle, first = chain(head, rest), memory.user(user), head[0].value
    if isinstance(first, dict) and first.keys() >= {"format", "kind"}:
        into = memory if first["kind"] == "store" else handle
        return Imported(into.restore(record.value for record in records))
    result, opening = Imported(), formats.opening(record.value for record in head)
    for batch in _batches(_messages(handle._store, records, opening, result.problems)):
        result.new += _store(handle._store, batch)
    return result


def _messages(
    store: UserStore, records: Iterable[Record], opening: Any, problems: list[str]
) -> Iterator[Message]:
    """A missing id or thread is made from what was said, since files get renamed and reordered."""
    seen = Counter[int]()

    def made_up(*parts: Any) -> str:
        seen[key := hash(repr(parts))] += 1
        return _id(store, *parts, seen[key])

    loose = f"imported {_id(store, opening, 1)[:12]}"
    for record in records:
        try:
            read = formats.messages(record.value)
        except InvalidInputError as error:
            problems.append(f"{record.place}: {error}")
            if len(problems) == MOST_PROBLEMS or (opening and record.value is opening):
                raise InvalidInputError(f"{problems[0]} The import stopped.") from None
            continue
        inside = formats.opening(formats.listed(record.value) or ())
        unnamed = f"imported {made_up(inside)[:12]}" if inside else loose
        for given, message in read:
            thread = message.thread if given["thread"] else unnamed
            said = thread, message.role, message.text, str(given["at"])
            id = made_up(*said) if given["id"] in (None, "") else message.id
            yield replace(message, id=id, thread=thread)


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        size += len(message.text)
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _store(store: UserStore, batch: list[Message]) -> int:
    """Ids that count from 1 in each conversation must not hide each other."""
    with store.read() as transaction:
        holders, forgotten = transaction.look_up(message.id for message in batch)
    unique = []
    for message in batch:
        holder = holders.setdefault(message.id, message)
        if message.id in forgotten:
            same = forgotten[message.id].thread in (None, transaction.digest(message.thread))
        else:
            in_thread = isinstance(holder, Message) and holder.thread == message.thread
            same = in_thread and says_the_same(cast(Message, holder).text, message.text)
        if not same:
            message = replace(message, id=_id(store, message.thread, message.id, message.text))
        unique.append(message)
    return record_messages(store, unique)[1]


def _id(store: UserStore, *parts: Any) -> str:
    return store.ledger.keyring.digest(repr(parts)).hex()
