"""Reading an export's rows, which anyone may have written, as records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.exports.exporting import FORMAT
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.formats import format2, format3
from keepwell_memory.records import Ending, Fact, Indexed, Item, Message, Relation, validation
from keepwell_memory.writes.messages import ROLES

READABLE = range(1, FORMAT + 1)
_KINDS = {*codec.KINDS, format3.PROPOSAL} - {Ending.kind}


@dataclass
class Exported:
    """What some rows hold."""

    items: dict[str, Item] = field(default_factory=dict)
    dues: dict[str, float | None] = field(default_factory=dict)
    """By id, when upkeep next has work on an item."""
    retired: list[Mapping[str, Any]] = field(default_factory=list)
    """The rows of kinds that only earlier formats have."""


def read(rows: Iterable[Mapping[str, Any]]) -> Exported:
    """The items of any format's rows, as today's format has them. An error names the row."""
    found = Exported()
    without_statements = []
    for position, row in enumerate(rows, 1):
        try:
            _check_kind(row)
            if format3.is_retired(row):
                found.retired.append(row)
                continue
            item = _item(row)
            found.items[item.id] = item
            found.dues[item.id] = _adapter(float | None).validate_python(row.get("due"))
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInputError(f"Row {position}: {first['loc']}: {first['msg']}.") from None
        except InvalidInputError as error:
            raise InvalidInputError(f"Row {position}: {error}") from None
        if row["format"] < 3:
            without_statements.append(item)
    found.items |= {item.id: item for item in format2.upgraded(without_statements)}
    return found


def _check_kind(row: object) -> None:
    if not isinstance(row, Mapping) or str(row.get("kind")) not in _KINDS:
        raise InvalidInputError("It isn't a row of a Keepwell export.")
    if row.get("format") not in READABLE:
        raise InvalidInputError("It is from a newer version of Keepwell.")
    validation.name(row.get("id"), "Its id")


def _item(row: Mapping[str, Any]) -> Item:
    try:
        kind, data = codec.type_and_fields(row["kind"], row)
    except (KeyError, ValueError):
        raise InvalidInputError(
            f"It lacks the thread or the key that a {row['role']} has."
        ) from None
    item: Item = _adapter(kind).validate_python(data)
    values = [getattr(item, each.name) for each in fields(item)]
    if isinstance(item, Fact | Relation):
        values += item.stated
    if any(isinstance(value, datetime) and not value.tzinfo for value in values):
        raise InvalidInputError("A time has no offset.")
    if isinstance(item, Relation) and not item.origins:
        raise InvalidInputError("It lacks its origins.")
    if isinstance(item, Fact) and not item.stated:
        raise InvalidInputError("It lacks when it was stated.")
    if isinstance(item, Message) and item.role not in ROLES.values():
        raise InvalidInputError(f"Its role is {item.role!r}.")
    if isinstance(item, Indexed):
        validation.text(item.text, "Its text")
    return item


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
