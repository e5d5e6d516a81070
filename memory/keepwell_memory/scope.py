"""What the modules behind a user's handle work on."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from keepwell_memory.embedder import Embedder
from keepwell_memory.ledger import Account, Ledger
from keepwell_memory.records import Fact, Message, searchable
from keepwell_memory.views.cache import Views
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView


@dataclass(frozen=True)
class Scope:
    """One user's part of the ledger, and the views of it."""

    user: str
    ledger: Ledger
    embedder: Embedder
    views: Views

    def read(self) -> AbstractContextManager[Account]:
        return self.ledger.read(self.user)

    @contextmanager
    def write(self, embed: Sequence[Message | Fact] = ()) -> Iterator[Account]:
        """Embeds first, so that no other writer waits for the embedder."""
        with self.read() as account:
            texts = account.unembedded(map(searchable, embed))
        embedded = self.embedder.documents(texts)
        with self.ledger.write(self.user) as account:
            account.put_vectors(embedded)
            yield account

    def search(self) -> AbstractContextManager[SearchView]:
        return self.views.open(self.user, SearchView)

    def graph(self) -> AbstractContextManager[GraphView]:
        return self.views.open(self.user, GraphView)
