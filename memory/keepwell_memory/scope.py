"""What the modules behind a user's handle work on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace

from keepwell_memory.account import Account, Head
from keepwell_memory.atlas import Atlas
from keepwell_memory.embedder import Embedder
from keepwell_memory.ledger import Ledger
from keepwell_memory.records import Fact, Message, searchable
from keepwell_memory.views.cache import Views
from keepwell_memory.views.chroma_server import ChromaServer, OnServer
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Finder, InProcess


@dataclass(frozen=True)
class Scope:
    """One user's part of the ledger, and the views of it."""

    user: str
    ledger: Ledger
    embedder: Embedder
    views: Views
    chroma: ChromaServer | None
    shared: tuple[str, ...] = ()
    """Other users, whose memory this one may read."""

    heads: Mapping[str, Head] | None = None

    def pinned(self) -> "Scope":
        """For one read that opens several views: it asks the ledger how far it is just once."""
        return replace(self, heads={user: each._head() for user, each in self.readable().items()})

    def _head(self) -> Head:
        return self.heads[self.user] if self.heads else self.ledger.glance(self.user)[0]

    def readable(self) -> dict[str, "Scope"]:
        """The shared scopes and, last, this one."""
        everyone = (*(user for user in self.shared if user != self.user), self.user)
        return {user: replace(self, user=user, shared=everyone) for user in everyone}

    def read(self) -> AbstractContextManager[Account]:
        return self.ledger.read(self.user)

    def peek(self) -> AbstractContextManager[Account]:
        return self.ledger.peek(self.user)

    @contextmanager
    def write(self, embed: Sequence[Message | Fact] = ()) -> Iterator[Account]:
        """Embeds first, so that no other writer waits for the embedder."""
        ready: dict[str, bytes] = {}
        if embed:
            with self.peek() as account:
                texts = account.unembedded(map(searchable, embed))
            ready = self.embedder.documents(texts)

        def vectors(texts: list[str]) -> dict[str, bytes]:
            # A vector that was there a moment ago may have been forgotten since.
            late = self.embedder.documents([text for text in texts if text not in ready])
            return {text: ready.get(text) or late[text] for text in texts}

        with self.ledger.write(self.user) as account:
            account.embed = vectors
            yield account

    def search(self) -> AbstractContextManager[SearchView]:
        return self.views.open(self.user, self._head(), SearchView, self._finder)

    def _finder(self) -> Finder:
        return OnServer(self.chroma, self.user) if self.chroma else InProcess()

    @contextmanager
    def graph(self) -> Iterator[GraphView]:
        with self.views.open(self.user, self._head(), GraphView) as view:
            view.settle()
            yield view

    @contextmanager
    def atlas(self) -> Iterator[Atlas]:
        """Views are locked in one order everywhere: a search view, then graphs by their user."""
        with ExitStack() as stack:
            scopes = self.readable()
            views = {user: stack.enter_context(scopes[user].graph()) for user in sorted(scopes)}
            yield Atlas([views[user] for user in scopes])
