"""The SQL databases that a ledger can be kept in. All that differs between them is here.

The checkpointers open their connections with the same helpers.
"""

import re
from pathlib import Path

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.databases.base import LOCK_TIMEOUT, Database
from keepwell_memory.ledger.databases.postgres import CHECKPOINTER, Postgres, conninfo, is_postgres
from keepwell_memory.ledger.databases.sqlite import SQLite
from keepwell_memory.ledger.databases.sqlite_file import GuardedConnection, private_file

__all__ = [
    "CHECKPOINTER",
    "LOCK_TIMEOUT",
    "Database",
    "GuardedConnection",
    "connect",
    "conninfo",
    "is_folder",
    "is_postgres",
    "private_file",
]


def is_folder(location: str) -> bool:
    """A mistyped URL, or libpq's `host=...`, must not quietly become one."""
    return bool(location.strip()) and not re.search(r"://|^[^/\\]{2,}[:=@]", location)


def connect(location: str | Path) -> Database:
    if is_postgres(str(location)):
        return Postgres(str(location))
    if not is_folder(str(location)):
        raise StoreError("A store's location must be a folder, or a postgresql:// URL.")
    return SQLite(Path(location).expanduser().absolute())
