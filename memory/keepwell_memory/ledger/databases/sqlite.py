"""SQLite, in a folder. Processes on one machine can share it, and write in turn."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout
from sqlalchemy import URL, Column, ColumnElement, Connection, QueuePool, create_engine, func

from keepwell_memory.connections import LOCK_TIMEOUT
from keepwell_memory.connections.sqlite_file import GuardedConnection, private_file
from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.databases.base import Database
from keepwell_memory.ledger.schema import contents, vectors
from keepwell_memory.process import forks

_forked_in_use: set[Path] = set()
"""Folders with a transaction that was open when this process was forked.

SQLite's record of its locks is copied with it, and misleads new connections too.
"""


class SQLite(Database):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        engine = create_engine(
            URL.create("sqlite", database=str(private_file(folder, "ledger.db"))),
            connect_args={
                "timeout": LOCK_TIMEOUT,
                "isolation_level": None,
                "factory": GuardedConnection,
            },
            max_overflow=-1,
            hide_parameters=True,
        )
        super().__init__(engine, str(folder))
        forks.before(self._disconnect)
        forks.in_child(self._note_if_in_use)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.connection() as db, db.begin():
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if self.folder in _forked_in_use:
            raise StoreError(
                "This process was forked in the middle of a transaction, so it can't use the "
                f"store in {self.folder}. Start it with multiprocessing's `spawn` instead."
            )
        with forks.postponed(), self._failing_clearly(), self._engine.connect() as db:
            yield db

    @contextmanager
    def writing(self, lock: bytes | None = None) -> Iterator[Connection]:
        with self._sole_writer() as db, db.begin():
            # A writer takes the lock at once: SQLite can't wait for it after a read.
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _sole_writer(self) -> Iterator[Connection]:
        """A connection, under a file lock that keeps other writers out.

        SQLite's own write lock is lost if another thread copies the folder. This one isn't.
        """
        lock = FileLock(self.folder / "write.lock", mode=0o600)
        with self.connection() as db, ExitStack() as stack:
            try:
                stack.enter_context(lock.acquire(LOCK_TIMEOUT, poll_interval=0.005))
            except OSError as error:  # A timeout is one too.
                raise StoreError(f"The store in {self.folder} failed: {error}") from error
            yield db

    @contextmanager
    def try_lock(self, name: bytes) -> Iterator[bool]:
        # Names share a few files, so that a store with many users has no file for each.
        lock = FileLock(self.folder / f"upkeep-{name[0] % 8}.lock", mode=0o600)
        with ExitStack() as stack:
            with suppress(Timeout):
                stack.enter_context(lock.acquire(blocking=False))
            yield lock.is_locked

    def shred(self, db: Connection, column: Column[bytes], where: ColumnElement[bool]) -> None:
        """Zeroes rows of content in place, in a table that is otherwise only appended to.

        When SQLite deletes or resizes a row it may move its neighbours, and even with
        `secure_delete` their old bytes can stay behind, out of reach of a later deletion.
        """
        blank: dict[str, Any] = {column.name: func.zeroblob(func.length(column))}
        if "digest" in column.table.c:
            blank["digest"] = func.randomblob(16)
        db.execute(column.table.update().where(where).values(blank))

    def sweep(self, db: Connection) -> None:
        for column in (contents.c.body, vectors.c.data):
            db.execute(column.table.delete().where(column == func.zeroblob(func.length(column))))

    def scrub(self, *, thoroughly: bool = False) -> None:
        """Empties the log of what was destroyed. `thoroughly` also rewrites the whole file."""
        if thoroughly:
            with self._sole_writer() as db:
                db.exec_driver_sql("VACUUM")
        # Writers wait while a try does, so the first tries are short.
        patience = 0.05
        deadline = time.monotonic() + LOCK_TIMEOUT
        while not self._empty_log(patience):
            if time.monotonic() > deadline:
                raise StoreError(
                    "It is gone from memory, but a long read keeps it in ledger.db-wal "
                    "until the next forgetting, or until every process has closed the store."
                )
            time.sleep(patience)
            patience = min(2 * patience, 2)

    def _empty_log(self, patience: float) -> bool:
        """Tries to empty the write-ahead log, and says whether it did.

        It waits up to `patience` seconds for readers, and not at all for another checkpoint.
        """
        with self._sole_writer() as db:
            db.exec_driver_sql(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
            try:
                busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                db.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_TIMEOUT * 1000:.0f}")
        return not busy

    def close(self) -> None:
        with forks.postponed():
            super().close()

    @property
    def _in_use(self) -> bool:
        return cast(QueuePool, self._engine.pool).checkedout() > 0

    def _disconnect(self) -> None:
        """Closes the connections, which must not cross a fork. Parent and child make new ones."""
        if not self._in_use:
            self._engine.dispose()

    def _note_if_in_use(self) -> None:
        if self._in_use:
            _forked_in_use.add(self.folder)
