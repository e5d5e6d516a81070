"""The SQL databases that a ledger can be kept in. All that differs between them is here."""

import re
from pathlib import Path

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.databases.base import Database
from keepwell_memory.ledger.databases.postgres import Postgres, is_postgres
from keepwell_memory.ledger.databases.sqlite import SQLite

__all__ = ["Database", "connect", "is_folder"]


def is_folder(location: str) -> bool:
    """A mistyped URL, or libpq's `host=...`, must not quietly become one."""
    return bool(location.strip()) and not re.search(r"://|^[^/\\]{2,}[:=@]", location)


def connect(location: str | Path) -> Database:
    if is_postgres(str(location)):
        return Postgres(str(location))
    if not is_folder(str(location)):
        raise StoreError("A store's location must be a folder, or a postgresql:// URL.")
    return SQLite(Path(location).expanduser().absolute())
