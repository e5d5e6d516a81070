"""The SQL database under the ledger: connections and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Column, ColumnElement, Connection, Table, create_engine, event, func
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError

from keepwell_memory.errors import StoreError
from keepwell_memory.schema import contents, vectors

LOCK_TIMEOUT = 60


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


def upsert(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        insert = sqlite.insert(table)
        rest = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
        db.execute(insert.on_conflict_do_update(table.primary_key, set_=rest), rows)


def shred(db: Connection, column: Column[bytes], where: ColumnElement[bool]) -> None:
    """Destroys rows of a table that is otherwise only appended to, by zeroing them in place.

    When SQLite deletes or resizes a row it may move its neighbours, and even with `secure_delete`
    their old bytes can stay behind, out of reach of a later deletion.
    """
    blank: dict[str, Any] = {column.name: func.zeroblob(func.length(column))}
    if "digest" in column.table.c:
        blank["digest"] = func.randomblob(16)
    db.execute(column.table.update().where(where).values(blank))


def sweep(db: Connection) -> None:
    """Deletes the shredded rows. A thorough `scrub` must follow."""
    for column in (contents.c.body, vectors.c.data):
        db.execute(column.table.delete().where(column == func.zeroblob(func.length(column))))


class Database:
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location) or not str(location).strip():
            raise StoreError("A store's location must be a folder.")
        self.folder = Path(location).expanduser().absolute()
        self.closed = False
        self._engine = create_engine(
            URL.create("sqlite", database=str(private_file(self.folder, "ledger.db"))),
            connect_args={"timeout": LOCK_TIMEOUT, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", lambda db, _: db.execute("PRAGMA secure_delete = ON"))

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        with self._failing_clearly(), self._engine.begin() as db:
            # A writer takes the lock at once: SQLite can't wait for it after a read.
            db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db

    @contextmanager
    def try_lock(self, name: bytes) -> Iterator[bool]:
        """Whether this caller got the lock. The system frees it if the process dies."""
        # Names share a few files, so that a store with many users has no file for each.
        lock = FileLock(self.folder / f"upkeep-{name[0] % 8}.lock", mode=0o600)
        with ExitStack() as stack:
            with suppress(Timeout):
                stack.enter_context(lock.acquire(blocking=False))
            yield lock.is_locked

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

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        if self.closed:
            raise StoreError("This memory is closed.")
        try:
            yield
        except DBAPIError as error:
            raise StoreError(f"The store in {self.folder} failed: {error.orig}") from error

    def close(self) -> None:
        self.closed = True
        self._engine.dispose()
