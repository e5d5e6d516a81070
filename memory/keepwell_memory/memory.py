"""The way in: open a store, and take a user's handle from it."""

from pathlib import Path
from typing import Self

from langchain_core.embeddings import Embeddings

from keepwell_memory import checks
from keepwell_memory.embedder import Embedder
from keepwell_memory.ledger import Ledger
from keepwell_memory.minilm import MiniLM
from keepwell_memory.scope import Scope
from keepwell_memory.user import UserMemory
from keepwell_memory.views.cache import Views


class Memory:
    """All users' memories. Open one a process; threads may share it."""

    def __init__(self, ledger: Ledger, embedder: Embedder) -> None:
        self._ledger = ledger
        self._embedder = embedder
        self._views = Views(ledger)

    @classmethod
    def open(cls, location: str | Path, *, embedder: Embeddings | None = None) -> Self:
        """Opens the store in a folder, and makes it if it isn't there."""
        chosen = Embedder(embedder or MiniLM())
        return cls(Ledger(location, chosen.name), chosen)

    def user(self, user_id: str) -> UserMemory:
        user = checks.name(user_id, "The user id")
        return UserMemory(Scope(user, self._ledger, self._embedder, self._views))

    def close(self) -> None:
        self._views.clear()
        self._ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
