"""Writing one user's part of the ledger. Every record goes through `put` or `append`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, func, select

from keepwell_memory.errors import InvalidInputError, LimitError
from keepwell_memory.ledger import codec
from keepwell_memory.ledger.databases.base import insert_new, upsert
from keepwell_memory.ledger.reading import Head, ReadingTransaction, portions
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
    Fact,
    Forgotten,
    Indexed,
    Item,
    Message,
    Shown,
    StoredClaim,
    Text,
    Title,
    last_said,
    new_id,
    searchable,
    words,
)
from keepwell_memory.records.screening import Screen

_INSERT_ITEMS = items.insert()
_INSERT_CONTENTS = contents.insert()
_EMPTY_ROW = dict.fromkeys(("slot", "vector", "due", "said", "since", "parent")) | {
    "tries": 0,
    "forgotten": False,
    "aside": False,
    "expired": False,
}


class UserTransaction(ReadingTransaction):
    """One user's part of the ledger, within one transaction. `UserStore.write` opens one."""

    embed: Callable[[list[str]], Mapping[str, bytes]]
    """Gives the vectors of the texts that a write brings."""
    screen: Screen | None = None
    """All words go through it, but for those that were admitted before or are stored already."""
    is_capped = True
    """A write is refused if the user's memory is full."""
    _decoded: list[Item] | None = None

    def screen_with(self, screen: Screen, admitted: Iterable[Any]) -> None:
        """Has every write of this transaction screened, but for the words of `admitted` records."""
        self.screen = screen
        self._known = {text for record in admitted for text in words.strings(record)}
        self._decoded = []

    def append(self, new: Sequence[Item], embedded: Mapping[str, bytes]) -> None:
        """Adds items whose ids are known to be free, and the vectors that the ledger may lack."""
        if new := self._screened(new):
            self._check_room(sum(not isinstance(item, Shown) for item in new))
            rows = self._versioned([self._row(item) for item in new])
            self.db.execute(_INSERT_ITEMS, rows)
            self._put_bodies(rows, [self.seal(codec.encode(item)) for item in new])
            self.put_vectors(embedded)

    def put(self, changed: Sequence[Item], *, embed: bool = True) -> None:
        """Adds or replaces items, each stamped with the user's next version."""
        changed = self._screened(list({item.id: item for item in changed}.values()))
        if not changed:
            return
        old = {row.id: row for row in self._rows(item.id for item in changed) if not row.forgotten}
        self._check_room(len(changed) - len(old))
        rows = self._versioned([self._row(item) for item in changed])
        bodies = [self.seal(codec.encode(item)) for item in changed]
        for item, row, body in zip(changed, rows, bodies, strict=True):
            was = old.get(row["id"])
            if was and isinstance(item, Text) and (isinstance(item, Message) or row["due"] == 0):
                row.update(due=was.due, tries=was.tries)  # Upkeep reads a message once.
            if was and self._overwrite(was.content, body):
                row["content"] = was.content
        self._replace(list(old.values()), rows)
        self._put_bodies(rows, bodies)
        texts = (searchable(item) for item in changed if isinstance(item, Indexed))
        if embed and (missing := self.unembedded(texts)):
            self.put_vectors(self.embed(missing))

    def put_vectors(self, embedded: Mapping[str, bytes], staged: str | None = None) -> None:
        owner = {"user_id": self.id, "embedder": staged or self._ledger.embedder}
        rows = [{"digest": self.digest(t), "data": self.seal(d)} for t, d in embedded.items()]
        insert_new(self.db, vectors, [owner | row for row in rows])

    def destroy(self, gone: Sequence[Item | Forgotten], *, expired: bool = False) -> None:
        """Leaves only the items' ids, so that views drop them and nothing records them again."""
        if gone := list({item.id: item for item in gone}.values()):
            old = list(self._rows(item.id for item in gone))
            rows = [self._row_without_content(item) | {"expired": expired} for item in gone]
            self._replace(old, self._versioned(rows))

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

    def decode(self, row: Any) -> Item:
        item = super().decode(row)
        if self._decoded is not None:
            self._decoded.append(item)
        return item

    def _screened(self, changed: Sequence[Item]) -> list[Item]:
        """What may be stored of the items. If that is nothing for one of them, the write fails."""
        if self.screen is None or self._decoded is None:
            return list(changed)
        unseen = [item.id for item in changed if not words.strings(item) <= self._known]
        if not unseen:
            return list(changed)
        self.get(unseen)  # The screen isn't applied to what was stored before.
        while self._decoded:
            self._known |= words.strings(self._decoded.pop())
        admitted = replace(self.screen, known=self._known).admit(changed)
        if len(admitted.records) < len(changed):
            raise InvalidInputError("This app doesn't store such a text, so nothing has changed.")
        return admitted.records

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
        outdated = {row.content for row in old} - {row["content"] for row in rows}
        for portion in portions(list(outdated)):
            shred(self.db, contents.c.body, self.owns(contents) & contents.c.version.in_(portion))
        upsert(self.db, items, rows)
        unused = {row.vector for row in old} - {row["vector"] for row in rows} - {None}
        in_use = select(items.c.vector).where(self.owns(items))
        unused -= {row.vector for row in self.among(in_use, items.c.vector, unused)}
        for portion in portions(list(unused)):
            shred(self.db, vectors.c.data, self.owns(vectors) & vectors.c.digest.in_(portion))
            self._queue_for_chroma(portion)

    def _queue_for_chroma(self, digests: Iterable[bytes]) -> None:
        if self.db.scalar(select(settings.c.value).filter_by(name="chroma")):
            rows = [{"id": new_id(), "user_id": self.id, "digest": digest} for digest in digests]
            upsert(self.db, stale_vectors, rows)

    def _check_room(self, new: int) -> None:
        most = self._ledger.max_items
        if new and self.is_capped and self.head.version + new > most:
            stored = select(func.count()).where(self.owns(items), ~items.c.forgotten)
            if self.db.execute(stored).scalar_one() + new > most:
                raise LimitError(
                    f"This user's memory is full at {most:,} items, so nothing was stored. "
                    "Forget some, or raise KEEPWELL_MAX_ITEMS or `max_items`."
                )

    def _row(self, item: Item) -> dict[str, Any]:
        row = {**_EMPTY_ROW, "user_id": self.id, "id": item.id, "kind": item.kind}
        row |= {"slot": self.digest(item.slot), "said": last_said(item)}
        if isinstance(item, Indexed):
            row["vector"] = self.digest(searchable(item))
        if isinstance(item, Indexed | Title):
            row["due"] = item.work_due
        if isinstance(item, Text | StoredClaim):
            row["aside"] = item.aside
        if isinstance(item, Fact):
            row["since"] = item.since.timestamp()
        return row

    def _row_without_content(self, item: Item | Forgotten) -> dict[str, Any]:
        """A text keeps its slot, which is its place. Any other's is the digest of what it says."""
        row = {
            **_EMPTY_ROW,
            "user_id": self.id,
            "id": item.id,
            "kind": item.kind,
            "forgotten": True,
        }
        if isinstance(item, Forgotten):
            row |= {"slot": item.thread, "parent": item.parent}
        elif isinstance(item, Text):
            row["slot"] = self.digest(item.slot)
        if isinstance(item, Message):
            row["parent"] = item.follows
        return row
