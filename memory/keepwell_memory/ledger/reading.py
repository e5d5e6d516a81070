"""Reading one user's part of the ledger, within one transaction. It can reach no other's."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Select,
    Table,
    bindparam,
    func,
    select,
    tuple_,
)

from keepwell_memory.errors import NotFoundError
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import Database
from keepwell_memory.ledger.encryption import Cipher, Keyring
from keepwell_memory.ledger.schema import contents, items, vectors
from keepwell_memory.records import Fact, Forgotten, Item

T = TypeVar("T", bound=Item)

PAGE = 500
"""How many keys or rows go into one statement."""
CHANGES = 5_000
"""How many changes a view takes at a time."""

_CURRENT = (contents.c.user_id == items.c.user_id) & (contents.c.version == items.c.content)
_WITH_BODIES = select(items, contents.c.body).select_from(items.join(contents, _CURRENT))
# Those that run often are built once.
_BY_ID = select(items).where(
    items.c.user_id == bindparam("user"), items.c.id.in_(bindparam("ids", expanding=True))
)
_BODIES_BY_ID = _BY_ID.add_columns(contents.c.body).outerjoin(contents, _CURRENT)
_EMBEDDED = (vectors.c.user_id == items.c.user_id) & (vectors.c.digest == items.c.vector)
_CHANGES: Select[Any] = (
    select(*items.c["version", "id", "kind", "slot", "parent", "expired", "vector"])
    .add_columns(contents.c.body, vectors.c.data)
    .select_from(items.outerjoin(contents, _CURRENT))
    .outerjoin(vectors, _EMBEDDED & (vectors.c.embedder == bindparam("embedder")))
    .where(items.c.user_id == bindparam("user"), items.c.version > bindparam("after"))
    .where(items.c.kind.concat("").in_(bindparam("kinds")))  # So that no index on it is chosen.
    .order_by(items.c.version)
    .limit(CHANGES)
)


class Head(NamedTuple):
    """How far a user's ledger has come."""

    epoch: str = ""
    version: int = 0


class Stamp(NamedTuple):
    """How far forgetting has come in one thread."""

    generation: str = ""
    """Changes when the user is erased, or all of the thread is forgotten."""
    latest: str = ""
    """Changes whenever something that the thread held is forgotten."""
    erased: frozenset[str] = frozenset()
    """Until its checkpoints are purged, the ids of its messages that erasing the user took."""
    in_use: bool = False
    """The ledger knows that the thread has checkpoints."""
    expired_before: float = 0
    """Turns that began before this time are too old to keep."""

    def __str__(self) -> str:
        return self.generation + self.latest


class Change(NamedTuple):
    """An item as it is since a version of the ledger, with its vector."""

    item: Item | Forgotten
    version: int
    vector: bytes | None = None
    digest: bytes = b""
    """The digest of the text that the vector is for."""


class LedgerLike(Protocol):
    """What a transaction needs of the ledger that made it."""

    database: Database
    keyring: Keyring
    cipher: Cipher
    embedder: str
    max_items: int


