"""Vectors that follow their message, so that no one waits for them. Its words find it meanwhile.

The ledger shows which are missing, so after a kill the next turn, import or upkeep adds them.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from keepwell_memory.errors import safe_cause
from keepwell_memory.process import background
from keepwell_memory.records.screening import Admitted
from keepwell_memory.views.user_store import UserStore

AT_ONCE = 300
"""In a turn, a text of up to this many characters is embedded as it is recorded."""

log = logging.getLogger(__name__)


def add_some(store: UserStore, count: int) -> tuple[int, int]:
    """Embeds up to `count` texts that wait. Returns how many it did, and how many are left."""
    store = replace(store, pins={})
    with store.search() as view:
        batch = view.unembedded(count)
        waiting = len(view.waiting)
    if batch:
        with store.write(Admitted(tuple(batch))) as transaction:  # They are stored already.
            # Written again, they reach every process's view. What was forgotten meanwhile isn't.
            transaction.put(list(transaction.get(item.id for item in batch).values()))
    return len(batch), waiting - len(batch)


def add_all(store: UserStore, progress: Callable[[int, int], None]) -> None:
    done, left = 0, 1
    while left:
        added, left = add_some(store, 128)
        done += added
        if added:
            progress(done, done + left)


def add_later(store: UserStore) -> None:
    """Has the background embed all that waits, a few texts at a time."""

    def step() -> None:
        try:
            if not store.ledger.database.closed and add_some(store, 4)[1]:
                background.later(step)
        except Exception as error:
            if not store.ledger.database.closed and not background.is_ending():
                log.warning("Some vectors wait for the next turn or upkeep: %s", safe_cause(error))

    background.later(step)
