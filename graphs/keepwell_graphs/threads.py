"""Where the command line and the dev server keep their threads: beside the ledger."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager

import aiosqlite
from langgraph.checkpoint.serde.base import CipherProtocol, SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from keepwell_memory import Memory
from keepwell_memory.cipher import Cipher
from keepwell_memory.database import LOCK_TIMEOUT, private_file

FILE = "threads.db"
CIPHER = "aesgcm"


class Saver(AsyncSqliteSaver):
    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """The server needs this to roll a run back."""
        of_run = "FROM checkpoints WHERE json_extract(CAST(metadata AS TEXT), '$.run_id') = ?"
        ids = [(str(id),) for id in run_ids]
        await self.setup()
        async with self.lock:
            written = f"DELETE FROM writes WHERE checkpoint_id IN (SELECT checkpoint_id {of_run})"
            await self.conn.executemany(written, ids)
            await self.conn.executemany(f"DELETE {of_run}", ids)
            await self.conn.commit()


class _Sealed(CipherProtocol):
    def __init__(self, secret: bytes) -> None:
        self._cipher = Cipher(secret)

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return CIPHER, self._cipher.seal(plaintext)

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        return self._cipher.unseal(ciphertext)


def serializer(memory: Memory) -> SerializerProtocol | None:
    """For any checkpointer's `serde=`: it encrypts if the store does."""
    secret = memory.ledger.keyring.threads
    return EncryptedSerializer(_Sealed(secret)) if secret else None


@asynccontextmanager
async def open_async(memory: Memory) -> AsyncIterator[AsyncSqliteSaver]:
    path = await asyncio.to_thread(private_file, memory.ledger.database.folder, FILE)
    async with aiosqlite.connect(path, timeout=LOCK_TIMEOUT) as connection:
        await connection.execute("PRAGMA secure_delete = ON")
        yield Saver(connection, serde=serializer(memory))


@contextmanager
def open_sync(memory: Memory) -> Iterator[SqliteSaver]:
    """For upkeep, which has no event loop."""
    path = private_file(memory.ledger.database.folder, FILE)
    with closing(sqlite3.connect(path, LOCK_TIMEOUT, check_same_thread=False)) as connection:
        yield SqliteSaver(connection, serde=serializer(memory))


def encrypt_old(memory: Memory) -> None:
    """Encrypts the checkpoints from before the store had a key."""
    with open_sync(memory) as saver:
        saver.setup()
        saver.conn.create_function("seal", 1, Cipher(memory.ledger.keyring.threads).seal)
        for table, column in ("checkpoints", "checkpoint"), ("writes", "value"):
            saver.conn.execute(
                f"UPDATE {table} SET {column} = seal({column}), type = type || '+{CIPHER}' "
                "WHERE type NOT LIKE '%+%'"
            )
        saver.conn.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
