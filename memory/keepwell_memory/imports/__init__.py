"""Bringing in a history: a ChatGPT or Claude export, plain messages, or Keepwell's own export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from keepwell_memory import checks
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import files, formats
from keepwell_memory.imports.files import Record
from keepwell_memory.memory import Memory
from keepwell_memory.messages import parse, store
from keepwell_memory.records import Message
from keepwell_memory.scope import Scope

BATCH, BATCH_CHARACTERS = 200, 500_000


@dataclass
class Imported:
    new: int = 0
    problems: list[str] = field(default_factory=list)
    """The conversations of an export that couldn't be read. The others are in."""


def import_file(
    memory: Memory,
    user: str,
    path: checks.StrPath,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """Safe to run again: a message gets the same id each time. Progress is in bytes."""
    records = files.records(Path(path), progress)
    if not (first := next(records, None)):
        return Imported()
    records, handle = chain([first], records), memory.user(user)
    if isinstance(first.value, dict) and first.value.keys() >= {"format", "kind"}:
        into = memory if "user" in first.value else handle
        return Imported(into.restore(record.value for record in records))
    result = Imported()
    for batch in _batches(_messages(handle.scope, records, Path(path).stem, result.problems)):
        result.new += _store(handle.scope, batch)
    return result


def _messages(
    scope: Scope, records: Iterable[Record], thread: str, problems: list[str]
) -> Iterator[Message]:
    last = ""
    for number, record in enumerate(records, 1):
        try:
            read = list(_parsed(formats.messages(record.value, thread, number)))
        except InvalidInputError as error:
            if not formats.is_export(record.value):
                # Made-up ids follow from the messages before, so none may be passed over.
                raise InvalidInputError(f"{record.place}: {error}") from None
            problems.append(f"{record.place}: {error}")
            continue
        for given, message in read:
            if given.get("id") in (None, ""):
                last = _id(scope, last, message.role, message.text, str(given.get("at")))
                message = replace(message, id=last)
            yield message


def _parsed(given: Iterable[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], Message]]:
    return ((each, message) for each in given if (message := parse(each, None)))


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        size += len(message.text)
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _store(scope: Scope, batch: list[Message]) -> int:
    """Ids that count from 1 in each conversation must not hide each other."""
    with scope.read() as account:
        holders = account.get(message.id for message in batch)
    unique = []
    for message in batch:
        holder = holders.setdefault(message.id, message)
        if not isinstance(holder, Message) or (holder.thread, holder.text) != (
            message.thread,
            message.text,
        ):
            message = replace(message, id=_id(scope, message.thread, message.id, message.text))
        unique.append(message)
    return store(scope, unique)


def _id(scope: Scope, *parts: str) -> str:
    return scope.ledger.keyring.digest(repr(parts)).hex()
