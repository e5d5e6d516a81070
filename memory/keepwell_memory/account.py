"""One user's part of the ledger, within one transaction. It can reach no other's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from sqlalchemy import Column, ColumnElement, Connection, Select, Table, bindparam, func, select

from keepwell_memory import codec
from keepwell_memory.databases.base import upsert
from keepwell_memory.errors import LimitError, NotFoundError
from keepwell_memory.records import Fact, Forgotten, Item, Message, new_id, searchable
from keepwell_memory.schema import contents, items, settings, stale_vectors, usage, users, vectors

if TYPE_CHECKING:
    from keepwell_memory.ledger import Ledger

T = TypeVar("T", bound=Item)

_CURRENT = (contents.c.user_id == items.c.user_id) & (contents.c.version == items.c.version)
_WITH_BODIES = select(items, contents.c.body).select_from(items.join(contents, _CURRENT))
# Those that run in every turn are built once.
_BY_ID = select(items.c.id, items.c.version).where(
    items.c.user_id == bindparam("user"), items.c.id.in_(bindparam("ids", expanding=True))
)
_BODIES_BY_ID = _BY_ID.add_columns(items.c.kind, contents.c.body).outerjoin(contents, _CURRENT)
_TOMBS = _BY_ID.add_columns(items.c.slot).where(items.c.forgotten)
_HEAD = select(users.c.epoch, users.c.version).filter_by(user_id=bindparam("user"))
_EMBEDDED = (vectors.c.user_id == items.c.user_id) & (vectors.c.digest == items.c.vector)
_CHANGES: Select[int, str, str, bytes, bytes, bytes] = (
    select(*items.c["version", "id", "kind", "vector"], contents.c.body, vectors.c.data)
    .select_from(items.outerjoin(contents, _CURRENT))
    .outerjoin(vectors, _EMBEDDED & (vectors.c.embedder == bindparam("embedder")))
    .where(items.c.user_id == bindparam("user"), items.c.kind.in_(bindparam("kinds")))
    .where(items.c.version > bindparam("after"), items.c.version <= bindparam("upto"))
)


class Head(NamedTuple):
    """How far a user's ledger has come."""

    epoch: str = ""
    version: int = 0


class Change(NamedTuple):
    item: Item | Forgotten
    vector: bytes | None = None
    digest: bytes = b""
    """Of the text that the vector is for."""


