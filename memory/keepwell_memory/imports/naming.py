"""Ids and threads for messages that have none. They are made of the words, as files get moved."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from keepwell_memory.credentials import mask
from keepwell_memory.imports import legacy, plain
from keepwell_memory.imports.contents import Said
from keepwell_memory.records import Message
from keepwell_memory.views.user_store import UserStore


@dataclass(frozen=True)
class Named:
    """A message with its id and its thread."""

    message: Message
    earlier: list[Message]
    """What else an earlier import may have stored it as."""


def digest(store: UserStore, *parts: Any) -> str:
    return store.ledger.keyring.digest(repr(parts)).hex()


class Counted:
    """Makes an id of some values. The same values get another id each time."""

    def __init__(self, store: UserStore) -> None:
        self._store = store
        self._seen = Counter[int]()

    def __call__(self, *parts: Any) -> str:
        key = hash(repr(parts))
        self._seen[key] += 1
        return digest(self._store, *parts, self._seen[key])


class FileNames:
    """What the names of a file's messages are made from.

    Args:
        store: Its key goes into each name.
        head: The file's first records.
        is_readable: Says whether a plain message can be imported.
    """

    def __init__(
        self, store: UserStore, head: list[Any], is_readable: Callable[[Any], bool]
    ) -> None:
        self.store, self.is_readable = store, is_readable
        self.made_up = Counted(store)
        self.made_up_earlier = Counted(store)
        self.made_up_by_legacy = Counted(store)
        self.threads = _threads(head, lambda *parts: digest(store, *parts, 1), is_readable)
        """For messages that are in no conversation."""
        self.legacy_thread = _thread(digest(store, legacy.opening(head), 1))


class RecordNames:
    """Names the messages of one record, in their order."""

    def __init__(self, file: FileNames, record: Any) -> None:
        self._file, self._record = file, record
        self._listed = plain.listed(record) or []

    def named(self, said: Said, message: Message) -> Named:
        """`message`, which was parsed from `said`, with the names that it lacks."""
        file = self._file
        thread, *spare = self._threads
        if said.thread:
            thread, spare = message.thread, []
        new = _with_id(said, replace(message, thread=thread), file.made_up)
        others = [replace(new, thread=each) for each in spare]
        text = mask(said.formerly["text"]) if "text" in said.formerly else new.text
        others.append(replace(new, thread=said.formerly.get("thread", thread), text=text))
        earlier = [_with_id(said, old, file.made_up_earlier) for old in others if old != new]
        earlier += legacy.versions(
            new, said.raw, self._record, self._legacy_thread, file.made_up_by_legacy
        )
        return Named(new, [old for old in earlier if old != new])

    @cached_property
    def _threads(self) -> list[str]:
        if not plain.opening(self._listed):
            return self._file.threads
        return _threads(self._listed, self._file.made_up, self._file.is_readable)

    @cached_property
    def _legacy_thread(self) -> str:
        opening = legacy.opening(self._listed)
        return (
            _thread(self._file.made_up_by_legacy(opening)) if opening else self._file.legacy_thread
        )


def _threads(
    values: Sequence[Any], made_up: Callable[..., str], is_readable: Callable[[Any], bool]
) -> list[str]:
    """The name of an unnamed thread, and then any that an earlier import may have given it.

    It is named after its first message. One that can't be read may be mended for another import,
    so then it is named after the second.
    """
    first = plain.opening(values)
    second = plain.opening(value for value in values if value is not first)
    usual = _thread(made_up(first))
    spare = _thread(made_up("second", second))
    if not second:
        return [usual]
    return [usual, spare] if is_readable(first) else [spare]


def _thread(id: str) -> str:
    return f"imported {id[:12]}"


def _with_id(said: Said, message: Message, made_up: Counted) -> Message:
    if said.id not in (None, ""):
        return message
    # Whoever the user says that they are, a message of a chat is the same message.
    in_a_chat = message.role == "participant" or message.is_own_name
    who = message.name if in_a_chat else message.role
    return replace(message, id=made_up(message.thread, who, message.text, str(said.at)))
