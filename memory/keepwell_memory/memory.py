"""The way in: open a store, and take a user's handle from it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from copy import copy
from pathlib import Path
from typing import Any, Self

from langchain_core.embeddings import Embeddings

from keepwell_memory import validation
from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.embeddings.minilm import MiniLM
from keepwell_memory.errors import SetupError
from keepwell_memory.ledger.ledger import MAX_ITEMS, Ledger
from keepwell_memory.ledger.reindex import Progress, reindex
from keepwell_memory.ledger.rekey import rekey
from keepwell_memory.privacy import exports
from keepwell_memory.privacy.backup import backup
from keepwell_memory.process import forks
from keepwell_memory.upkeep import work_queue
from keepwell_memory.user import UserMemory
from keepwell_memory.views.cache import Views
from keepwell_memory.views.chroma_server import ChromaServer
from keepwell_memory.views.user_store import UserStore


class Memory:
    """All users' memories. Open one a process; threads and forked children may share it."""

    def __init__(self, ledger: Ledger, embedder: Embedder, chroma: ChromaServer | None) -> None:
        self.ledger, self.chroma = ledger, chroma
        self.shared: tuple[str, ...] = ()
        self._embedder = embedder
        self._views = Views()
        forks.in_child(self._views.reset)

    @classmethod
    def open(
        cls,
        location: str | Path,
        *,
        embedder: Embeddings | None = None,
        key: str | None = None,
        chroma_url: str | None = None,
        plain_vectors: bool = False,
        max_items: int = MAX_ITEMS,
    ) -> Self:
        """Opens the store in a folder or at a postgresql:// URL, and makes it if it isn't there."""
        if key and chroma_url and not plain_vectors:
            raise SetupError(
                "A Chroma server can't hold vectors encrypted, and they reveal what was said. "
                "To accept that, set KEEPWELL_PLAIN_VECTORS=1 or `plain_vectors=True`."
            )
        chosen = Embedder(embedder or MiniLM())
        ledger = Ledger(location, chosen.name, key, validation.count(max_items, "The cap on items"))
        with ExitStack() as failure:
            failure.callback(ledger.database.close)
            with ledger.transaction():  # It checks the embedder.
                pass
            memory = cls(ledger, chosen, ChromaServer(chroma_url, ledger) if chroma_url else None)
            failure.pop_all()
        return memory

    @staticmethod
    def reindex(
        location: str | Path,
        embedder: Embeddings | None = None,
        *,
        key: str | None = None,
        progress: Progress = lambda done, total: None,
    ) -> int:
        """Embeds a whole store anew. Safe to interrupt. Returns how many texts it embedded."""
        chosen = Embedder(embedder or MiniLM())
        ledger = Ledger(location, chosen.name, key)
        with closing(ledger.database):
            return reindex(ledger, chosen, progress)

    @staticmethod
    def rekey(location: str | Path, key: str, *, old_key: str | None = None) -> None:
        """Encrypts a store, or changes its key. Safe to interrupt."""
        ledger = Ledger(location, Embedder(MiniLM()).name, old_key)
        with closing(ledger.database):
            rekey(ledger, validation.text(key, "The key"))

    def users(self) -> list[str]:
        return work_queue.everyone(self.ledger)

    def export(self) -> Iterator[dict[str, Any]]:
        """The whole store, to move it: every user's export, with what is forgotten or to purge."""
        return exports.export_all(self.ledger, lambda user: self.user(user).scope)

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> int:
        """Takes in a whole store's export, a user at a time. Returns how many items were new."""
        return exports.restore_all(self.ledger, rows, lambda user: self.user(user).scope)

    def backup(self, folder: str | Path) -> None:
        """Copies a SQLite store as of one moment, while it is in use. `Memory.open` opens the copy.

        Args:
            folder: Where the copy goes. It must be new or empty.
        """
        backup(self.ledger.database, folder)

    def user(self, user_id: str) -> UserMemory:
        user = validation.name(user_id, "The user id")
        return UserMemory(
            UserStore(user, self.ledger, self._embedder, self._views, self.chroma, self.shared)
        )

    def sharing(self, scopes: Iterable[str]) -> Self:
        """The same store, in which every user also reads these users' memory."""
        shared = copy(self)
        shared.shared = validation.labels(
            [*self.shared, *validation.labels(scopes, "A scope")], "A scope"
        )
        return shared

    def close(self) -> None:
        self._views.clear()
        if self.chroma:
            self.chroma.close()
        self.ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
