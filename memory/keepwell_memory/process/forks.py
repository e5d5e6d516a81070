"""Forking safely. A child gets copies of its parent's locks and connections, and no other thread.

So a fork first waits for the work that can't be cut in two, and the child then replaces whatever
can't be shared.
"""

# These three take their locks before a fork. Hooks run last to first, so importing them here lets
# the work that ours waits for go on using them.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakMethod

import filelock  # noqa: F401

MAX_WAIT = 60
"""Seconds that a fork waits for other threads."""
GIVE_WAY = 0.25
"""Seconds that new work gives way to a fork. It may hold a lock that the awaited work needs."""

Hook = Callable[[], None]

_changed = threading.Condition()
_working: Counter[int] = Counter()
_forking: set[int] = set()
_before: set[WeakMethod[Hook]] = set()
_in_child: set[WeakMethod[Hook]] = set()


@contextmanager
def postponed() -> Iterator[None]:
    """A fork in another thread waits until this block ends."""
    thread = threading.get_ident()
    with _changed:
        if thread not in _working and thread not in _forking:
            _changed.wait_for(lambda: not _forking, GIVE_WAY)
        _working[thread] += 1
    try:
        yield
    finally:
        with _changed:
            _working[thread] -= 1
            if not _working[thread]:
                del _working[thread]
                _changed.notify_all()


def before(method: Hook) -> None:
    """Calls `method` before each fork, once the wait is over, for as long as its object lives."""
    _before.add(WeakMethod(method, _before.discard))


def in_child(method: Hook) -> None:
    """Calls `method` in each new child, for as long as its object lives."""
    _in_child.add(WeakMethod(method, _in_child.discard))


def _call(hooks: set[WeakMethod[Hook]]) -> None:
    for reference in hooks.copy():
        if method := reference():
            method()


def _prepare() -> None:
    thread = threading.get_ident()
    _changed.acquire()  # It is held across the fork, so that no work begins.
    _forking.add(thread)
    _changed.wait_for(lambda: _working.keys() <= {thread}, MAX_WAIT)
    _call(_before)


def _resume_parent() -> None:
    _forking.discard(threading.get_ident())
    _changed.notify_all()
    _changed.release()


def _start_child() -> None:
    global _changed
    _changed = threading.Condition()
    _forking.clear()
    for thread in _working.keys() - {threading.get_ident()}:
        del _working[thread]
    _call(_in_child)


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_prepare, after_in_parent=_resume_parent, after_in_child=_start_child
    )
