"""Records as the bytes that the ledger stores."""

import json
from dataclasses import fields
from datetime import datetime
from typing import Any, get_args

from keepwell_memory.records import Item, Message

TYPES: dict[str, type[Item]] = {type_.kind: type_ for type_ in get_args(Item)}
_TIMES = {"at", "since", "until", "expires"}


def dumps(data: Any) -> bytes:
    text = json.dumps(data, ensure_ascii=False, default=datetime.isoformat)
    return text.encode(errors="surrogatepass")


def loads(body: bytes) -> Any:
    return json.loads(body.decode(errors="surrogatepass"))


def encode(item: Item) -> bytes:
    """Without the fields that have their default."""
    values = ((field, getattr(item, field.name)) for field in fields(item))
    return dumps({field.name: value for field, value in values if value != field.default})


def decode(kind: str, body: bytes, version: int) -> Item:
    data = loads(body)
    if kind == Message.kind:  # It has a serial of its own only once it has been rewritten.
        data.setdefault("serial", version)
    for name, value in data.items():
        if value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif isinstance(value, list):
            data[name] = tuple(map(datetime.fromisoformat, value) if name == "stated" else value)
    return TYPES[kind](**data)
