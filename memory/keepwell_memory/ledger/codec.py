"""Records as the bytes that the ledger stores."""

import json
from dataclasses import fields
from datetime import date, datetime
from typing import Any, get_args

from keepwell_memory.records import Ending, Item, Message, StoredClaim

TYPES: dict[str, type[Item]] = {type_.kind: type_ for type_ in get_args(Item)}
ROOMY_FROM = 1_000
"""A claim this long is padded, so that further sources can be written into the same place."""
_TIMES = {"at", "since", "until", "expires", "created", "contested", "review"}
_PLAIN = {"id", "thread", "role", "name", "text", "serial", "parent", "metadata", "value"}
"""The commonest fields, which JSON has as they are."""


def dumps(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, default=_plain).encode(errors="surrogatepass")


def loads(body: bytes) -> Any:
    return json.loads(body.decode(errors="surrogatepass"))


def encode(item: Item) -> bytes:
    body = dumps(_set_fields(item))
    if isinstance(item, StoredClaim) and len(body) > ROOMY_FROM:
        return body.ljust(2 ** len(body).bit_length())
    return body


def decode(kind: str, body: bytes, version: int) -> Item:
    data = loads(body)
    if kind == Message.kind:  # It has a serial of its own only once it has been rewritten.
        data.setdefault("serial", version)
    item: Item = _record(kind, data)
    return item


def _plain(value: Any) -> Any:
    """A time, or a record within another."""
    if isinstance(value, date):
        return value.isoformat()
    return {"kind": value.kind, **_set_fields(value)}


def _set_fields(record: Any) -> dict[str, Any]:
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {
        field.name: value
        for field, value in values
        if value != field.default and (value != {} or field.name == "value")
    }


def _record(kind: str, data: dict[str, Any]) -> Any:
    for name in data.keys() - _PLAIN:
        value = data[name]
        if value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif value and name in ("on", "through"):
            data[name] = date.fromisoformat(value)
        elif name == "statement":
            data[name] = _record(value.pop("kind"), value)
        elif name in ("statements", "endings"):
            data[name] = tuple(_record(each.pop("kind"), each) for each in value)
        elif isinstance(value, list):
            data[name] = tuple(map(datetime.fromisoformat, value) if name == "stated" else value)
    return (Ending if kind == Ending.kind else TYPES[kind])(**data)
