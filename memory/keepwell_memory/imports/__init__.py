"""Bringing in a history: another program's export, plain messages, or Keepwell's own export."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError, WhichPersonError
from keepwell_memory.imports import chatgpt, files, formats, legacy, memories, plain
from keepwell_memory.imports.contents import NO_TEXT, Contents, Given
from keepwell_memory.imports.files import Record
from keepwell_memory.imports.people import Whose
from keepwell_memory.memory import Memory
from keepwell_memory.records import Message, validation
from keepwell_memory.records.screening import Admitted
from keepwell_memory.text import zones
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import titles
from keepwell_memory.writes.identity import Identities, says_the_same
from keepwell_memory.writes.messages import FIELDS, parse
from keepwell_memory.writes.messages import record as record_messages

BATCH, BATCH_CHARACTERS = 200, 500_000
MOST_PROBLEMS = 100

Read = tuple[Message, list[Message]]
"""A message, and what else 0.1.0 may have stored it as."""


@dataclass
class Imported:
    """What an import has stored, and what it has left out."""

    new: int = 0
    """Messages, facts and edges, or the items of Keepwell's own export."""
    problems: list[str] = field(default_factory=list)
    """The records that couldn't be read. The others are in."""
    facts: int = 0
    """How many of the new items are saved memories."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind, such as "messages with no text"."""
    undated: int = 0
    """The messages and memories for which the file has no date."""


def import_file(
    memory: Memory,
    user: str,
    path: validation.StrPath,
    progress: Callable[[int, int], None] = lambda done, total: None,
    embedding: Callable[[int, int], None] = lambda done, total: None,
    *,
    me: str | None = None,
    day_first: bool | None = None,
) -> Imported:
    """Imports a file. Safe to run again: a message gets the same id each time.

    Args:
        memory: The store.
        user: Whose history it is.
        path: The file, or an export's folder.
        progress: Is called with the bytes read and their total. Words find what has been read.
        embedding: Is called after that with how many texts have their vectors, and of how many.
        me: Which person in the file the user is: a name in a chat, or one of several `user_id`s.
            Where that is needed and missing, it raises `WhichPersonError`.
        day_first: Whether 04/03/24 is in March, where the file's other dates don't tell.
    """
    rest = files.records(Path(path), day_first, progress)
    head = list(islice(rest, 3))
    if not head:
        return Imported()
    records = chain(head, rest)
    handle = memory.user(user)
    first = head[0].value
    if isinstance(first, dict) and first.keys() >= {"format", "kind"}:
        into = memory if first["kind"] == "store" else handle
        return Imported(into.restore(record.value for record in records))
    whose = Whose(me, lambda: _readable(files.records(Path(path), day_first, lambda *_: None)))
    imported = _Import(handle._store, [record.value for record in head], whose).run(records)
    handle.embed_waiting(embedding)
    return imported


def _readable(records: Iterable[Record]) -> Iterator[Contents]:
    """The contents of the records that can be read. The import itself reports the others."""
    with suppress(InvalidInputError):
        for record in chain.from_iterable(map(formats.unwrapped, records)):
            with suppress(InvalidInputError):
                yield formats.read(record.value)


