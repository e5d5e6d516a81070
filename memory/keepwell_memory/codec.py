"""Records as the bytes that the ledger stores."""

import hashlib
import json
from dataclasses import fields
from datetime import datetime
from typing import Any, get_args

from keepwell_memory.records import Item

_TYPES: dict[str, type[Item]] = {type_.kind: type_ for type_ in get_args(Item)}
_TIMES = {"at", "since", "until", "confirmed", "expires"}


def to_json(item: Item) -> dict[str, Any]:
    data = {field.name: getattr(item, field.name) for field in fields(item)}
    for name, value in data.items():
        if isinstance(value, datetime):
            data[name] = value.isoformat()
        elif isinstance(value, tuple):
            data[name] = list(value)
    return data


def from_json(kind: str, data: dict[str, Any]) -> Item:
    for name, value in data.items():
        if value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif isinstance(value, list):
            data[name] = tuple(value)
    return _TYPES[kind](**data)


def encode(item: Item) -> bytes:
    return json.dumps(to_json(item), ensure_ascii=False).encode(errors="surrogatepass")


def decode(kind: str, body: bytes) -> Item:
    return from_json(kind, json.loads(body.decode(errors="surrogatepass")))


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
