"""Making and opening a SQLite file that several processes share.

SQLite's locks are POSIX locks, and a process loses them all when it closes any descriptor of the
file, as `shutil.copytree` does. The next process to come and go then believes that it is alone,
and deletes the log that this one still writes to. So the locks that say "in use" are taken again
here, as open file description locks, which last as long as their own descriptor.
"""

import os
import sqlite3
import struct
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from filelock import FileLock

from keepwell_memory.connections import LOCK_TIMEOUT
from keepwell_memory.errors import StoreError
from keepwell_memory.process import forks

# The start and length of what a connection locks while it is open: in the database, and in the
# index of its log. They are part of SQLite's file format.
_SHARED_BYTES = (0x4000_0002, 510)
_INDEX_BYTES = (128, 1)


def private_file(folder: Path, name: str, page_size: int = 4096) -> Path:
    """Makes the database `name` in `folder` if it isn't there. Only its owner can read it."""
    path = folder / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Switching to WAL fails, and doesn't wait, if another process is doing the same.
        with forks.postponed(), FileLock(folder / "setup.lock", mode=0o600):
            if not path.exists():
                path.touch(mode=0o600)
            with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT)) as connection:
                connection.execute(f"PRAGMA page_size = {page_size}")  # Only a new file takes it.
                connection.execute("PRAGMA journal_mode = WAL")
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Can't keep a store in {folder}: {error}") from error
    return path


class GuardedConnection(sqlite3.Connection):
    """A connection that zeroes what it deletes, and whose log no other process removes.

    Pass it to `sqlite3.connect` as `factory=`.
    """

    def __init__(self, database: str | Path, *args: Any, **kwargs: Any) -> None:
        with forks.postponed(), _guarding:
            super().__init__(database, *args, **kwargs)
            self.execute("PRAGMA secure_delete = ON")
            # A read opens the log. It comes first, as SQLite mends a stale index only when alone.
            self.execute("PRAGMA schema_version").fetchall()
            self._guard = _guard_of(os.path.realpath(database))

    def close(self) -> None:
        with forks.postponed(), _guarding:
            self._guard = None  # It would stop the last connection from tidying up.
            super().close()


class _Guard:
    """Holds the locks that say that a database is in use.

    A file's connections share one guard, because closing its descriptors drops their locks too.
    """

    def __init__(self) -> None:
        self._descriptors: list[int] = []

    def hold(self, path: str, start: int, length: int) -> None:
        if sys.platform == "linux" or sys.platform == "darwin":
            import fcntl

            descriptor = os.open(path, os.O_RDONLY)
            self._descriptors.append(descriptor)
            # `struct flock` differs between them, and not every Python names macOS's F_OFD_SETLK.
            if sys.platform == "linux":
                lock = struct.pack("hhqqi0q", fcntl.F_RDLCK, os.SEEK_SET, start, length, 0)
            else:
                lock = struct.pack("qqihh", start, length, 0, fcntl.F_RDLCK, os.SEEK_SET)
            fcntl.fcntl(descriptor, getattr(fcntl, "F_OFD_SETLK", 90), lock)

    def __del__(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)


_guarding = threading.RLock()
_guards: WeakValueDictionary[tuple[int, int], _Guard] = WeakValueDictionary()


def _guard_of(path: str) -> _Guard | None:
    """A database's guard, or None where the file system has no such locks, or no shared memory."""
    with suppress(OSError):
        index = os.stat(f"{path}-shm")
        identity = (index.st_dev, index.st_ino)
        guard = _guards.get(identity)
        if not guard:
            guard = _Guard()
            _guards[identity] = guard
            guard.hold(path, *_SHARED_BYTES)
            guard.hold(f"{path}-shm", *_INDEX_BYTES)
        return guard
    return None
