"""PostgreSQL, for many processes on many machines. Different users' writes run side by side."""

import selectors
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    create_engine,
    event,
    exc,
    func,
    select,
    text,
)

from keepwell_memory.connections import LOCK_TIMEOUT, STORE_LOCK, WORKER_LOCK, WRITER_LOCK, conninfo
from keepwell_memory.ledger.databases.base import Database
from keepwell_memory.process import forks

CONNECTIONS = 15
_LOCK_ONE_USER = text(
    f"SELECT pg_advisory_xact_lock_shared({STORE_LOCK}, 0), "
    f"pg_advisory_xact_lock({WRITER_LOCK}, :user)"
)


class Postgres(Database):
    def __init__(self, url: str) -> None:
        info = conninfo(url)
        import psycopg

        def connect() -> psycopg.Connection[tuple[object, ...]]:
            # Behind PgBouncer, the next transaction may not find a prepared statement.
            connection = psycopg.connect(info, prepare_threshold=None)
            connection.execute(f"SET lock_timeout = '{LOCK_TIMEOUT}s'")
            connection.commit()
            return connection

        engine = create_engine(
            "postgresql+psycopg://",
            creator=connect,
            isolation_level="READ COMMITTED",
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(engine, "checkout", _discard_if_closed)
        self._autocommit = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._snapshots = engine.execution_options(isolation_level="REPEATABLE READ")
        super().__init__(engine, "PostgreSQL")
        forks.in_child(self._leave_connections)

    def _leave_connections(self) -> None:
        """In a forked child, lets go of the parent's connections.

        To close them would end the parent's sessions.
        """
        self._engine.dispose(close=False)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._failing_clearly(), self._snapshots.begin() as db:
            yield db

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with self._failing_clearly(), self._autocommit.connect() as db:
            yield db

    @contextmanager
    def writing(self, lock: bytes | None = None) -> Iterator[Connection]:
        with self._failing_clearly(), self._engine.begin() as db:
            if lock:
                db.execute(_LOCK_ONE_USER, {"user": _lock_key(lock)})
            else:
                db.execute(select(func.pg_advisory_xact_lock(STORE_LOCK, 0)))
            yield db

    @contextmanager
    def try_lock(self, name: bytes) -> Iterator[bool]:
        with self._failing_clearly(), self._engine.begin() as db:
            attempt = select(func.pg_try_advisory_xact_lock(WORKER_LOCK, _lock_key(name)))
            yield bool(db.scalar(attempt))

    def shred(self, db: Connection, column: Column[bytes], where: ColumnElement[bool]) -> None:
        db.execute(column.table.delete().where(where))

    def sweep(self, db: Connection) -> None:
        """Does nothing, since `shred` leaves no rows behind."""

    def scrub(self, *, thoroughly: bool = False) -> None:
        """Does nothing: dead rows and the write-ahead log are the server's to recycle."""


def _discard_if_closed(connection: Any, *_: object) -> None:
    """Keeps the pool from handing out a connection that the server has closed.

    An idle connection has something to read only if the server has gone. No ping is needed.
    """
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        if selector.select(0):
            raise exc.DisconnectionError


def _lock_key(digest: bytes) -> int:
    return int.from_bytes(digest[:4]) // 2
