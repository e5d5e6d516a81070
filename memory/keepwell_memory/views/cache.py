"""The hot cache: the views of a bounded number of users, caught up with the ledger on use."""

import gc
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, Generic, Protocol, TypeVar

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.reading import Change, Head
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.process.timing import timed
from keepwell_memory.records import Item
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView

MAX_USERS = 128
MAX_ITEMS = 250_000


class View(Protocol):
    kinds: ClassVar[tuple[type[Item], ...]]

    def apply(self, changes: Sequence[Change]) -> None: ...


V = TypeVar("V", bound=View)


class Locked(Generic[V]):
    """A view, and the changes that wait for its next reader. So catching up waits for none."""

    def __init__(self, view: V) -> None:
        self._view = view
        self._lock = threading.RLock()
        self._waiting: deque[list[Change]] = deque()
        self.kinds, self.broken = view.kinds, False

    def send(self, changes: Sequence[Change]) -> None:
        kinds = {kind.kind for kind in self.kinds}
        if own := [change for change in changes if change.item.kind in kinds]:
            self._waiting.append(own)

    @contextmanager
    def open(self) -> Iterator[V]:
        """Gives the view, caught up and the caller's alone until the block ends."""
        with self._lock:
            if self.broken:
                raise StoreError("Reading this user's memory was interrupted. Try again.")
            while self._waiting:
                try:
                    with timed(__name__, type(self._view).__name__):
                        self._view.apply(self._waiting.popleft())
                except BaseException:
                    self.broken = True  # It is half updated, so the cache replaces it.
                    raise
            yield self._view


class UserViews:
    """One user's graph and, once something is searched for, their messages and facts."""

    def __init__(self, epoch: str) -> None:
        self.head = Head(epoch)
        self.size = 0
        self.graph = Locked(GraphView())
        self.search: Locked[SearchView] | None = None
        self._lock = threading.Lock()

    @property
    def _loaded(self) -> list[Locked[GraphView] | Locked[SearchView]]:
        return [self.graph, self.search] if self.search else [self.graph]

    @property
    def broken(self) -> bool:
        return any(view.broken for view in self._loaded)

    def catch_up(
        self, transaction: UserTransaction, new_search: Callable[[], SearchView] | None
    ) -> None:
        """Sends the views what has changed, in one query, and loads the search view if asked."""
        if self.head.version >= transaction.head.version and (self.search or not new_search):
            return
        with self._lock:
            if self.head.version < transaction.head.version:
                kinds = [kind for view in self._loaded for kind in view.kinds]
                for page in transaction.changes(kinds, self.head.version):
                    self._send(page)
                self.head = max(self.head, transaction.head)
            if new_search and not self.search:
                search = Locked(new_search())
                with _without_collecting():
                    for page in transaction.changes(search.kinds, 0):
                        search.send(page)
                        self.size += len(page)
                        with search.open():  # A page at a time, so that they don't pile up.
                            pass
                self.search = search

    def add(self, changes: Sequence[Change]) -> None:
        """Takes what this process has just committed, which saves reading it back."""
        with self._lock:
            if changes and changes[0].version == self.head.version + 1:
                self._send(changes)

    def _send(self, changes: Sequence[Change]) -> None:
        for view in self._loaded:
            view.send(changes)
        self.head = Head(self.head.epoch, changes[-1].version)
        self.size += len(changes)


class Views:
    """The views of the users who were read last."""

    def __init__(self) -> None:
        self._users: OrderedDict[str, UserViews] = OrderedDict()
        self._lock = threading.Lock()

    def current(
        self, transaction: UserTransaction, new_search: Callable[[], SearchView] | None
    ) -> UserViews:
        """The user's views, as far as `transaction` at least, which has written nothing yet.

        It reads through the caller's connection: a second one could be long in coming.
        """
        views = self.cached(transaction.user)
        if not (views and _continues(views.head, transaction)) or views.broken:
            views = UserViews(transaction.head.epoch)
            self._keep(transaction.user, views)
        views.catch_up(transaction, new_search)
        return views

    def cached(self, user: str) -> UserViews | None:
        """A user's views as this process has them, without asking the ledger."""
        with self._lock:
            if views := self._users.get(user):
                self._users.move_to_end(user)
            return views

    def drop(self, user: str) -> None:
        with self._lock:
            self._users.pop(user, None)

    def clear(self) -> None:
        with self._lock:
            self._users.clear()

    def reset(self) -> None:
        """Starts afresh after a fork: the locks may be held by threads that the child lacks."""
        self._users = OrderedDict()
        self._lock = threading.Lock()

    def _keep(self, user: str, views: UserViews) -> None:
        with self._lock:
            users = self._users
            users[user] = views
            size = sum(each.size for each in users.values())
            # A turn reads a user and a shared scope, however large they are.
            while len(users) > MAX_USERS or (size > MAX_ITEMS and len(users) > 2):
                size -= users.popitem(last=False)[1].size


def _continues(head: Head, transaction: UserTransaction) -> bool:
    """Whether views can catch up. Not if the user was erased, or the database was restored."""
    if head.epoch != transaction.head.epoch:
        return False
    # Another thread may just have got further than this transaction's first look.
    return head.version <= transaction.head.version or head.version <= transaction.latest_version()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Turns the cycle collector off. Loading makes no cycles, and it would take twice as long."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
