"""Records as the bytes that the ledger stores."""

import json
from dataclasses import fields
from datetime import date, datetime
from typing import Any, get_args

from keepwell_memory.records import Claim, Item, Message

TYPES: dict[str, type[Item]] = {type_.kind: type_ for type_ in get_args(Item)}
ROOMY_FROM = 1_000
"""A claim this long is padded, so that further sources can be written into the same place."""
_TIMES = {"at", "since", "until", "expires", "created"}


def dumps(data: Any) -> bytes:
    text = json.dumps(data, ensure_ascii=False, default=lambda time: time.isoformat())
    return text.encode(errors="surrogatepass")


def loads(body: bytes) -> Any:
    return json.loads(body.decode(errors="surrogatepass"))


def encode(item: Item) -> bytes:
    """Without the fields that have their default."""
    values = ((field, getattr(item, field.name)) for field in fields(item))
    data = {field.name: value for field, value in values if value != field.default}
    if not data.get("metadata", True):
        del data["metadata"]
    body = dumps(data)
    if isinstance(item, Claim) and len(body) > ROOMY_FROM:
        return body.ljust(2 ** len(body).bit_length())
    return body


def decode(kind: str, body: bytes, version: int) -> Item:
    data = loads(body)
    if kind == Message.kind:  # It has a serial of its own only once it has been rewritten.
        data.setdefault("serial", version)
    for name, value in data.items():
        if value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif value and name in ("on", "through"):
            data[name] = date.fromisoformat(value)
        elif isinstance(value, list):
            data[name] = tuple(map(datetime.fromisoformat, value) if name == "stated" else value)
    return TYPES[kind](**data)
