"""How checkpoints become bytes."""

import zlib
from typing import Any

from langgraph.checkpoint.serde.base import CipherProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from keepwell_memory import Cipher

CIPHER = "aesgcm"
ZLIB = "zlib-"
"""Before the name of a compressed value's type. Other values are read as ever."""
SMALLEST = 2_000


class Compressed(JsonPlusSerializer):
    """Each step of a turn saves the whole window again, and most of that is field names."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kind, data = super().dumps_typed(obj)
        return (kind, data) if len(data) < SMALLEST else (ZLIB + kind, zlib.compress(data, 3))

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        kind, content = data
        if kind.startswith(ZLIB):
            data = kind.removeprefix(ZLIB), zlib.decompress(content)
        return super().loads_typed(data)


class Sealed(CipherProtocol):
    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return CIPHER, self._cipher.seal(plaintext)

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        return self._cipher.unseal(ciphertext)
