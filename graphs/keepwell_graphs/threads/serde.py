"""How checkpoints become bytes."""

import zlib
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.base import CipherProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from keepwell_memory import Cipher

CIPHER = "aesgcm"
ZLIB = "zlib-"
"""The prefix of a compressed value's type. A value without it is read as LangGraph reads it."""
SMALLEST = 200
"""A value of fewer bytes isn't compressed."""
KNOWN = Path(__file__).with_name("empty_checkpoint.msgpack").read_bytes()
"""zlib's dictionary: what nearly every checkpoint has.

Stored checkpoints can't be read without it, so it never changes.
"""


class Compressed(JsonPlusSerializer):
    """LangGraph's serializer, with zlib.

    Each step of a turn saves the whole window again, and most of that is field names.
    """

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        if len(data) < SMALLEST:
            return kind, data
        compressor = zlib.compressobj(zdict=KNOWN)
        return ZLIB + kind, compressor.compress(data) + compressor.flush()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, content = data
        if kind.startswith(ZLIB):
            data = kind.removeprefix(ZLIB), zlib.decompressobj(zdict=KNOWN).decompress(content)
        return super().loads_typed(data)


class Sealed(CipherProtocol):
    """The store's cipher, in the form that LangGraph's `EncryptedSerializer` takes."""

    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return CIPHER, self._cipher.seal(plaintext)

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        return self._cipher.unseal(ciphertext)
