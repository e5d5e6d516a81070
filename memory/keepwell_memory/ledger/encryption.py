"""Encryption at rest, and the keyed digests by which rows are looked up.

A store has random secrets of its own, in a keyring. The user's key encrypts only that.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from keepwell_memory.errors import StoreError

NONCE = 12


class Cipher:
    """AES-256-GCM or, with no secret, nothing."""

    def __init__(self, secret: bytes) -> None:
        self._aead = AESGCM(secret) if secret else None

    def seal(self, data: bytes, owner: str = "") -> bytes:
        """Encrypts data to open only for the same `owner`, so no row can move to another user."""
        if not self._aead:
            return data
        nonce = os.urandom(NONCE)
        return nonce + self._aead.encrypt(nonce, data, owner.encode())

    def unseal(self, data: bytes, owner: str = "") -> bytes:
        if not self._aead:
            return data
        try:
            return self._aead.decrypt(data[:NONCE], data[NONCE:], owner.encode())
        except InvalidTag:
            raise StoreError("Stored data can't be decrypted: it has been damaged.") from None


@dataclass(frozen=True, repr=False)
class Keyring:
    lookups: bytes
    content: bytes = b""
    threads: bytes = b""
    """For checkpoints, which are kept outside the ledger."""

    @classmethod
    def new(cls, key: str | None, old: "Keyring | None" = None) -> Self:
        lookups = old.lookups if old else os.urandom(32)
        if key is None:
            return cls(lookups)
        return cls(lookups, os.urandom(32), (old and old.threads) or os.urandom(32))

    def lock(self, key: str | None) -> str:
        salt = os.urandom(16) if key else b""
        secrets = _from_key(key, salt).seal(self.lookups + self.content + self.threads)
        return json.dumps({"salt": salt.hex(), "secrets": secrets.hex()})

    @classmethod
    def unlock(cls, locked: str, key: str | None) -> Self:
        salt, sealed = (bytes.fromhex(json.loads(locked)[part]) for part in ("salt", "secrets"))
        if salt and not key:
            raise StoreError("This store is encrypted. Give its key, as KEEPWELL_KEY or `key=`.")
        if key and not salt:
            raise StoreError(
                "A key was given, but this store isn't encrypted. "
                "Encrypt it with `keepwell rekey` or `Memory.rekey`."
            )
        try:
            secrets = _from_key(key, salt).unseal(sealed)
        except StoreError:
            raise StoreError("The key is wrong for this store.") from None
        return cls(secrets[:32], secrets[32:64], secrets[64:])

    def digest(self, text: str) -> bytes:
        data = text.encode(errors="surrogatepass")
        return hashlib.blake2b(data, digest_size=16, key=self.lookups).digest()


def _from_key(key: str | None, salt: bytes) -> Cipher:
    if not key:
        return Cipher(b"")
    return Cipher(Scrypt(salt, 32, n=2**16, r=8, p=1).derive(key.encode(errors="surrogatepass")))
