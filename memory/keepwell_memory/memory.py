"""The way in: open a store, and take a user's handle from it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import Any, Self

from langchain_core.embeddings import Embeddings

from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.embeddings.minilm import MultilingualMiniLM
from keepwell_memory.errors import InvalidInputError, SetupError
from keepwell_memory.exports import exporting, restoring
from keepwell_memory.exports.backup import backup
from keepwell_memory.forgetting import expiry
from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger import scopes as shared_scopes
from keepwell_memory.ledger.checkpointed import Purge
from keepwell_memory.ledger.encryption import Cipher
from keepwell_memory.ledger.ledger import MAX_ITEMS, Ledger
from keepwell_memory.ledger.reindex import Progress, reindex
from keepwell_memory.ledger.rekey import rekey
from keepwell_memory.process import forks
from keepwell_memory.records import DAY, validation
from keepwell_memory.records.screening import Screen
from keepwell_memory.text import zones
from keepwell_memory.upkeep import work_queue
from keepwell_memory.upkeep.status import Status, status
from keepwell_memory.user import UserMemory
from keepwell_memory.views.cache import Views
from keepwell_memory.views.chroma_server import ChromaServer
from keepwell_memory.views.user_store import UserStore


class Memory:
    """All users' memories. Open one a process; threads and forked children may share it."""

    def __init__(
        self,
        ledger: Ledger,
        embedder: Embedder,
        chroma: ChromaServer | None,
        zone: tzinfo,
        screen: Screen,
        keep_days: float | None,
    ) -> None:
        self._zone, self._screen, self.keep_days = zone, screen, keep_days
        self._ledger, self._chroma = ledger, chroma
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
        timezone: str | None = None,
        screen: Callable[[str], str | None] | None = None,
        keep_days: float | None = None,
    ) -> Self:
        """Opens the store in a folder or at a postgresql:// URL, and makes it if it isn't there.

        Args:
            location: The folder or URL.
            embedder: Any LangChain embeddings. A store keeps the one that it was made with.
            key: Encrypts a new store, and opens one that is encrypted.
            chroma_url: A Chroma server for the vectors. By default, Chroma runs in this process.
            plain_vectors: Accepts that it holds an encrypted store's vectors in the clear.
            max_items: The most that one user may store.
            timezone: The users', such as Europe/Lisbon. Else KEEPWELL_TIMEZONE, or the machine's.
            screen: From a text to what may be stored of it, or None for nothing.
            keep_days: Upkeep destroys what was last said longer ago. By default, nothing.
        """
        zone = zones.zone(timezone)
        if keep_days is not None and not (type(keep_days) in (int, float) and keep_days > 0):
            raise InvalidInputError("`keep_days` must be a number above 0, or None.")
        if key and chroma_url and not plain_vectors:
            raise SetupError(
                "A Chroma server can't hold vectors encrypted, and they reveal what was said. "
                "To accept that, set KEEPWELL_PLAIN_VECTORS=1 or `plain_vectors=True`."
            )
        chosen = Embedder(embedder or MultilingualMiniLM())
        ledger = Ledger(location, chosen.name, key, validation.count(max_items, "The cap on items"))
        with ExitStack() as failure:
            failure.callback(ledger.database.close)
            if embedder is None:
                chosen = Embedder.local_one(ledger.stored_embedder())
                ledger.embedder = chosen.name
            with ledger.transaction():  # It checks the embedder.
                pass
            chroma = ChromaServer(chroma_url, ledger) if chroma_url else None
            memory = cls(ledger, chosen, chroma, zone, Screen(screen), keep_days)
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
        """Embeds a whole store anew. Safe to interrupt. Returns how many texts it embedded.

        Args:
            location, key: As for `open`.
            embedder: The new one. By default, the multilingual MiniLM.
            progress: Is called with how many texts are done, and how many there are.
        """
        chosen = Embedder(embedder or MultilingualMiniLM())
        ledger = Ledger(location, chosen.name, key)
        with closing(ledger.database):
            return reindex(ledger, chosen, progress)

    @staticmethod
    def rekey(location: str | Path, key: str, *, old_key: str | None = None) -> None:
        """Encrypts a store, or changes its key. Safe to interrupt.

        Args:
            location: As for `open`.
            key: The new key.
            old_key: The present one, if there is one.
        """
        ledger = Ledger(location, Embedder(MultilingualMiniLM()).name, old_key)
        with closing(ledger.database):
            rekey(ledger, validation.text(key, "The key"))

    def users(self) -> list[str]:
        """The ids of all who have something stored."""
        with self._ledger.transaction(any_embedder=True) as db:
            return self._ledger.user_names(db)

    def export(self) -> Iterator[dict[str, Any]]:
        """The whole store, to move it: every user's export, with what is forgotten or to purge."""
        return exporting.export_all(self._ledger, self._store_of)

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> int:
        """Takes in the `rows` of `export`, a user at a time. Returns how many items were new."""
        return restoring.restore_all(self._ledger, rows, self._store_of)

    def backup(self, folder: str | Path) -> None:
        """Copies a SQLite store as of one moment, while it is in use. `Memory.open` opens the copy.

        Args:
            folder: Where the copy goes. It must be new or empty.
        """
        backup(self._ledger.database, folder)

    def user(self, user_id: str, *, timezone: str | None = None) -> UserMemory:
        """The handle on a user's memory.

        Args:
            user_id: They need not have any yet.
            timezone: Theirs, if it isn't the store's. Their "today", and dates, are read in it.
        """
        store = self._store_of(user_id)
        return UserMemory(replace(store, zone=zones.zone(timezone)) if timezone else store)

    def _store_of(self, user_id: str) -> UserStore:
        return UserStore(
            user=validation.name(user_id, "The user id"),
            ledger=self._ledger,
            embedder=self._embedder,
            cache=self._views,
            chroma=self._chroma,
            zone=self._zone,
            shared=self.shared,
            screen=self._screen,
        )

    def sharing(self, scopes: Iterable[str]) -> Self:
        """A handle on this store whose users also read the memory of the users in `scopes`.

        The store notes that they are shared, so their memory doesn't expire in any process.
        """
        scopes = validation.labels(scopes, "A scope")
        shared_scopes.add(self._ledger, scopes)
        shared = copy(self)
        shared.shared = tuple(dict.fromkeys([*self.shared, *scopes]))
        return shared

    def stop_sharing(self, scope: str) -> None:
        """Lets the memory of a former shared `scope` expire like any user's."""
        shared_scopes.remove(self._ledger, validation.name(scope, "The scope"))

    # For upkeep, and for checkpointers

    def users_due(self, *, postponed_too: bool = False) -> list[str]:
        """The users for whom upkeep has work. With `postponed_too`, also work that is to wait."""
        return work_queue.users_due(self._ledger, postponed_too)

    def expire(
        self, user_id: str | None = None, *, dry_run: bool = False, late: bool = False
    ) -> dict[str, Receipt]:
        """Destroys what is older than `keep_days`, but in shared scopes. Returns receipts by user.

        Args:
            user_id: Only this user's.
            dry_run: Only say what would go.
            late: Let it wait up to a hundredth of that time, so that a worker does this seldom.
        """
        if not self.keep_days:
            return {}
        before = time.time() - self.keep_days * DAY
        if late:
            before -= before % (self.keep_days * DAY / 100)
        users = [u for u in expiry.users_with_some(self._ledger, before) if user_id in (None, u)]
        shared = shared_scopes.among(self._ledger, users).union(self.shared)
        receipts = {
            user: expiry.expire(self._store_of(user), before, dry_run)
            for user in users
            if user not in shared
        }
        return {user: receipt for user, receipt in receipts.items() if receipt.ids}

    def status(self, user_id: str | None = None) -> Status:
        """The store's size and what upkeep has to do, for all users or for `user_id`."""
        return status(self._ledger, user_id)

    def purges(self) -> list[Purge]:
        """The threads whose checkpoints may hold something forgotten, oldest first."""
        with self._ledger.transaction() as db:
            return checkpointed.pending(db, self._ledger.cipher)

    def mark_purged(self, done: Purge, *more: Purge) -> None:
        """Takes `done` and any `more` off that list, unless they were queued again meanwhile."""
        for job in (done, *more):
            with self._ledger.write(job.user) as transaction:
                checkpointed.mark_purged(transaction, job)
        if any(job.erased for job in (done, *more)):  # The queue had the last mention of them.
            self._ledger.database.scrub(thoroughly=True)

    def purge_vectors(self) -> None:
        """Deletes what a Chroma server still has of forgotten items, if it answers."""
        if self._chroma:
            self._chroma.drain()

    @property
    def thread_cipher(self) -> Cipher | None:
        """The cipher for checkpoints, which are outside the ledger. None if there is no key."""
        secret = self._ledger.keyring.threads
        return Cipher(secret) if secret else None

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._ledger.database.closed

    def close(self) -> None:
        """Ends all connections. A `with` block does this too."""
        self._views.clear()
        if self._chroma:
            self._chroma.close()
        self._ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
