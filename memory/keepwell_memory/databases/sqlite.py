"""SQLite, in a folder. Processes on one machine can share it, and write in turn."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Column, ColumnElement, Connection, create_engine, event, func

from keepwell_memory.databases.base import LOCK_TIMEOUT, Database
from keepwell_memory.errors import StoreError
from keepwell_memory.schema import contents, vectors


def private_file(folder: Path, name: str) -> Path:
    """A SQLite file that only its owner can read, and that several processes can share."""
    path = folder / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Switching to WAL fails, and doesn't wait, if another process is doing the same.
        with FileLock(folder / "setup.lock", mode=0o600):
            if not path.exists():
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Can't keep a store in {folder}: {error}") from error
    return path


class SQLite(Database):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        engine = create_engine(
            URL.create("sqlite", database=str(private_file(folder, "ledger.db"))),
            connect_args={"timeout": LOCK_TIMEOUT, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA secure_delete = ON"))
        super().__init__(engine, str(folder))

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        with self._failing_clearly(), self._engine.connect() as db:
            yield db

    def writing(self, lock: bytes | None = None) -> AbstractContextManager[Connection]:
        # A writer takes the lock at once: SQLite can't wait for it after a read.
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._failing_clearly(), self._engine.begin() as db:
            db.exec_driver_sql(begin)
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
        """Zeroes them in place, in a table that is otherwise only appended to.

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
        with self._failing_clearly(), self._engine.connect() as db:
            if thoroughly:
                db.exec_driver_sql("VACUUM")
            if db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreError(
                    "It is gone from memory, but a long read keeps it in ledger.db-wal "
                    "until the next forgetting, or until every process has closed the store."
                )
