"""One thread for work that no caller waits for. Jobs are short, so that they take turns."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_worker = ThreadPoolExecutor(1, "keepwell-background")


def later(job: Callable[[], None]) -> None:
    with suppress(RuntimeError):  # The interpreter is shutting down.
        _worker.submit(job)


def _start_child() -> None:
    """No thread survives a fork."""
    global _worker
    _worker = ThreadPoolExecutor(1, "keepwell-background")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
