"""One user's part of the ledger, within one transaction. It can reach no other's."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Select,
    Table,
    bindparam,
    func,
    select,
)

from keepwell_memory.errors import LimitError, NotFoundError
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import Database, insert_new, upsert
from keepwell_memory.ledger.encryption import Cipher, Keyring
from keepwell_memory.ledger.schema import (
    contents,
    items,
    namespaces,
    settings,
    stale_vectors,
    usage,
    users,
    vectors,
)
from keepwell_memory.records import (
    DIGEST,
    Fact,
    Forgotten,
    Item,
    Message,
    Proposal,
    Shown,
    StoredClaim,
    Title,
    last_said,
    new_id,
    searchable,
)

T = TypeVar("T", bound=Item)

PAGE = 500
"""How many keys or rows go into one statement."""
CHANGES = 5_000
"""And how many a view takes at a time."""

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
_INSERT_ITEMS, _INSERT_CONTENTS = items.insert(), contents.insert()


class Head(NamedTuple):
    """How far a user's ledger has come."""

    epoch: str = ""
    version: int = 0


class Stamp(NamedTuple):
    """How far forgetting has come in one thread."""

    generation: str = ""
    """Another one when the user is erased, or all of the thread is forgotten."""
    latest: str = ""
    """Another one whenever something that the thread held is forgotten."""
    erased: frozenset[str] = frozenset()
    """Until its checkpoints are purged, the ids of its messages that erasing the user took."""
    in_use: bool = False
    """The ledger knows that the thread has checkpoints."""
    expired_before: float = 0
    """Turns that began before this time are too old to keep."""

    def __str__(self) -> str:
        return self.generation + self.latest


class Change(NamedTuple):
    item: Item | Forgotten
    version: int
    vector: bytes | None = None
    digest: bytes = b""
    """Of the text that the vector is for."""


class LedgerLike(Protocol):
    """What a transaction needs of the ledger that made it."""

    database: Database
    keyring: Keyring
    cipher: Cipher
    embedder: str
    max_items: int


