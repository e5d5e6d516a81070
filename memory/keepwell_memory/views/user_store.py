"""What the modules behind a user's handle work on."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Any

from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.process import background
from keepwell_memory.process.tracing import span
from keepwell_memory.records import Indexed, Proposal, searchable
from keepwell_memory.records.screening import Admitted, Screen
from keepwell_memory.text import zones
from keepwell_memory.views.cache import UserViews, Views
from keepwell_memory.views.chroma_server import ChromaServer, OnServer
from keepwell_memory.views.combined_graph import CombinedGraph
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import InProcess, VectorBackend

NOTHING = Admitted[Any]()


@dataclass(frozen=True)
class UserStore:
    """One user's part of the ledger, and the views of it."""

    user: str
    ledger: Ledger
    embedder: Embedder
    cache: Views
    chroma: ChromaServer | None
    zone: tzinfo
    shared: tuple[str, ...] = ()
    """Other users, whose memory this one may read."""
    pins: Mapping[str, UserViews] = field(default_factory=dict)
    """The views that are taken as they are, without asking the ledger again."""
    fence: Fence = Fence()  # noqa: RUF009
    screen: Screen = Screen()  # noqa: RUF009

    def readable(self) -> dict[str, "UserStore"]:
        """The stores of the shared scopes and, last, this one, each by its user."""
        if not self.shared:
            return {self.user: self}
        everyone = (*(user for user in self.shared if user != self.user), self.user)
        return {user: replace(self, user=user, shared=everyone) for user in everyone}

    def of(self, scope: str) -> "UserStore":
        """The store of a shared scope, whether or not this user reads it."""
        return replace(self, user=scope, shared=(), fence=Fence())

    def now(self) -> datetime:
        return zones.now(self.zone)

    def traced(
        self, operation: str, query: str | None = None
    ) -> AbstractContextManager[dict[str, int]]:
        """A span for an operation, in which the user is named by a keyed digest."""
        return span(operation, self.ledger.keyring.digest(self.user).hex(), query)

    # The ledger

    def read(self) -> AbstractContextManager[UserTransaction]:
        return self.ledger.read(self.user)

    def read_unchecked(self, thread: str = "") -> AbstractContextManager[UserTransaction]:
        return self.ledger.read_unchecked(self.user, thread)

    @contextmanager
    def write(
        self, admitted: Admitted[Any] = NOTHING, *, thread: str = "", embed: bool = True
    ) -> Iterator[UserTransaction]:
        """The one way in which words are written. The transaction masks, screens and embeds them.

        Args:
            admitted: The records that the write brings, from `screen.admit`. They are embedded
                first, so that no other writer waits for that. Any other words are screened as
                they are written, and fail the write if they are refused.
            thread: One whose stamp the transaction is to have.
            embed: If off, nothing is embedded beforehand.
        """
        ready: dict[str, bytes] = {}
        brought = (it.statement if isinstance(it, Proposal) else it for it in admitted.records)
        if embed and (indexed := [it for it in brought if isinstance(it, Indexed)]):
            with self.read_unchecked() as transaction:
                texts = transaction.unembedded(map(searchable, indexed))
            ready = self.embedder.documents(texts)

        def vectors(texts: list[str]) -> dict[str, bytes]:
            # A vector that was there a moment ago may have been forgotten since.
            late = self.embedder.documents([text for text in texts if text not in ready])
            return {text: ready.get(text) or late[text] for text in texts}

        with background.kept_waiting(), self.ledger.write(self.user, thread) as transaction:
            transaction.embed = vectors
            transaction.screen_with(self.screen, admitted.records)
            yield transaction

    @contextmanager
    def write_removal(self) -> Iterator[UserTransaction]:
        """A write that only takes words out. Neither the screen nor a full store can stop it."""
        with self.write() as transaction:
            transaction.screen = None
            transaction.is_capped = False
            yield transaction

    # The views

    def pinned(self, *, search: bool = True) -> "UserStore":
        """The store for one read of several views: each user's are caught up once, and now."""
        readable = self.readable().items()
        return replace(self, pins={user: each.views(search=search) for user, each in readable})

    def pinned_to(self, transaction: UserTransaction, *, search: bool = True) -> "UserStore":
        """The store with its views as a transaction sees them, before it has written anything."""
        views = self.cache.current(transaction, self._new_search if search else None)
        return replace(self, pins={**self.pins, self.user: views})

    def views(self, *, search: bool = True) -> UserViews:
        pinned = self.pins.get(self.user)
        if pinned and (pinned.search or not search):
            return pinned
        with self.read_unchecked() as transaction:
            return self.cache.current(transaction, self._new_search if search else None)

    def search(self) -> AbstractContextManager[SearchView]:
        background.note_a_caller()
        search = self.views().search
        assert search, "it was just asked for"
        return search.open()

    @contextmanager
    def graph(self) -> Iterator[GraphView]:
        with self.views(search=False).graph.open() as view:
            view.flush_edges()
            yield view

    @contextmanager
    def combined_graph(self) -> Iterator[CombinedGraph]:
        """All the graphs that the user may read.

        Views are locked in one order everywhere: a search view, then graphs by their user.
        """
        with ExitStack() as stack:
            stores = self.pinned(search=False).readable()
            views = {user: stack.enter_context(stores[user].graph()) for user in sorted(stores)}
            yield CombinedGraph([views[user] for user in stores], self.fence, self.user)

    def _new_search(self) -> SearchView:
        return SearchView(self._backend, self.embedder)

    def _backend(self) -> VectorBackend:
        return OnServer(self.chroma, self.user) if self.chroma else InProcess()
