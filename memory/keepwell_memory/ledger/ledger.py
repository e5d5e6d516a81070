"""The ledger: the one place where everything remembered is kept."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, LargeBinary, Select, Text, bindparam, func, select

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger import databases
from keepwell_memory.ledger.encryption import Cipher, Keyring
from keepwell_memory.ledger.formats import migrations
from keepwell_memory.ledger.reading import Head, Stamp
from keepwell_memory.ledger.schema import items, purges, settings, users
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import validation

MAX_ITEMS = 1_000_000

_SETTINGS = select(settings.c.name, settings.c.value)
_USER = bindparam("user", type_=Text)
_THREAD = bindparam("thread", type_=LargeBinary)
_HEAD = (
    select(
        settings.c.value.label("keyring"),
        select(settings.alias().c.value).filter_by(name="embedder").label("embedder"),
        select(users.c.epoch).filter_by(user_id=_USER).label("epoch"),
        select(func.max(items.c.version)).where(items.c.user_id == _USER).label("version"),
        *purges.c["stamp", "wipe", "erased", "in_use", "expired_before"],
    )
    .select_from(settings)
    .outerjoin(purges, (purges.c.user_id == _USER) & (purges.c.thread == _THREAD))
    .where(settings.c.name == "keyring")
)


class Ledger:
    """An open store: its database, its keys, and the transactions on it."""

    def __init__(
        self, location: str | Path, embedder: str, key: str | None, max_items: int = MAX_ITEMS
    ) -> None:
        if key is not None:
            validation.text(key, "The key")
        self.database = databases.connect(location)
        self.embedder = embedder
        self.max_items = max_items
        self.noted_scopes: set[str] = set()
        """The shared scopes that this process has noted, by their digests."""
        self._key = key
        try:
            self._prepare()
        except BaseException:
            self.database.close()
            raise

    def _prepare(self) -> None:
        """Unlocks the store, and brings it up to date: all at once, or not at all."""
        with self.database.reading() as db:
            outdated = migrations.pending(db)
        with self.database.writing() if outdated else self.database.reading() as db:
            if outdated and migrations.create_tables(db):
                first = {
                    "embedder": self.embedder,
                    "keyring": Keyring.new(self._key).lock(self._key),
                }
                db.execute(settings.insert(), [{"name": n, "value": v} for n, v in first.items()])
            self.locked = _settings(db)["keyring"]
            self.keyring = Keyring.unlock(self.locked, self._key)
            self.cipher = Cipher(self.keyring.content)
            if outdated:
                migrations.migrate(db, lambda: self.everyone(db))

    def everyone(self, db: Connection) -> Iterator[UserTransaction]:
        """A transaction for each user who has something stored."""
        for user in self.user_names(db):
            yield self.for_user(db, user, any_embedder=True)

    def user_names(self, db: Connection, digests: Select[Any] | None = None) -> list[str]:
        """The ids of all who have something stored, or of those that a query gives."""
        query = select(users).where(users.c.name.is_not(None))
        if digests is not None:
            query = query.where(users.c.user_id.in_(digests))
        rows = db.execute(query).all()
        return sorted(self.cipher.unseal(row.name, row.user_id).decode() for row in rows)

    def stored_embedder(self) -> str:
        with self.database.reading() as db:
            return _settings(db)["embedder"]

    def adopt(self, locked: str) -> bool:
        """Takes another store's keyring, if this one is empty and has the same key."""
        try:
            keyring = Keyring.unlock(locked, self._key)
        except StoreError:
            return False
        with self.transaction(write=True) as db:
            if any(db.execute(select(table).limit(1)).first() for table in (users, purges)):
                return keyring == self.keyring
            db.execute(settings.update().filter_by(name="keyring").values(value=locked))
        self.locked, self.keyring = locked, keyring
        self.cipher = Cipher(keyring.content)
        return True

    @contextmanager
    def transaction(
        self, *, write: bool = False, lock: bytes | None = None, any_embedder: bool = False
    ) -> Iterator[Connection]:
        """Checks the store's key and embedder each time, as another process may change them."""
        with self.database.writing(lock) if write else self.database.reading() as db:
            stored = _settings(db)
            self._check(stored["keyring"], self.embedder if any_embedder else stored["embedder"])
            yield db

    def for_user(
        self, db: Connection, user: str, thread: str = "", *, any_embedder: bool = False
    ) -> UserTransaction:
        """A user's transaction. One statement checks the store, and reads the head and a stamp."""
        asked = {"user": self.keyring.digest(user).hex(), "thread": self.keyring.digest(thread)}
        row = db.execute(_HEAD, asked).one()
        self._check(row.keyring, self.embedder if any_embedder else row.embedder)
        head = Head(row.epoch or "", row.version or 0)
        erased = frozenset(json.loads(row.erased or "[]"))
        stamp = Stamp(
            generation=head.epoch + (row.wipe or ""),
            latest=row.stamp or "",
            erased=erased,
            in_use=bool(row.in_use),
            expired_before=row.expired_before or 0,
        )
        return UserTransaction(db, user, self, head, stamp)

    def _check(self, keyring: str, embedder: str) -> None:
        if keyring != self.locked:
            raise StoreError("This store's key has changed. Open it again with the new one.")
        if embedder != self.embedder:
            raise StoreError(
                f"This store was embedded with {embedder}, not {self.embedder}. Open it with that "
                "embedder, or change it with `keepwell reindex` or `Memory.reindex`."
            )

    @contextmanager
    def read(self, user: str) -> Iterator[UserTransaction]:
        """A transaction that sees one moment."""
        with self.database.reading() as db:
            yield self.for_user(db, user)

    @contextmanager
    def read_unchecked(self, user: str, thread: str = "") -> Iterator[UserTransaction]:
        """Reads without the round trips of a transaction: each statement sees its own moment."""
        with self.database.connection() as db:
            yield self.for_user(db, user, thread)

    @contextmanager
    def write(self, user: str, thread: str = "") -> Iterator[UserTransaction]:
        """A transaction that writes all or nothing. A user has one writer at a time."""
        with self.database.writing(self.keyring.digest(user)) as db:
            yield self.for_user(db, user, thread)


def _settings(db: Connection) -> dict[str, str]:
    return dict(db.execute(_SETTINGS).all())