class UserTransaction:
    embed: Callable[[list[str]], Mapping[str, bytes]]
    """Set by whoever writes messages or facts."""

    def __init__(
        self, db: Connection, user: str, ledger: LedgerLike, head: Head, stamp: Stamp
    ) -> None:
        self.db, self.user, self._ledger = db, user, ledger
        self.head, self.stamp = head, stamp
        self.digest, self.cipher = ledger.keyring.digest, ledger.cipher
        self.id = self.digest(user).hex()

    # Reading

    def latest_version(self) -> int:
        """`head`'s, or a later one if this is outside a transaction."""
        return self.db.scalar(select(func.max(items.c.version)).where(self.owns(items))) or 0

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        return self.look_up(ids)[0]

    def look_up(self, ids: Iterable[str]) -> tuple[dict[str, Item], dict[str, Forgotten]]:
        """The items that are stored, and those that were forgotten."""
        rows = list(self._by_id(_BODIES_BY_ID, ids))
        stored = {row.id: self.decode(row) for row in rows if row.body}
        return stored, {row.id: _forgotten(row) for row in rows if not row.body}

    def require(self, id: str) -> Item:
        return self.require_all([id])[0]

    def require_all(self, ids: Sequence[str]) -> list[Item]:
        found = self.get(ids)
        if missing := [id for id in ids if id not in found]:
            raise NotFoundError(f"Nothing is stored under the id {missing[0]!r}.")
        return [found[id] for id in ids]

    def used(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids that are stored, or were until they were forgotten."""
        return {row.id for row in self._by_id(_BY_ID, ids)}

    def _by_id(self, query: Select[Any], ids: Iterable[str]) -> Iterator[Any]:
        for portion in _portions(list(set(ids))):
            yield from self.db.execute(query, {"user": self.id, "ids": portion})

    def forgotten(self) -> list[Forgotten]:
        rows = self.db.execute(select(items).where(self.owns(items), items.c.forgotten))
        return sorted(map(_forgotten, rows), key=lambda each: each.id)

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
        query = self.items().with_only_columns(items.c.version, contents.c.body)
        rows = self.db.execute(query.where(items.c.kind == kind.kind))
        bodies = ((version, self.unseal(body)) for version, body in sorted(rows))
        return [
            cast(T, codec.decode(kind.kind, body, version))
            for version, body in bodies
            if wanted(body.decode(errors="replace"))
        ]

    def changes(self, kinds: Iterable[type[Item]], after: int) -> Iterator[list[Change]]:
        """All that has changed since a version, in order, a page at a time."""
        asked = {"user": self.id, "embedder": self._ledger.embedder}
        names = [kind.kind for kind in kinds]
        while rows := self.db.execute(_CHANGES, {**asked, "kinds": names, "after": after}).all():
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
        missing = {self.digest(text): text for text in texts}
        query = select(vectors.c.digest).filter_by(user_id=self.id, embedder=self._ledger.embedder)
        for row in self.among(query, vectors.c.digest, missing):
            del missing[row.digest]
        return list(missing.values())

    def unread(self, ids: Iterable[str]) -> set[str]:
        """Those of the ids on which upkeep still has work."""
        return {row.id for row in self._by_id(_BY_ID, ids) if row.due is not None}

    def written_since(self, version: int, ids: Iterable[str]) -> set[str]:
        return {row.id for row in self._by_id(_BY_ID, ids) if row.version > version}

    # Writing

    def append(self, new: Sequence[Item], embedded: Mapping[str, bytes]) -> None:
        """Adds items whose ids are known to be free, and the vectors that the ledger may lack."""
        if new:
            self._check_room(sum(not isinstance(item, Shown) for item in new))
            rows = self._versioned([self._row(item) for item in new])
            self.db.execute(_INSERT_ITEMS, rows)
            self._put_bodies(rows, [self.seal(codec.encode(item)) for item in new])
            self.put_vectors(embedded)

    def put(self, changed: Sequence[Item], *, embed: bool = True) -> None:
        """Adds or replaces items, each stamped with the user's next version."""
        if not (changed := list({item.id: item for item in changed}.values())):
            return
        found = self._by_id(_BY_ID, (item.id for item in changed))
        old = {row.id: row for row in found if not row.forgotten}
        self._check_room(len(changed) - len(old))
        rows = self._versioned([self._row(item) for item in changed])
        for row in rows:
            if row["kind"] == Message.kind and (was := old.get(row["id"])) and row["due"] == 0:
                row.update(due=was.due, tries=was.tries)  # It is read once.
        bodies = [self.seal(codec.encode(item)) for item in changed]
        for row, body in zip(rows, bodies, strict=True):
            if (was := old.get(row["id"])) and self._overwrite(was.content, body):
                row["content"] = was.content
        self._replace(list(old.values()), rows)
        self._put_bodies(rows, bodies)
        texts = (searchable(item) for item in changed if isinstance(item, Message | Fact))
        if embed and (missing := self.unembedded(texts)):
            self.put_vectors(self.embed(missing))

    def put_vectors(self, embedded: Mapping[str, bytes], staged: str | None = None) -> None:
        owner = {"user_id": self.id, "embedder": staged or self._ledger.embedder}
        rows = [{"digest": self.digest(t), "data": self.seal(d)} for t, d in embedded.items()]
        insert_new(self.db, vectors, [owner | row for row in rows])

    def destroy(self, gone: Sequence[Item | Forgotten], *, expired: bool = False) -> None:
        """Leaves only their ids, so that views drop them and nothing records them again."""
        if gone:
            old = list(self._by_id(_BY_ID, (item.id for item in gone)))
            rows = [self._empty_row(item) | {"expired": expired} for item in gone]
            self._replace(old, self._versioned(rows))

    def outdate(self, threads: Collection[str], *, destroy: bool) -> None:
        """Withdraws what a model wrote of threads that have changed. Upkeep writes it anew."""
        digests = self.find(Message, (DIGEST + thread for thread in threads))
        digests = [message for message in digests if message.role == "digest"]
        titles = {title.thread: title for title in self.find(Title, threads)}
        digested = {digest.thread.removeprefix(DIGEST) for digest in digests}
        for thread in digested | {title.thread for title in titles.values() if title.derived}:
            old = titles.get(thread) or Title(thread=thread, text="", derived=True)
            self.put([replace(old, text="" if old.derived else old.text, outdated=True)])
        if destroy:
            self.destroy(digests)
        else:
            self.put([replace(digest, aside=True) for digest in digests], embed=False)

    def schedule(self, dues: Mapping[str, float | None]) -> None:
        """Sets when upkeep next has work on each item. None is never."""
        if dues:
            update = items.update().where(self.owns(items), items.c.id == bindparam("item"))
            self.db.execute(update, [{"item": id, "due": due} for id, due in dues.items()])

    def erase(self) -> None:
        self._queue_for_chroma([b""])
        for table in (items, contents, vectors, usage, namespaces):
            self.db.execute(table.delete().where(self.owns(table)))
        self.head = Head(new_id(), 0)
        upsert(self.db, users, [{"user_id": self.id, "name": None, "epoch": self.head.epoch}])

    def discard(self) -> None:
        """Takes back all that this transaction has written, and ends it."""
        self.db.rollback()

    def _versioned(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        epoch, version = self.head
        if not version:
            name = self.seal(self.user.encode())
            upsert(self.db, users, [{"user_id": self.id, "epoch": epoch, "name": name}])
        self.head = Head(epoch, version + len(rows))
        return [row | {"version": n, "content": n} for n, row in enumerate(rows, version + 1)]

    def _overwrite(self, version: int, body: bytes) -> bool:
        """A long record is rewritten in place if it is as long as before. Says whether it was."""
        if len(body) <= codec.ROOMY_FROM:
            return False
        same = self.owns(contents) & (contents.c.version == version)
        update = contents.update().where(same, func.length(contents.c.body) == len(body))
        return bool(self.db.execute(update.values(body=body)).rowcount)

    def _put_bodies(self, rows: list[dict[str, Any]], bodies: list[bytes]) -> None:
        new = [
            {"user_id": self.id, "version": row["version"], "body": body}
            for row, body in zip(rows, bodies, strict=True)
            if row["content"] == row["version"]
        ]
        if new:
            self.db.execute(_INSERT_CONTENTS, new)

    def _replace(self, old: list[Any], rows: list[dict[str, Any]]) -> None:
        """Writes the rows, and shreds the bodies and vectors that only the old ones had."""
        shred = self._ledger.database.shred
        for portion in _portions(
            [*{row.content for row in old} - {row["content"] for row in rows}]
        ):
            shred(self.db, contents.c.body, self.owns(contents) & contents.c.version.in_(portion))
        upsert(self.db, items, rows)
        unused = {row.vector for row in old} - {row["vector"] for row in rows} - {None}
        in_use = select(items.c.vector).where(self.owns(items))
        unused -= {row.vector for row in self.among(in_use, items.c.vector, unused)}
        for portion in _portions(list(unused)):
            shred(self.db, vectors.c.data, self.owns(vectors) & vectors.c.digest.in_(portion))
            self._queue_for_chroma(portion)

    def _queue_for_chroma(self, digests: Iterable[bytes]) -> None:
        if self.db.scalar(select(settings.c.value).filter_by(name="chroma")):
            rows = [{"id": new_id(), "user_id": self.id, "digest": digest} for digest in digests]
            upsert(self.db, stale_vectors, rows)

    def _check_room(self, new: int) -> None:
        most = self._ledger.max_items
        if new and self.head.version + new > most:
            stored = select(func.count()).where(self.owns(items), ~items.c.forgotten)
            if self.db.execute(stored).scalar_one() + new > most:
                raise LimitError(
                    f"This user's memory is full at {most:,} items, so nothing was stored. "
                    "Forget some, or raise KEEPWELL_MAX_ITEMS or `max_items`."
                )

    def _row(self, item: Item) -> dict[str, Any]:
        return {
            "user_id": self.id,
            "id": item.id,
            "kind": item.kind,
            "slot": self.digest(item.slot),
            "vector": self.digest(searchable(item)) if isinstance(item, Message | Fact) else None,
            "due": item.due if isinstance(item, Message | Fact | Proposal | Title) else None,
            "said": last_said(item),
            "tries": 0,
            "forgotten": False,
            "aside": isinstance(item, Message | StoredClaim) and item.aside,
            "parent": None,
            "expired": False,
        }

    def _empty_row(self, item: Item | Forgotten) -> dict[str, Any]:
        # A message's slot is its thread. Any other is the digest of what it says.
        place: dict[str, Any] = {"slot": None, "parent": None}
        if isinstance(item, Forgotten):
            place = {"slot": item.thread, "parent": item.parent}
        elif isinstance(item, Message):
            place = {"slot": self.digest(item.slot), "parent": item.follows}
        nothing = dict.fromkeys(("vector", "due", "said")) | {
            "tries": 0,
            "forgotten": True,
            "aside": False,
        }
        return {"user_id": self.id, "id": item.id, "kind": item.kind, **place, **nothing}

    # For the modules that keep a table of their own

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.user_id == self.id

    def items(self) -> Select[Any]:
        return _WITH_BODIES.where(self.owns(items))

    def among(self, query: Select[Any], column: Column[Any], keys: Iterable[Any]) -> Iterator[Any]:
        for portion in _portions(list(set(keys))):
            yield from self.db.execute(query.where(column.in_(portion)))

    def decode(self, row: Any) -> Item:
        return codec.decode(row.kind, self.unseal(row.body), row.version)

    def seal(self, data: bytes) -> bytes:
        return self.cipher.seal(data, self.id)

    def unseal(self, data: bytes) -> bytes:
        return self.cipher.unseal(data, self.id)


def _forgotten(row: Any) -> Forgotten:
    return Forgotten(row.id, row.kind, row.slot, row.parent, row.expired)


def _portions(keys: list[Any]) -> Iterator[list[Any]]:
    return (keys[start : start + PAGE] for start in range(0, len(keys), PAGE))