class Account:
    embed: Callable[[list[str]], Mapping[str, bytes]]
    """Set by whoever writes messages or facts."""

    def __init__(self, db: Connection, user: str, ledger: "Ledger") -> None:
        self.db, self.user, self._ledger = db, user, ledger
        self.digest = ledger.keyring.digest
        self.id = self.digest(user).hex()

    # Reading

    def head(self) -> Head:
        return Head(*self.db.execute(_HEAD, {"user": self.id}).first() or ())

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        return self.look_up(ids)[0]

    def look_up(self, ids: Iterable[str]) -> tuple[dict[str, Item], set[str]]:
        """The items that are stored, and the ids of those that were forgotten."""
        rows = list(self._by_id(_BODIES_BY_ID, ids))
        return {r.id: self.decode(r) for r in rows if r.body}, {r.id for r in rows if not r.body}

    def require(self, id: str) -> Item:
        if item := self.get([id]).get(id):
            return item
        raise NotFoundError(f"Nothing is stored under the id {id!r}.")

    def used(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids that are stored, or were until they were forgotten."""
        return {row.id for row in self._by_id(_BY_ID, ids)}

    def _by_id(self, query: Select[Any], ids: Iterable[str]) -> Iterator[Any]:
        for portion in _portions(list(set(ids))):
            yield from self.db.execute(query, {"user": self.id, "ids": portion})

    def tombs(self, ids: Iterable[str]) -> dict[str, bytes | None]:
        """Those that were forgotten, each with the digest of its thread if that is known."""
        return {row.id: row.slot for row in self._by_id(_TOMBS, ids)}

    def forgotten(self) -> list[str]:
        return sorted(
            self.db.scalars(select(items.c.id).where(self.owns(items), items.c.forgotten))
        )

    def find(self, kind: type[T], slots: Iterable[str] | None = None) -> list[T]:
        """The items of a kind, or those in the given slots, in the order written."""
        query = self.items().where(items.c.kind == kind.kind)
        if slots is None:
            rows = list(self.db.execute(query))
        else:
            rows = list(self.among(query, items.c.slot, map(self.digest, slots)))
        rows.sort(key=lambda row: row.version)
        return [cast(T, self.decode(row)) for row in rows]

    def scan(self, kind: type[T], wanted: Callable[[str], bool]) -> list[T]:
        """The items of a kind whose JSON passes a test, which is quicker than decoding them all."""
        query = self.items().with_only_columns(contents.c.body).where(items.c.kind == kind.kind)
        rows = self.db.scalars(query.order_by(items.c.version)).all()
        found = (body for body in map(self.unseal, rows) if wanted(body.decode(errors="replace")))
        return [cast(T, codec.decode(kind.kind, body)) for body in found]

    def changes(self, kinds: Iterable[type[Item]], after: int, upto: int) -> list[Change]:
        asked = {"user": self.id, "embedder": self._ledger.embedder, "after": after, "upto": upto}
        rows = self.db.execute(_CHANGES, asked | {"kinds": [kind.kind for kind in kinds]})
        return [
            Change(codec.decode(kind, self.unseal(body)), data and self.unseal(data), digest)
            if body
            else Change(Forgotten(id))
            for _, id, kind, digest, body, data in sorted(rows, key=lambda row: row[0])
        ]

    def unembedded(self, texts: Iterable[str]) -> list[str]:
        missing = {self.digest(text): text for text in texts}
        query = select(vectors.c.digest).filter_by(user_id=self.id, embedder=self._ledger.embedder)
        for row in self.among(query, vectors.c.digest, missing):
            del missing[row.digest]
        return list(missing.values())

    # Writing

    def put(self, changed: Sequence[Item]) -> None:
        """Adds or replaces items, each stamped with the user's next version."""
        changed = list({item.id: item for item in changed}.values())
        self._stamp([self._row(item) for item in changed], map(codec.encode, changed))
        if missing := self.unembedded(
            searchable(i) for i in changed if isinstance(i, Message | Fact)
        ):
            self.put_vectors(self.embed(missing))

    def put_vectors(self, embedded: Mapping[str, bytes], staged: str | None = None) -> None:
        owner = {"user_id": self.id, "embedder": staged or self._ledger.embedder}
        rows = [{"digest": self.digest(t), "data": self.seal(d)} for t, d in embedded.items()]
        upsert(self.db, vectors, [owner | row for row in rows])

    def destroy(self, gone: Sequence[Item]) -> None:
        """Leaves only their ids, so that views drop them and nothing records them again."""
        rows = [self._row(item) for item in gone]
        unused = {row["vector"] for row in rows} - {None}
        for row, item in zip(rows, gone, strict=True):
            # A message's slot is its thread. Any other is the digest of what it says.
            slot = row["slot"] if isinstance(item, Message) else None
            row.update(forgotten=True, vector=None, due=None, slot=slot)
        self._stamp(rows, ())
        in_use = select(items.c.vector).where(self.owns(items))
        unused -= {row.vector for row in self.among(in_use, items.c.vector, unused)}
        for digest in unused:
            self._ledger.database.shred(
                self.db, vectors.c.data, self.owns(vectors) & (vectors.c.digest == digest)
            )
        self._queue_for_chroma(unused)

    def erase(self) -> None:
        self._queue_for_chroma([b""])
        for table in (items, contents, vectors, usage):
            self.db.execute(table.delete().where(self.owns(table)))
        head = {"user_id": self.id, "name": None, "epoch": new_id(), "version": 0}
        upsert(self.db, users, [head])

    def discard(self) -> None:
        """Takes back all that this transaction has written, and ends it."""
        self.db.rollback()

    def _stamp(self, rows: list[dict[str, Any]], bodies: Iterable[bytes]) -> None:
        if not rows:
            return
        epoch, version = self.head()
        replaced = [old.version for old in self._by_id(_BY_ID, (row["id"] for row in rows))]
        if version + len(rows) > self._ledger.max_items:
            self._check_room(len(rows) - len(replaced))
        for portion in _portions(replaced):
            self._ledger.database.shred(
                self.db, contents.c.body, self.owns(contents) & contents.c.version.in_(portion)
            )
        head = {"name": self.seal(self.user.encode()), "version": version + len(rows)}
        upsert(self.db, users, [{"user_id": self.id, "epoch": epoch, **head}])
        upsert(self.db, items, [row | {"version": n} for n, row in enumerate(rows, version + 1)])
        sealed = enumerate(map(self.seal, bodies), version + 1)
        upsert(
            self.db, contents, [{"user_id": self.id, "version": n, "body": b} for n, b in sealed]
        )

    def _queue_for_chroma(self, digests: Iterable[bytes]) -> None:
        if self.db.scalar(select(settings.c.value).filter_by(name="chroma")):
            rows = [{"id": new_id(), "user_id": self.id, "digest": digest} for digest in digests]
            upsert(self.db, stale_vectors, rows)

    def _check_room(self, new: int) -> None:
        if new:
            stored = select(func.count()).where(self.owns(items), ~items.c.forgotten)
            if self.db.execute(stored).scalar_one() + new > self._ledger.max_items:
                raise LimitError(
                    f"This user's memory is full at {self._ledger.max_items:,} items, so nothing "
                    "was stored. Forget some, or raise KEEPWELL_MAX_ITEMS or `max_items`."
                )

    def _row(self, item: Item) -> dict[str, Any]:
        return {
            "user_id": self.id,
            "id": item.id,
            "kind": item.kind,
            "slot": self.digest(item.slot),
            "vector": self.digest(searchable(item)) if isinstance(item, Message | Fact) else None,
            "due": item.due if isinstance(item, Message | Fact) else None,
            "tries": 0,
            "forgotten": False,
        }

    # For the modules that keep a table of their own

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.user_id == self.id

    def items(self) -> Select[Any]:
        return _WITH_BODIES.where(self.owns(items))

    def among(self, query: Select[Any], column: Column[Any], keys: Iterable[Any]) -> Iterator[Any]:
        for portion in _portions(list(set(keys))):
            yield from self.db.execute(query.where(column.in_(portion)))

    def decode(self, row: Any) -> Item:
        return codec.decode(row.kind, self.unseal(row.body))

    def seal(self, data: bytes) -> bytes:
        return self._ledger.cipher.seal(data, self.id)

    def unseal(self, data: bytes) -> bytes:
        return self._ledger.cipher.unseal(data, self.id)


def _portions(keys: list[Any]) -> Iterator[list[Any]]:
    """A statement takes only so many parameters."""
    return (keys[start : start + 500] for start in range(0, len(keys), 500))
