"""The SQL database under the ledger: connections and transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from keepwell_memory.errors import StoreError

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


class Database:
    def __init__(self, location: str | Path) -> None:
        if "://" in str(location) or not str(location).strip():
            raise StoreError("A store's location must be a folder.")
        self.folder = Path(location).expanduser().absolute()
        self._closed = False
        self._engine = create_engine(
            URL.create("sqlite", database=str(private_file(self.folder, "ledger.db"))),
            connect_args={"timeout": LOCK_TIMEOUT, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", lambda db, _: db.execute("PRAGMA secure_delete = ON"))

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        if self._closed:
            raise StoreError("This memory is closed.")
        try:
            with self._engine.begin() as db:
                # A writer takes the lock at once: SQLite can't wait for it after a read.
                db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except DBAPIError as error:
            raise StoreError(f"The store in {self.folder} failed: {error.orig}") from error

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()
