"""What the ledger needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Engine, Executable, Table, exc
from sqlalchemy.dialects import postgresql, sqlite

from keepwell_memory.errors import StoreError


class Database(ABC):
    def __init__(self, engine: Engine, place: str) -> None:
        self.closed = False
        self._engine = engine
        self._place = place

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""

    @abstractmethod
    def connection(self) -> AbstractContextManager[Connection]:
        """A connection for a single statement, without the round trips of a transaction."""

    @abstractmethod
    def writing(self, lock: bytes | None = None) -> AbstractContextManager[Connection]:
        """A transaction that excludes other writers with this lock or, with none, all of them."""

    @abstractmethod
    def try_lock(self, name: bytes) -> AbstractContextManager[bool]:
        """Whether this caller got the lock. It is freed if the process dies."""

    @abstractmethod
    def shred(self, db: Connection, column: Column[bytes], where: ColumnElement[bool]) -> None:
        """Destroys rows of content."""

    @abstractmethod
    def sweep(self, db: Connection) -> None:
        """Removes what `shred` has left. A thorough `scrub` must follow."""

    @abstractmethod
    def scrub(self, *, thoroughly: bool = False) -> None:
        """Gets what was destroyed out of the files, as far as the database allows."""

    def close(self) -> None:
        self.closed = True
        self._engine.dispose()

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        if self.closed:
            raise StoreError("This memory is closed.")
        try:
            yield
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"The store in {self._place} failed: {cause}") from error
        except exc.TimeoutError as error:
            raise StoreError(f"The store in {self._place} has no free connection.") from error


def upsert(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        db.execute(_upsert(db.dialect.name, table), rows)


@cache
def _upsert(dialect: str, table: Table) -> Executable:
    insert = dialect_insert(dialect, table)
    rest = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=rest)


def insert_new(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Inserts rows, and leaves alone those that are there already."""
    if rows:
        db.execute(_insert_new(db.dialect.name, table), rows)


@cache
def _insert_new(dialect: str, table: Table) -> Executable:
    return dialect_insert(dialect, table).on_conflict_do_nothing()


def dialect_insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An `INSERT` of the dialect's own kind, which has `ON CONFLICT`."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
