"""Bringing in a history: another program's export, plain messages, or Keepwell's own export."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import chatgpt, files, formats, memories, naming, plain
from keepwell_memory.imports.contents import NO_TEXT, Edge, Finding, LeftOut, Said, SavedMemory
from keepwell_memory.imports.entries import Problem, walk
from keepwell_memory.imports.files import Record
from keepwell_memory.imports.naming import Named
from keepwell_memory.imports.people import Whose
from keepwell_memory.imports.times import FileTimes
from keepwell_memory.memory import Memory
from keepwell_memory.records import Message, validation
from keepwell_memory.records.screening import Admitted
from keepwell_memory.text import zones
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import titles
from keepwell_memory.writes.identity import Identities, says_the_same
from keepwell_memory.writes.messages import parse
from keepwell_memory.writes.messages import record as record_messages

BATCH, BATCH_CHARACTERS = 200, 500_000
MOST_PROBLEMS = 100
"""How many are listed. All are counted."""
UNREADABLE = "entries that can't be read"


@dataclass
class Imported:
    """What an import has stored, and what it has left out."""

    new: int = 0
    """Messages, facts and edges, or the items of Keepwell's own export."""
    problems: list[str] = field(default_factory=list)
    """Where and why an entry couldn't be read, for up to 100. `left_out` counts them all."""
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
    values = [record.value for record in head]
    if own := next(filter(_is_own_row, values), None):
        into = memory if own["kind"] == "store" else handle
        return Imported(into.restore(map(_own_row, records)))
    everything = partial(_readable, Path(path), day_first)
    times = FileTimes(day_first, lambda: (m.at for m in everything() if isinstance(m, Said)))
    imported = _Import(handle._store, values, Whose(me, everything), times).run(records)
    handle.embed_waiting(embedding)
    return imported


def _is_own_row(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"format", "kind"}


def _own_row(record: Record) -> Any:
    """A row of Keepwell's own export, which goes in whole or not at all."""
    if isinstance(record.value, InvalidInputError):
        raise InvalidInputError(f"{record.place}: {record.value}")
    return record.value


def _readable(path: Path, day_first: bool | None) -> Iterator[Finding]:
    """All that can be read in a file. The import itself reports the rest."""
    records = files.records(path, day_first, lambda done, total: None)
    with suppress(InvalidInputError):
        for record in chain.from_iterable(map(formats.unwrapped, records)):
            found = walk(formats.entry(record), lambda finding: finding)
            yield from (each for each in found if not isinstance(each, Problem))


