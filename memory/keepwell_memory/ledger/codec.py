"""Records as JSON: the bytes that the ledger stores, and the rows of an export.

In JSON, a passage, a keyed value and a digest each have the fields of a message, with a role of
their own, and a lesson is a fact with a flag. Only this module knows that.
"""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields
from datetime import date, datetime
from typing import Any

from keepwell_memory.records import (
    Digest,
    Ending,
    Entity,
    Fact,
    Item,
    KeyedValue,
    Lesson,
    Message,
    Passage,
    Relation,
    Shown,
    StoredClaim,
    Text,
    Title,
)

ROOMY_FROM = 1_000
"""A claim this long is padded, so that further sources can be written into the same place."""
KINDS: dict[str, Any] = {
    each.kind: each for each in (Message, Fact, Relation, Ending, Entity, Title, Shown)
}
_TIMES = {"at", "since", "until", "expires", "created", "contested", "review", "starts"}
_DAYS = {"on", "through", "deadline", "succeeded_on", "only_on"}
_PLAIN = {"id", "thread", "role", "name", "text", "serial", "parent", "metadata", "value"}
"""The commonest fields, which JSON has as they are."""
_KEY_PREFIX = "key "
_EXPORTED_MESSAGE = {
    **{field.name: field.default for field in fields(Message) if field.default is not MISSING},
    "created": None,
    "sources": (),
}
"""Every text's row in an export has at least these fields."""


def dumps(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, default=_plain).encode(errors="surrogatepass")


def loads(body: bytes) -> Any:
    return json.loads(body.decode(errors="surrogatepass"))


def encode(item: Item) -> bytes:
    body = dumps(_as_stored(item, _set_fields(item)))
    if isinstance(item, StoredClaim) and len(body) > ROOMY_FROM:
        return body.ljust(2 ** len(body).bit_length())
    return body


def decode(kind: str, body: bytes, version: int) -> Item:
    data = loads(body)
    if kind == Message.kind:  # A text has a serial of its own only once it has been rewritten.
        data.setdefault("serial", version)
    item: Item = _record(kind, data)
    return item


def exported(item: Item) -> dict[str, Any]:
    """An item as an export has it, with every field."""
    data = _as_stored(item, {field.name: getattr(item, field.name) for field in fields(item)})
    if isinstance(item, Text):
        data = _EXPORTED_MESSAGE | data
        del data["serial"]  # The order of the rows says the same.
    row: dict[str, Any] = loads(dumps(data))
    return row


def type_and_fields(kind: str, row: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """The record type of a stored or exported row, and the row with that type's own fields."""
    if kind == Fact.kind and row.get("lesson"):
        return Lesson, {name: value for name, value in row.items() if name != "lesson"}
    role = row.get("role")
    if kind != Message.kind or role not in (Passage.role, KeyedValue.role, Digest.role):
        return KINDS[kind], row
    data = dict(row)
    del data["role"]
    slot = str(data.pop("thread"))
    if role == Digest.role:
        return Digest, data | {"thread": slot.removeprefix(Digest.slot_of(""))}
    if role == KeyedValue.role:
        data["namespace"] = json.loads(slot.partition(" ")[2])
        data["key"] = str(data.pop("given_id")).removeprefix(_KEY_PREFIX)
        data["value"] = data.pop("metadata", {})
        return KeyedValue, data
    if slot.startswith(prefix := Passage.slot_of(document="")):
        return Passage, data | {"document": slot.removeprefix(prefix)}
    return Passage, data | {"origin": slot.removeprefix(Passage.slot_of(origin=""))}


def _as_stored(item: Item, data: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `type_and_fields`."""
    if isinstance(item, Lesson):
        return data | {"lesson": True}
    if isinstance(item, Message) or not isinstance(item, Text):
        return data
    own = ("document", "origin", "namespace", "key", "value")
    data = {name: value for name, value in data.items() if name not in own}
    if isinstance(item, KeyedValue):
        data |= {"given_id": _KEY_PREFIX + item.key, "metadata": item.value}
    return data | {"role": item.role, "thread": item.slot}


def _plain(value: Any) -> Any:
    """A time, or a record within another, as JSON has it."""
    if isinstance(value, date):
        return value.isoformat()
    return {"kind": value.kind, **_as_stored(value, _set_fields(value))}


def _set_fields(record: Any) -> dict[str, Any]:
    """A record's fields, without those that have their default."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {
        field.name: value
        for field, value in values
        if value != field.default and (value != {} or field.name == "value")
    }


def _record(kind: str, stored: Mapping[str, Any]) -> Any:
    type_, found = type_and_fields(kind, stored)
    data: Any = found
    for name in data.keys() - _PLAIN:
        value = data[name]
        if name not in type_.__dataclass_fields__ and not value:
            del data[name]  # Format 1 wrote all of a message's fields, also the empty ones.
        elif value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif value and name in _DAYS:
            data[name] = date.fromisoformat(value)
        elif name in ("statements", "endings"):
            data[name] = tuple(_record(each.pop("kind"), each) for each in value)
        elif name == "stated":
            data[name] = tuple(map(datetime.fromisoformat, value))
        elif name == "skipped":
            data[name] = tuple(map(date.fromisoformat, value))
        elif isinstance(value, list):
            data[name] = tuple(value)
    return type_(**data)
