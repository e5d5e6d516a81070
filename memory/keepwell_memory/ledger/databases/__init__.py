"""The SQL databases that a ledger can be kept in. All that differs between them is here."""

from pathlib import Path

from keepwell_memory.connections import is_folder, is_postgres
from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.databases.base import Database
from keepwell_memory.ledger.databases.postgres import Postgres
from keepwell_memory.ledger.databases.sqlite import SQLite

__all__ = ["Database", "connect"]


def connect(location: str | Path) -> Database:
    if is_postgres(str(location)):
        return Postgres(str(location))
    if not is_folder(str(location)):
        raise StoreError("A store's location must be a folder, or a postgresql:// URL.")
    return SQLite(Path(location).expanduser().absolute())