class ReadingTransaction:
    """The reading half of `UserTransaction`."""

    def __init__(
        self, db: Connection, user: str, ledger: LedgerLike, head: Head, stamp: Stamp
    ) -> None:
        self.db, self.user, self._ledger = db, user, ledger
        self.head, self.stamp = head, stamp
        self.digest, self.cipher = ledger.keyring.digest, ledger.cipher
        self.id = self.digest(user).hex()

    def latest_version(self) -> int:
        """The version of `head`, or a later one if this is outside a transaction."""
        return self.db.scalar(select(func.max(items.c.version)).where(self.owns(items))) or 0

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        return self.look_up(ids)[0]

    def look_up(self, ids: Iterable[str]) -> tuple[dict[str, Item], dict[str, Forgotten]]:
        """The items that are stored, and those that were destroyed."""
        rows = list(self._by_id(_BODIES_BY_ID, ids))
        stored = {row.id: self.decode(row) for row in rows if row.body}
        return stored, {row.id: _forgotten(row) for row in rows if not row.body}

    def require(self, id: str) -> Item:
        if not (found := self.get([id])):
            raise NotFoundError(f"Nothing is stored under the id {id!r}.")
        return found[id]

    def used(self, ids: Iterable[str]) -> set[str]:
        """The ids among these that are stored, or were until they were destroyed."""
        return {row.id for row in self._rows(ids)}

    def unread(self, ids: Iterable[str]) -> set[str]:
        """The ids among these on which upkeep still has work."""
        return {row.id for row in self._rows(ids) if row.due is not None}

    def written_since(self, version: int, ids: Iterable[str]) -> set[str]:
        return {row.id for row in self._rows(ids) if row.version > version}

    def forgotten(self) -> list[Forgotten]:
        rows = self.db.execute(select(items).where(self.owns(items), items.c.forgotten))
        return sorted(map(_forgotten, rows), key=lambda each: each.id)

    def find(self, kind: type[T], slots: Iterable[str] | None = None) -> list[T]:
        """The items of a type, or those in the given slots, in the order written."""
        query = self.items().where(items.c.kind == kind.kind)
        if slots is None:
            rows = list(self.db.execute(query))
        else:
            rows = list(self.among(query, items.c.slot, map(self.digest, slots)))
        rows.sort(key=lambda row: row.version)
        return [item for item in map(self.decode, rows) if isinstance(item, kind)]

    def scan(self, kind: type[T], wanted: Callable[[str], bool]) -> list[T]:
        """The items of a type whose JSON passes a test, which is quicker than decoding them all."""
        query = self.items().with_only_columns(items.c.version, contents.c.body)
        rows = sorted(self.db.execute(query.where(items.c.kind == kind.kind)))
        bodies = ((version, self.unseal(body)) for version, body in rows)
        found = (
            codec.decode(kind.kind, body, version)
            for version, body in bodies
            if wanted(body.decode(errors="replace"))
        )
        return [item for item in found if isinstance(item, kind)]

    def facts_begun_by(self, at: datetime) -> Iterator[Fact]:
        """Oldest first, and read only as far as the caller goes."""
        order = items.c.since, items.c.version
        query = self.items().where(items.c.since <= at.timestamp()).order_by(*order).limit(PAGE)
        rows = self.db.execute(query).all()
        while rows:
            yield from (fact for fact in map(self.decode, rows) if isinstance(fact, Fact))
            later = query.where(tuple_(*order) > (rows[-1].since, rows[-1].version))
            rows = self.db.execute(later).all() if len(rows) == PAGE else []

    def changes(self, kinds: Iterable[type[Item]], after: int) -> Iterator[list[Change]]:
        """All that has changed since a version, in order, a page at a time."""
        names = sorted({kind.kind for kind in kinds})
        asked = {"user": self.id, "embedder": self._ledger.embedder, "kinds": names}
        while rows := self.db.execute(_CHANGES, {**asked, "after": after}).all():
            yield [self._change(row) for row in rows]
            if len(rows) < CHANGES:
                return
            after = rows[-1].version

    def _change(self, row: Any) -> Change:
        version, _, kind, *_, digest, body, data = row
        if not body:
            return Change(_forgotten(row), version)
        item = codec.decode(kind, self.unseal(body), version)
        return Change(item, version, data and self.unseal(data), digest)

    def unembedded(self, texts: Iterable[str]) -> list[str]:
        """The texts among these that have no vector yet."""
        missing = {self.digest(text): text for text in texts}
        query = select(vectors.c.digest).filter_by(user_id=self.id, embedder=self._ledger.embedder)
        for row in self.among(query, vectors.c.digest, missing):
            del missing[row.digest]
        return list(missing.values())

    def _rows(self, ids: Iterable[str]) -> Iterator[Any]:
        return self._by_id(_BY_ID, ids)

    def _by_id(self, query: Select[Any], ids: Iterable[str]) -> Iterator[Any]:
        for portion in portions(list(set(ids))):
            yield from self.db.execute(query, {"user": self.id, "ids": portion})

    # For the modules that keep a table of their own

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.user_id == self.id

    def items(self) -> Select[Any]:
        return _WITH_BODIES.where(self.owns(items))

    def among(self, query: Select[Any], column: Column[Any], keys: Iterable[Any]) -> Iterator[Any]:
        for portion in portions(list(set(keys))):
            yield from self.db.execute(query.where(column.in_(portion)))

    def decode(self, row: Any) -> Item:
        return codec.decode(row.kind, self.unseal(row.body), row.version)

    def seal(self, data: bytes) -> bytes:
        return self.cipher.seal(data, self.id)

    def unseal(self, data: bytes) -> bytes:
        return self.cipher.unseal(data, self.id)


def _forgotten(row: Any) -> Forgotten:
    return Forgotten(row.id, row.kind, row.slot, row.parent, row.expired)


def portions(keys: list[Any]) -> Iterator[list[Any]]:
    return (keys[start : start + PAGE] for start in range(0, len(keys), PAGE))
