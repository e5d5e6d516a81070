"""How long things take, for the log. It never has users' text."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def timed(module: str, what: str, level: int = logging.DEBUG) -> Iterator[dict[str, int]]:
    """Logs the time, and the counts that the block puts in the dict."""
    counts: dict[str, int] = {}
    start = time.perf_counter()
    yield counts
    took = time.perf_counter() - start
    listed = "".join(f" {name}={count}" for name, count in counts.items())
    logging.getLogger(module).log(level, "%s ms=%.1f%s", what, 1000 * took, listed)
