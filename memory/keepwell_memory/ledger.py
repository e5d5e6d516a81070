"""The ledger: the one place where everything remembered is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, select

from keepwell_memory import checks, databases, migrations
from keepwell_memory.account import Account
from keepwell_memory.cipher import Cipher, Keyring
from keepwell_memory.errors import StoreError
from keepwell_memory.schema import settings

MAX_ITEMS = 1_000_000

_SETTINGS = select(settings.c.name, settings.c.value)


class Ledger:
    def __init__(
        self, location: str | Path, embedder: str, key: str | None, max_items: int = MAX_ITEMS
    ) -> None:
        if key is not None:
            checks.text(key, "The key")
        self.database = databases.connect(location)
        self.embedder = embedder
        self.max_items = max_items
        try:
            self._locked = self._prepare(key)
            self.keyring = Keyring.unlock(self._locked, key)
        except BaseException:
            self.database.close()
            raise
        self.cipher = Cipher(self.keyring.content)

    def _prepare(self, key: str | None) -> str:
        """Brings the store up to date, and returns its keyring."""
        with self.database.reading() as db:
            outdated = migrations.pending(db)
        with self.database.writing() if outdated else self.database.reading() as db:
            if outdated:
                migrations.migrate(db)
            if "keyring" not in _settings(db):
                first = {"embedder": self.embedder, "keyring": Keyring.new(key).lock(key)}
                db.execute(settings.insert(), [{"name": n, "value": v} for n, v in first.items()])
            return _settings(db)["keyring"]

    @contextmanager
    def transaction(
        self, *, write: bool = False, lock: bytes | None = None, any_embedder: bool = False
    ) -> Iterator[Connection]:
        """Checks the store's key and embedder each time, as another process may change them."""
        with self.database.writing(lock) if write else self.database.reading() as db:
            stored = _settings(db)
            if stored["keyring"] != self._locked:
                raise StoreError("This store's key has changed. Open it again with the new one.")
            if stored["embedder"] != self.embedder and not any_embedder:
                raise StoreError(
                    f"This store was embedded with {stored['embedder']}, not {self.embedder}. Open "
                    "it with that embedder, or change it with `keepwell reindex` or "
                    "`Memory.reindex`."
                )
            yield db

    @contextmanager
    def read(self, user: str) -> Iterator[Account]:
        with self.transaction() as db:
            yield Account(db, user, self)

    @contextmanager
    def write(self, user: str) -> Iterator[Account]:
        """All or nothing, and one writer at a time for a user."""
        with self.transaction(write=True, lock=self.keyring.digest(user)) as db:
            yield Account(db, user, self)


def _settings(db: Connection) -> dict[str, str]:
    return dict(db.execute(_SETTINGS).all())
