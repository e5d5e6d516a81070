"""The rule for odd entries: each is named and left out, and the rest of the file comes in.

A reader handles no errors. It returns one finding, or else splits its entry into parts. Only `walk`
reads a part, so whatever a reader raises costs just the message or the memory that it was reading.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from keepwell_memory.errors import InvalidInputError, WhichPersonError
from keepwell_memory.imports.contents import Finding, LeftOut

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A piece of an entry that is yet to be read, such as one message of a conversation."""

    name: str
    read: Callable[[], "Reading"]


Parts = list[Part | LeftOut]
Reading = Finding | Parts
"""What a reader returns."""


@dataclass(frozen=True)
class Problem:
    """An entry that can't be read."""

    text: str
    """Where it is, and what is wrong with it."""


def parts(noun: str, items: Iterable[Any], read: Callable[[Any], Reading]) -> Parts:
    """A part for each of some items, with a name such as "message 3"."""
    return [Part(f"{noun} {number}", partial(read, item)) for number, item in enumerate(items, 1)]


def walk(entry: Part, take: Callable[[Finding], T]) -> Iterator[T | Problem]:
    """What `take` makes of each finding in an entry. What it or a reader raises is a problem."""
    try:
        found = entry.read()
        if not isinstance(found, list):
            yield take(found)
            return
    except WhichPersonError:
        raise
    except Exception as error:
        yield Problem(f"{entry.name}: {_cause(error)}")
        return
    for part in found:
        if isinstance(part, LeftOut):
            yield take(part)
        else:
            yield from walk(Part(f"{entry.name}: {part.name}", part.read), take)


def label(entry: Any, key: str) -> str | None:
    """An entry's id or name, or None if it has none. This is safe before the entry is read."""
    value = entry.get(key) if isinstance(entry, dict) else None
    return str(value) if isinstance(value, str | int) and value != "" else None


def _cause(error: Exception) -> str:
    if isinstance(error, InvalidInputError):
        return str(error)
    if isinstance(error, KeyError):
        return f"It lacks {error}."
    return "It isn't laid out as its format says."
