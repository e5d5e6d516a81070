"""One thread for work that no caller waits for. Jobs are short, so that they take turns."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

QUIET = 0.2
"""Seconds after the last caller, from which a job may hold the GIL."""

_worker = ThreadPoolExecutor(1, "keepwell-background")
_last_caller = 0.0
_busy: set[object] = set()
"""A token for each caller that is within `kept_waiting`."""


def note_a_caller() -> None:
    global _last_caller
    _last_caller = time.monotonic()


@contextmanager
def kept_waiting() -> Iterator[None]:
    """No job that holds the GIL starts within the block, however long that takes."""
    token = object()
    _busy.add(token)
    try:
        yield
    finally:
        _busy.discard(token)
        note_a_caller()


def is_quiet() -> bool:
    """Whether a job may hold the GIL. If not, this has waited a little, for it to ask again."""
    if not _busy and time.monotonic() - _last_caller > QUIET:
        return True
    time.sleep(QUIET / 10)
    return False


def later(job: Callable[[], None]) -> bool:
    """Queues a job, and says whether it will run.

    It won't once the interpreter is shutting down.
    """
    try:
        _worker.submit(job)
    except RuntimeError:
        return False
    return True


def is_ending() -> bool:
    """Whether the interpreter is shutting down. Then a job may fail for no fault of its own."""
    return not later(lambda: None)


def _start_child() -> None:
    """Gives a forked child a worker of its own, since no thread survives a fork."""
    global _worker
    _busy.clear()
    _worker = ThreadPoolExecutor(1, "keepwell-background")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