class _Import:
    """One run over a file's records."""

    def __init__(self, store: UserStore, head: list[Any], whose: Whose) -> None:
        self._whose = whose
        self._store, self._head = store, head
        self._opening = plain.opening(head)
        self._result = Imported()
        self._memories = memories.Memories()
        self._titles: dict[str, str] = {}
        self._latest: dict[str, datetime] = {}
        self._made_up = _id_maker(store)
        self._made_up_then = _id_maker(store)
        """Makes the ids that 0.1.0 did."""

    def run(self, records: Iterable[Record]) -> Imported:
        result, store = self._result, self._store
        each = chain.from_iterable(map(formats.unwrapped, records))
        split: set[str] = set()  # A title could give away what was forgotten in the other part.
        for batch in _batches(chain.from_iterable(map(self._messages, each))):
            known = _stored_then(store, [old for _, then in batch for old in then])
            split |= {message.thread for message, then in batch if known.intersection(then)}
            given = [new for new, then in batch if known.isdisjoint(then)]
            admitted = store.screen.admit(given)
            result.new += _store(store, admitted)
            result.left_out["messages that the screen withheld"] += admitted.results.count(None)
            threads = self._titles.keys() & {message.thread for message, _ in batch} - split
            titles.save_imported(store, {thread: self._titles.pop(thread) for thread in threads})
        standing = self._memories.standing(result.left_out)
        result.undated += sum(memory.at is None for memory in standing)
        result.facts = memories.save(store, standing)
        result.new += result.facts + memories.save_edges(store, self._memories.edges)
        result.left_out = +result.left_out
        if result.left_out.keys() == {plain.EVENTS} and not self._latest:
            raise InvalidInputError(f"No record is a message. {plain.READABLE}")
        return result

    def _messages(self, record: Record) -> Iterator[Read]:
        """A record's messages. A missing id or thread is made of the words, as files get moved."""
        found, read = self._read(record)
        self._memories.add(found)
        self._result.left_out += found.left_out + Counter(
            {NO_TEXT: len(found.messages) - len(read)}
        )
        listed = (plain.listed(record.value) or ()) if read else ()
        unnamed = self._unnamed(listed, plain.opening, self._made_up)
        unnamed_then = self._unnamed(listed, legacy.opening, self._made_up_then)
        for given, message in read:
            thread = message.thread if given["thread"] else unnamed
            # Whoever the user says that they are, a message of a chat is the same message.
            in_a_chat = message.role == "participant" or message.is_own_name
            said = (
                thread,
                message.name if in_a_chat else message.role,
                message.text,
                str(given["at"]),
            )
            id = self._made_up(*said) if given["id"] in (None, "") else message.id
            at = message.at if given["at"] else self._latest.get(thread, message.at)
            self._latest[thread] = at
            self._result.undated += not given["dated"]
            if isinstance(found.title, str):
                self._titles.setdefault(thread, found.title)
            message = replace(message, id=id, thread=thread, at=at)
            raw = given.get("raw", {})
            then = legacy.versions(message, raw, record.value, unnamed_then, self._made_up_then)
            yield message, [old for old in then if old != message]

    def _read(self, record: Record) -> tuple[Contents, list[tuple[Given, Message]]]:
        """A record's contents, and each message as given and as parsed. A bad one gives nothing."""
        try:
            found = formats.read(record.value)
            self._whose.sort(found)
            worded = (given for given in found.messages if given["content"].strip())
            return found, [
                (given, message) for given in worded if (message := _parse(given, self._store.zone))
            ]
        except WhichPersonError:
            raise
        except InvalidInputError as error:
            problems = self._result.problems
            problems.append(f"{record.place}: {error}")
            if len(problems) == MOST_PROBLEMS or (self._opening and record.value is self._opening):
                raise InvalidInputError(f"{problems[0]} The import stopped.") from None
            return Contents(), []

    def _unnamed(
        self, listed: Iterable[Any], opening: Callable[..., Any], made_up: Callable[..., str]
    ) -> str:
        inside = opening(listed)
        id = made_up(inside) if inside else _id(self._store, opening(self._head), 1)
        return f"imported {id[:12]}"


def _id_maker(store: UserStore) -> Callable[..., str]:
    seen = Counter[int]()

    def made_up(*parts: Any) -> str:
        key = hash(repr(parts))
        seen[key] += 1
        return _id(store, *parts, seen[key])

    return made_up


def _parse(given: Given, zone: tzinfo) -> Message | None:
    """A file's message as a record. It is masked already, since its id is made of its text."""
    message = parse({name: given[name] for name in FIELDS & given.keys()}, None, zone)
    if not message:
        return None
    message = replace(message, text=mask(message.text), is_own_name=bool(given.get("is_own_name")))
    if not message.at.utcoffset():  # An export's times are in UTC, wherever the user was.
        return replace(message, at=zones.fixed(message.at.astimezone(zone)))
    return message


def _batches(messages: Iterable[Read]) -> Iterator[list[Read]]:
    batch, size = [], 0
    for message, then in messages:
        batch.append((message, then))
        size += len(message.text)
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _stored_then(store: UserStore, versions: list[Message]) -> set[Message]:
    """The versions that are stored or were forgotten, under their id or else another."""
    other_id = {m: _id(store, m.thread, m.id, m.text) for m in versions}
    with store.read() as transaction:
        stored, forgotten = transaction.look_up(m.id for m in versions)
        used = transaction.used(other_id.values())
    ledger = Identities({**stored, **forgotten}.get, lambda *_: (), store.ledger.keyring.digest)
    return {m for m in versions if other_id[m] in used or ledger.find(m.thread, m.id, m.text)}


def _store(store: UserStore, admitted: Admitted[Message]) -> int:
    """Stores a batch, and returns how many were new. Ids may count from 1 in each conversation."""
    batch = admitted.records
    with store.read() as transaction:
        holders, forgotten = transaction.look_up(message.id for message in batch)
    unique = []
    for message in batch:
        holder = holders.setdefault(message.id, message)
        if message.id in forgotten:
            same = forgotten[message.id].thread in (None, transaction.digest(message.thread))
        else:
            in_thread = isinstance(holder, Message) and holder.thread == message.thread
            stored = cast(Message, holder).text if in_thread else ""
            same = in_thread and says_the_same(stored, message.text)
            if not same and says_the_same(chatgpt.without_markers(stored), message.text):
                continue  # It came in with its markers.
        if not same:
            message = replace(message, id=_id(store, message.thread, message.id, message.text))
        unique.append(message)
    return record_messages(store, Admitted(tuple(unique)), embed=False)[1]


def _id(store: UserStore, *parts: Any) -> str:
    return store.ledger.keyring.digest(repr(parts)).hex()
