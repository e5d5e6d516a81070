"""One thread for work that no caller waits for. Jobs are short, so that they take turns."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_worker = ThreadPoolExecutor(1, "keepwell-background")


def later(job: Callable[[], None]) -> bool:
    """Says whether it will run, as it won't once the interpreter is shutting down."""
    try:
        _worker.submit(job)
    except RuntimeError:
        return False
    return True


def is_ending() -> bool:
    """Then a job may fail for no fault of its own."""
    return not later(lambda: None)


def _start_child() -> None:
    """No thread survives a fork."""
    global _worker
    _worker = ThreadPoolExecutor(1, "keepwell-background")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
