"""The way in: open a store, and take a user's handle from it."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from copy import copy
from pathlib import Path
from typing import Self

from langchain_core.embeddings import Embeddings

from keepwell_memory import agenda, checks
from keepwell_memory.embedder import Embedder
from keepwell_memory.ledger import MAX_ITEMS, Ledger
from keepwell_memory.minilm import MiniLM
from keepwell_memory.reindex import Progress, reindex
from keepwell_memory.rekey import rekey
from keepwell_memory.scope import Scope
from keepwell_memory.user import UserMemory
from keepwell_memory.views.cache import Views


class Memory:
    """All users' memories. Open one a process; threads may share it."""

    def __init__(self, ledger: Ledger, embedder: Embedder) -> None:
        self.ledger = ledger
        self.shared: tuple[str, ...] = ()
        self._embedder = embedder
        self._views = Views(ledger)

    @classmethod
    def open(
        cls,
        location: str | Path,
        *,
        embedder: Embeddings | None = None,
        key: str | None = None,
        max_items: int = MAX_ITEMS,
    ) -> Self:
        """Opens the store in a folder, and makes it if it isn't there."""
        chosen = Embedder(embedder or MiniLM())
        ledger = Ledger(location, chosen.name, key, checks.count(max_items, "The cap on items"))
        with ExitStack() as failure:
            failure.callback(ledger.database.close)
            with ledger.transaction():  # It checks the embedder.
                failure.pop_all()
        return cls(ledger, chosen)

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
            rekey(ledger, checks.text(key, "The key"))

    def users(self) -> list[str]:
        return agenda.everyone(self.ledger)

    def user(self, user_id: str) -> UserMemory:
        user = checks.name(user_id, "The user id")
        return UserMemory(Scope(user, self.ledger, self._embedder, self._views, self.shared))

    def sharing(self, scopes: Iterable[str]) -> Self:
        """The same store, in which every user also reads these users' memory."""
        shared = copy(self)
        shared.shared = checks.labels([*self.shared, *checks.labels(scopes, "A scope")], "A scope")
        return shared

    def close(self) -> None:
        self._views.clear()
        self.ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
