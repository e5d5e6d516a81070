"""Threads in PostgreSQL."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from keepwell_graphs.settings import Settings
from keepwell_memory import StoreError
from keepwell_memory.connections import CHECKPOINTER_LOCK, conninfo

_CONNECTION: dict[str, Any] = {
    "autocommit": True,
    "row_factory": dict_row,
    "prepare_threshold": None,  # Behind PgBouncer, the next transaction may not find a statement.
}
# A saver uses one connection at a time. The pool is there to replace one that breaks.
_POOL: dict[str, Any] = {
    "kwargs": _CONNECTION,
    "min_size": 1,
    "timeout": 10,
    "reconnect_timeout": 5,
}


class Saver(AsyncPostgresSaver):
    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Deletes the checkpoints of these runs. The server needs this to roll a run back."""
        async with self._cursor() as cursor:
            await cursor.execute(
                "WITH gone AS (DELETE FROM checkpoints WHERE metadata->>'run_id' = ANY(%s) "
                "RETURNING thread_id, checkpoint_id) DELETE FROM checkpoint_writes "
                "WHERE (thread_id, checkpoint_id) IN (SELECT * FROM gone)",
                [list(map(str, run_ids))],
            )


@asynccontextmanager
async def open_async(settings: Settings, serde: SerializerProtocol | None) -> AsyncIterator[Saver]:
    info = await asyncio.to_thread(_set_up, settings)
    check = AsyncConnectionPool.check_connection
    async with AsyncConnectionPool[Any](info, open=False, check=check, **_POOL) as pool:
        yield Saver(pool, serde=serde)


@contextmanager
def open_sync(settings: Settings, serde: SerializerProtocol | None) -> Iterator[PostgresSaver]:
    check = ConnectionPool.check_connection
    with ConnectionPool[Any](_set_up(settings), open=False, check=check, **_POOL) as pool:
        yield PostgresSaver(pool, serde=serde)


def encrypt_old(settings: Settings, seal: Callable[[bytes], bytes], cipher: str) -> None:
    with psycopg.connect(_set_up(settings), prepare_threshold=None) as db:
        for table in ("checkpoint_blobs", "checkpoint_writes"):
            plain = (
                f"SELECT ctid, blob FROM {table} WHERE strpos(type, '+') = 0 AND blob IS NOT NULL"
            )
            update = f"UPDATE {table} SET blob = %s, type = type || %s WHERE ctid = %s::tid"
            while rows := db.execute(f"{plain} LIMIT 500").fetchall():
                sealed = [(seal(blob), f"+{cipher}", place) for place, blob in rows]
                db.cursor().executemany(update, sealed)


def _set_up(settings: Settings) -> str:
    """Makes the checkpointer's tables, one process at a time. Returns the connection string."""
    info = conninfo(settings.threads_place)
    try:
        # The lock is a transaction's, since a pooler would keep a session's after we have left.
        with psycopg.connect(info, prepare_threshold=None) as holder:
            # Polled: its `CREATE INDEX CONCURRENTLY` would wait for whoever waits for the lock.
            lock = f"SELECT 1 WHERE pg_try_advisory_xact_lock({CHECKPOINTER_LOCK}, 0)"
            while not holder.execute(lock).fetchone():
                holder.rollback()
                time.sleep(0.1)
            with psycopg.connect(info, **_CONNECTION) as db:
                PostgresSaver(db).setup()
    except psycopg.Error as error:
        raise StoreError(f"The threads in PostgreSQL failed: {error}") from error
    return info
