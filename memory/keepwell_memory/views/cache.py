"""The hot cache: a bounded set of views, each caught up with the ledger before it is read."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeVar, cast

from keepwell_memory.account import Change, Head
from keepwell_memory.ledger import Ledger
from keepwell_memory.records import Item
from keepwell_memory.timing import timed

MAX_VIEWS = 256
MAX_ITEMS = 250_000
PAGE = 500

_hurrying = threading.Lock()


class View(Protocol):
    kinds: ClassVar[tuple[type[Item], ...]]

    def apply(self, changes: Sequence[Change]) -> None: ...


V = TypeVar("V", bound=View)


@dataclass
class _Entry:
    view: View | None = None
    head: Head = field(default_factory=Head)
    size: int = 0
    lock: threading.RLock = field(default_factory=threading.RLock)


class Views:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._entries: OrderedDict[tuple[str, type[View]], _Entry] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def open(self, user: str, head: Head, kind: type[V], *arguments: object) -> Iterator[V]:
        """The view, at least as far as `head`. It is the caller's until the block ends."""
        entry = self._entry(user, kind)
        with entry.lock:
            if entry.view is None or entry.head != head:
                self._catch_up(user, entry, lambda: kind(*arguments))
            yield cast(V, entry.view)

    def _catch_up(self, user: str, entry: _Entry, new: Callable[[], View]) -> None:
        with self._ledger.read(user) as account:
            head = account.head()
            # The entry holds no view meanwhile, so one that is left half updated is dropped.
            view, entry.view = entry.view, None
            restored = head.version < entry.head.version
            if view is None or restored or head.epoch != entry.head.epoch:
                view, entry.head, entry.size = new(), Head(), 0
            for after in range(entry.head.version, head.version, PAGE):
                long = head.version - after > PAGE
                with timed(__name__, type(view).__name__) as counts, _making_way(long):
                    changes = account.changes(view.kinds, after, min(after + PAGE, head.version))
                    view.apply(changes)
                    counts["changes"] = len(changes)
                entry.size += len(changes)
            entry.view, entry.head = view, head

    def drop(self, user: str) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] == user]:
                del self._entries[key]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def reset(self) -> None:
        """Starts afresh after a fork: the locks may be held by threads that the child lacks."""
        self._entries, self._lock = OrderedDict(), threading.Lock()

    def _entry(self, user: str, kind: type[View]) -> _Entry:
        with self._lock:
            entries = self._entries
            entry = entries.setdefault((user, kind), _Entry())
            entries.move_to_end((user, kind))
            size = sum(each.size for each in entries.values())
            # A turn reads both views of a user and of a shared scope, however large they are.
            while len(entries) > MAX_VIEWS or (size > MAX_ITEMS and len(entries) > 4):
                size -= entries.popitem(last=False)[1].size
            return entry


@contextmanager
def _making_way(long: bool) -> Iterator[None]:
    """Beside a busy thread, another waits 5 ms for the GIL after each query that it makes."""
    if not (long and _hurrying.acquire(blocking=False)):
        yield
        return
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, 0.0002))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
        _hurrying.release()
