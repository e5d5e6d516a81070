"""The ledger: the one place where everything remembered is kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from sqlalchemy import Column, Connection, Select, Table, bindparam, select
from sqlalchemy.dialects import sqlite

from keepwell_memory import codec, migrations
from keepwell_memory.database import Database
from keepwell_memory.errors import NotFoundError, StoreError
from keepwell_memory.records import Fact, Item, Message, new_id, searchable
from keepwell_memory.schema import items, settings, users, vectors

T = TypeVar("T", bound=Item)

_EMBEDDER = select(settings.c.value).filter_by(name="embedder")
_HEAD = select(users.c.epoch, users.c.version).filter_by(id=bindparam("user"))


class Head(NamedTuple):
    """How far a user's ledger has come."""

    epoch: str = ""
    version: int = 0


class Change(NamedTuple):
    item: Item
    vector: bytes | None


class Ledger:
    def __init__(self, location: str | Path, embedder: str) -> None:
        self.database = Database(location)
        self.embedder = embedder
        try:
            self._prepare()
        except BaseException:
            self.database.close()
            raise

    def _prepare(self) -> None:
        with self.database.transaction() as db:
            outdated = migrations.pending(db)
        if outdated:
            with self.database.transaction(write=True) as db:
                migrations.migrate(db)
                if db.scalar(_EMBEDDER) is None:
                    db.execute(settings.insert().values(name="embedder", value=self.embedder))

    def check_embedder(self, db: Connection) -> None:
        """Also while it is open, since another process may reindex the store."""
        if (stored := db.scalar(_EMBEDDER)) != self.embedder:
            raise StoreError(
                f"This store was embedded with {stored}, not {self.embedder}. Open it with that "
                "embedder, or change it with `keepwell reindex` or `Memory.reindex`."
            )

    @contextmanager
    def read(self, user: str) -> Iterator["Account"]:
        with self.database.transaction() as db:
            yield Account(db, user, self)

    @contextmanager
    def write(self, user: str) -> Iterator["Account"]:
        """All or nothing, and one writer at a time."""
        with self.database.transaction(write=True) as db:
            yield Account(db, user, self)


class Account:
    """One user's part of the ledger, within one transaction. It can reach no other's."""

    def __init__(self, db: Connection, user: str, ledger: Ledger) -> None:
        self._db = db
        self._user = user
        self._ledger = ledger

    def head(self) -> Head:
        return Head(*self._db.execute(_HEAD, {"user": self._user}).first() or ())

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        rows = self._among(self._items(), items.c.id, ids)
        return {row.id: codec.decode(row.kind, row.body) for row in rows}

    def require(self, id: str) -> Item:
        if item := self.get([id]).get(id):
            return item
        raise NotFoundError(f"Nothing is stored under the id {id!r}.")

    def find(self, kind: type[T], slots: Iterable[str] | None = None) -> list[T]:
        """The items of a kind, or those in the given slots, in the order written."""
        query = self._items().where(items.c.kind == kind.kind)
        if slots is None:
            rows = list(self._db.execute(query))
        else:
            rows = list(self._among(query, items.c.slot, map(codec.digest, slots)))
        rows.sort(key=lambda row: row.version)
        return [cast(T, codec.decode(row.kind, row.body)) for row in rows]

    def changes(self, kinds: Iterable[type[Item]], after: int, upto: int) -> list[Change]:
        self._ledger.check_embedder(self._db)
        embedded = (
            (vectors.c.user_id == items.c.user_id)
            & (vectors.c.embedder == self._ledger.embedder)
            & (vectors.c.digest == items.c.vector)
        )
        query = (
            select(items.c.version, items.c.kind, items.c.body, vectors.c.data)
            .outerjoin(vectors, embedded)
            .where(items.c.user_id == self._user, items.c.version.between(after + 1, upto))
            .where(items.c.kind.in_([kind.kind for kind in kinds]))
        )
        rows = sorted(self._db.execute(query), key=lambda row: row[0])
        return [Change(codec.decode(kind, body), data) for _, kind, body, data in rows]

    def put(self, changed: Sequence[Item]) -> None:
        """Adds or replaces items, each stamped with the user's next version."""
        if not changed:
            return
        epoch, version = self.head()
        head = {"id": self._user, "epoch": epoch or new_id(), "version": version + len(changed)}
        self._upsert(users, [head])
        self._upsert(items, [self._row(item, n) for n, item in enumerate(changed, version + 1)])

    def discard(self) -> None:
        """Takes back all that this transaction has written, and ends it."""
        self._db.rollback()

    def unembedded(self, texts: Iterable[str]) -> list[str]:
        missing = {codec.digest(text): text for text in texts}
        query = select(vectors.c.digest).filter_by(
            user_id=self._user, embedder=self._ledger.embedder
        )
        for row in self._among(query, vectors.c.digest, missing):
            del missing[row.digest]
        return list(missing.values())

    def put_vectors(self, embedded: Mapping[str, bytes], staged: str | None = None) -> None:
        if not staged:
            self._ledger.check_embedder(self._db)
        owner = {"user_id": self._user, "embedder": staged or self._ledger.embedder}
        rows = [{**owner, "digest": codec.digest(t), "data": data} for t, data in embedded.items()]
        self._upsert(vectors, rows)

    def _row(self, item: Item, version: int) -> dict[str, Any]:
        return {
            "user_id": self._user,
            "id": item.id,
            "kind": item.kind,
            "version": version,
            "slot": codec.digest(item.slot),
            "vector": codec.digest(searchable(item)) if isinstance(item, Message | Fact) else None,
            "body": codec.encode(item),
        }

    def _items(self) -> Select[Any]:
        return select(items).filter_by(user_id=self._user)

    def _among(self, query: Select[Any], column: Column[Any], keys: Iterable[Any]) -> Iterator[Any]:
        """`IN`, in portions, because a statement takes only so many parameters."""
        distinct = list(set(keys))
        for start in range(0, len(distinct), 500):
            yield from self._db.execute(query.where(column.in_(distinct[start : start + 500])))

    def _upsert(self, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            insert = sqlite.insert(table)
            rest = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
            self._db.execute(insert.on_conflict_do_update(table.primary_key, set_=rest), rows)
