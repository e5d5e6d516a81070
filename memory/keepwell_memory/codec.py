"""Records as the bytes that the ledger stores."""

import hashlib
import json
from dataclasses import fields
from datetime import datetime
from typing import get_args

from keepwell_memory.records import Item

_TYPES: dict[str, type[Item]] = {type_.kind: type_ for type_ in get_args(Item)}
_TIMES = {"at", "since", "until", "expires"}


def encode(item: Item) -> bytes:
    data = {field.name: getattr(item, field.name) for field in fields(item)}
    text = json.dumps(data, ensure_ascii=False, default=datetime.isoformat)
    return text.encode(errors="surrogatepass")


def decode(kind: str, body: bytes) -> Item:
    data = json.loads(body.decode(errors="surrogatepass"))
    for name, value in data.items():
        if value and name in _TIMES:
            data[name] = datetime.fromisoformat(value)
        elif isinstance(value, list):
            data[name] = tuple(map(datetime.fromisoformat, value) if name == "stated" else value)
    return _TYPES[kind](**data)


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
