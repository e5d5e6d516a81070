"""A consistent copy of a SQLite store that is in use."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from keepwell_memory.connections import LOCK_TIMEOUT, is_folder
from keepwell_memory.connections.sqlite_file import GuardedConnection
from keepwell_memory.errors import InvalidInputError, StoreError
from keepwell_memory.ledger.databases import Database
from keepwell_memory.ledger.databases.sqlite import SQLite
from keepwell_memory.process import forks

FILES = ("ledger.db", "threads.db")


def backup(database: Database, folder: str | Path) -> None:
    """Copies `database` beside `folder`, and gives the copy that name only once it is whole."""
    if not isinstance(database, SQLite):
        raise StoreError("Only a SQLite store is backed up this way. For PostgreSQL, use pg_dump.")
    if not is_folder(str(folder)):
        raise InvalidInputError("A backup's location must be a folder.")
    target = Path(folder).expanduser().resolve()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InvalidInputError(f"{target} is in use. A backup needs a new or empty folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-backup-", dir=target.parent) as scratch:
            copy = Path(scratch, "store")
            _copy(database, copy)
            if target.exists():
                target.rmdir()  # Like the renaming, it fails if the folder has been filled since.
            copy.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Can't back up to {target}: {error}") from error


def _copy(database: SQLite, folder: Path) -> None:
    folder.mkdir(mode=0o700)
    with forks.postponed(), ExitStack() as stack:
        # The ledger stands still while the reads begin, so the files are copied as of one moment.
        with database.writing():
            paths = [path for name in FILES if (path := database.folder / name).exists()]
            sources = {path.name: stack.enter_context(closing(_snapshot(path))) for path in paths}
        for name, source in sources.items():
            (folder / name).touch(mode=0o600)
            with closing(sqlite3.connect(folder / name)) as copy:
                source.backup(copy)


def _snapshot(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_TIMEOUT, factory=GuardedConnection)
    connection.execute("BEGIN")
    connection.execute("PRAGMA schema_version").fetchall()
    return connection