class _Import:
    """One run over a file's records."""

    def __init__(self, store: UserStore, head: list[Any], whose: Whose, times: FileTimes) -> None:
        self._store, self._whose, self._times = store, whose, times
        self._result = Imported()
        self._memories = memories.Memories()
        self._titles: dict[str, str] = {}
        self._latest: dict[str, datetime] = {}
        self._has_content = False
        self._names = naming.FileNames(store, head, self._is_readable)

    def run(self, records: Iterable[Record]) -> Imported:
        result, store = self._result, self._store
        each = chain.from_iterable(map(formats.unwrapped, records))
        split: set[str] = set()  # A title could give away what was forgotten in the other part.
        for batch in _batches(chain.from_iterable(map(self._messages, each))):
            known = _stored_then(store, [old for named in batch for old in named.earlier])
            split |= {named.message.thread for named in batch if known.intersection(named.earlier)}
            admitted = store.screen.admit(n.message for n in batch if known.isdisjoint(n.earlier))
            result.new += _store(store, admitted)
            result.left_out["messages that the screen withheld"] += admitted.results.count(None)
            threads = self._titles.keys() & {named.message.thread for named in batch} - split
            titles.save_imported(store, {thread: self._titles.pop(thread) for thread in threads})
        standing = self._memories.standing(result.left_out, store.now())
        result.undated += sum(memory.at is None for memory in standing)
        result.facts = memories.save(store, standing)
        result.new += result.facts + memories.save_edges(store, self._memories.edges)
        result.left_out = +result.left_out
        self._refuse_another_kind_of_file()
        return result

    def _refuse_another_kind_of_file(self) -> None:
        """Raises if the file has only entries that can't be read, or that aren't messages."""
        if self._has_content:
            return
        if problems := self._result.problems:
            raise InvalidInputError(f"{problems[0]} The import stopped, with nothing to import.")
        if self._result.left_out.keys() == {plain.EVENTS}:
            raise InvalidInputError(f"No record is a message. {plain.READABLE}")

    def _messages(self, record: Record) -> Iterator[Named]:
        """A record's messages. All else that it has is gathered or counted."""
        take = partial(self._take, naming.RecordNames(self._names, record.value))
        for taken in walk(formats.entry(record), take):
            if isinstance(taken, Named):
                yield taken
            elif isinstance(taken, LeftOut):
                self._result.left_out[taken.kind] += taken.count
            elif isinstance(taken, Problem):
                self._result.left_out[UNREADABLE] += 1
                if len(self._result.problems) < MOST_PROBLEMS:
                    self._result.problems.append(taken.text)

    def _take(self, names: naming.RecordNames, found: Finding) -> Named | LeftOut | None:
        """Checks a finding. A message is returned, and a memory is gathered for later."""
        found = self._whose.sort(found)
        if isinstance(found, LeftOut):
            return found
        if isinstance(found, Said | SavedMemory) and not found.text.strip():
            return LeftOut(NO_TEXT)
        named = None
        if isinstance(found, Said):
            named = self._named(names, found)
        elif isinstance(found, Edge):
            self._memories.add(memories.as_relation(self._store, found))
        else:
            self._memories.add(found)
        self._has_content = True
        return named

    def _named(self, names: naming.RecordNames, said: Said) -> Named:
        """A message as it is stored. One with no time takes that of the one before it."""
        said = replace(said, at=self._times.read(said.at))
        named = names.named(said, _parse(said, self._store.zone))
        thread, at = named.message.thread, named.message.at
        if not said.at:
            at = self._latest.get(thread, at)
        self._latest[thread] = at
        self._result.undated += not (said.at and said.has_own_time)
        if isinstance(said.title, str):
            self._titles.setdefault(thread, said.title)
        return replace(named, message=replace(named.message, at=at))

    def _is_readable(self, value: Any) -> bool:
        """Whether a plain message can be imported."""

        def check(found: Finding) -> None:
            if isinstance(found, Said) and found.text.strip():
                _parse(replace(found, at=self._times.read(found.at)), self._store.zone)

        checked = walk(formats.entry(Record("", value)), check)
        return not any(isinstance(each, Problem) for each in checked)


def _parse(said: Said, zone: tzinfo) -> Message:
    """A file's message as a record. It is masked already, since its id is made of its text."""
    given = {name: getattr(said, name) for name in ("id", "thread", "role", "name", "at")}
    message = cast(Message, parse(given | {"content": said.text}, None, zone))
    message = replace(message, text=mask(message.text), is_own_name=said.is_own_name)
    if not message.at.utcoffset():  # An export's times are in UTC, wherever the user was.
        return replace(message, at=zones.fixed(message.at.astimezone(zone)))
    return message


def _batches(messages: Iterable[Named]) -> Iterator[list[Named]]:
    batch, size = [], 0
    for named in messages:
        batch.append(named)
        size += len(named.message.text)
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _stored_then(store: UserStore, versions: list[Message]) -> set[Message]:
    """The versions that are stored or were forgotten, under their id or else another."""
    other_id = {m: naming.digest(store, m.thread, m.id, m.text) for m in versions}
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
            message = replace(
                message, id=naming.digest(store, message.thread, message.id, message.text)
            )
        unique.append(message)
    return record_messages(store, Admitted(tuple(unique)), embed=False)[1]
