"""Which fields of a record hold someone's words. Every field that can hold text says so itself:

    source: Annotated[str | None, Holds.DETAIL] = None

Writing masks and screens by these declarations, and forgetting searches and clears by them. So
a new field needs no other code. A field that lacks one is an error at the first write.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, fields, replace
from datetime import date, datetime
from enum import Enum, auto
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from keepwell_memory.text.strings import leaves

R = TypeVar("R")

CUT = "[forgotten]"
"""Stands where words were forgotten."""
WITHHELD = "[withheld]"
"""Stands where the app's screen has kept words out."""


class Holds(Enum):
    """What a field holds, and so what becomes of it if the app's screen changes or refuses that."""

    ID = auto()
    """Ids, which are no one's words."""
    TEXT = auto()
    """What the record says. The screen may change it. If it is refused, nothing is stored."""
    NAME = auto()
    """A name that the record needs whole. If the screen changes it at all, nothing is stored."""
    DETAIL = auto()
    """Text that the screen may change. If it is refused, the record goes without."""
    LABEL = auto()
    """Labels, which are no use in part. The record goes without each that the screen changes."""
    VALUE = auto()
    """JSON, in which `WITHHELD` stands for each text that is refused."""
    EXACT_VALUE = auto()
    """JSON that is screened like a `VALUE`, but keeps its credentials and its fields' names."""
    METADATA = auto()
    """The app's own JSON. Its credentials are masked, and the screen doesn't see it."""
    AS_IS = auto()
    """A label that is stored as it is, such as the app's own key. Only forgetting looks at it."""
    RECORDS = auto()
    """Other records, which declare their own fields."""


Id = Annotated[str, Holds.ID]
OptionalId = Annotated[str | None, Holds.ID]
Ids = Annotated[tuple[str, ...], Holds.ID]
Metadata = Annotated[Mapping[str, Any], Holds.METADATA]


def declared(record: Any) -> dict[str, Holds]:
    """By name, what each of a record's fields holds, if that is words or other records."""
    kind: Any = type(record)
    return _declared_by(kind)


@cache
def _declared_by(kind: Any) -> dict[str, Holds]:
    hints = get_type_hints(kind, include_extras=True)
    found = {}
    for field in fields(kind):
        hint = hints[field.name]
        if get_origin(hint) is Annotated:
            found[field.name] = get_args(hint)[1]
        elif _can_hold_text(hint):
            raise TypeError(f"Say what {kind.__name__}.{field.name} holds: see records/words.py.")
    return {name: holds for name, holds in found.items() if holds is not Holds.ID}


def _can_hold_text(hint: Any) -> bool:
    if hint in (bool, int, float, date, datetime, NoneType, ...) or get_origin(hint) is Literal:
        return False
    return not get_args(hint) or any(map(_can_hold_text, get_args(hint)))


def parts(record: Any, besides: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """The words in a record and in those within it, each after its place.

    A place is a field's name or, for an entry of a mapping, such as "metadata.customer".

    Args:
        record: Of any type.
        besides: The names of fields to pass over.
    """
    for name, holds in declared(record).items():
        value = getattr(record, name)
        if not value or name in besides:
            continue
        if holds is Holds.RECORDS:
            for inner in value if isinstance(value, tuple) else [value]:
                yield from parts(inner, besides)
        elif isinstance(value, Mapping):
            yield from ((f"{name}.{key}", entry) for key, entry in value.items())
        else:
            yield name, value


def strings(record: Any) -> set[str]:
    """Every text in a record's words, with the keys of its mappings."""
    found = set()
    for place, value in parts(record):
        found.add(place.partition(".")[2])
        found.update(leaf for leaf in leaves(value, keys=True) if isinstance(leaf, str))
    return found


def text_of(value: Any) -> str:
    """All the words and numbers of one of a record's `parts`."""
    return " ".join(str(leaf) for leaf in leaves(value) if leaf is not None)


def all_of(record: Any, besides: Collection[str] = ()) -> str:
    """A record's `parts` as one text."""
    return " ".join([text_of(value) for _, value in parts(record, besides)])


def cleared(record: R, places: Collection[str]) -> R:
    """A record without the words in some of its places. A `DETAIL` shows that it was cut."""
    changes: dict[str, Any] = {}
    for name, holds in declared(record).items():
        value = getattr(record, name)
        if not value:
            continue
        if isinstance(value, Mapping) and name not in places:
            changes[name] = {k: v for k, v in value.items() if f"{name}.{k}" not in places}
        elif name in places:
            changes[name] = CUT if holds is Holds.DETAIL else default(record, name)
    return replace(record, **changes)  # type: ignore[type-var]


def default(record: Any, name: str) -> Any:
    """What a field has when a record goes without it."""
    field = record.__dataclass_fields__[name]
    return field.default if field.default_factory is MISSING else field.default_factory()
