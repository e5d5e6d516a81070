"""Purging a thread's checkpoints: its history goes, and its latest state stays, cleaned."""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from keepwell_agent import forgetting, marks, savers
from keepwell_agent.savers import Saver
from keepwell_memory import Memory, copies
from keepwell_memory.copies import Copies, Purge
from keepwell_memory.errors import safe_cause

BUSY_FOR = 60
"""Seconds. A run that outlasts this finds its thread's new stamp, and queues the thread again."""
GIVE_UP_AFTER = 30 * 86_400
"""A thread that this checkpointer lacks may be in another, whose upkeep has this long to run."""

log = logging.getLogger(__name__)


def purge(memory: Memory, saver: Saver, drop: Callable[[str], None] | None = None) -> int:
    """Works through the queue, and returns how many threads it purged.

    A server keeps copies of its own. `drop` deletes those, and only then is its thread done.
    """
    purged, failures = [], []
    for job in copies.pending(memory.ledger):
        try:
            latest = savers.latest(saver, _config(job.thread))
            if not (latest and _is_theirs(latest, job.user)):
                if time.time() - job.queued > GIVE_UP_AFTER:
                    copies.settle(memory.ledger, job)
            elif not _is_busy(latest) and (drop or "assistant_id" not in latest.metadata):
                _rewrite(memory, saver, job, latest, drop)
                purged.append(job)
        except Exception as error:  # One thread must not hold up the others.
            failures.append(safe_cause(error))
    if failures:
        log.warning(
            "%d threads can't be purged yet, and stay queued: %s", len(failures), failures[0]
        )
    if purged:
        savers.compact(saver)
        log.info("Purged %d threads.", len(purged))
    for job in purged:
        copies.settle(memory.ledger, job)
    return len(purged)


def _rewrite(
    memory: Memory,
    saver: Saver,
    job: Purge,
    latest: CheckpointTuple,
    drop: Callable[[str], None] | None,
) -> None:
    checkpoint = latest.checkpoint.copy()
    values = {k: v for k, v in checkpoint["channel_values"].items() if not _is_a_task(k)}
    thread = Copies(memory.user(job.user).scope, job.thread)
    values["messages"] = forgetting.clean(thread, values["messages"], purging=True).messages
    checkpoint["channel_values"] = values
    if drop:
        drop(job.thread)
    savers.delete(saver, job.thread)
    metadata: Any = {**latest.metadata, "parents": {}}
    saver.put(_config(job.thread), checkpoint, metadata, checkpoint["channel_versions"])


def _is_theirs(latest: CheckpointTuple, user: str) -> bool:
    """Anyone can `record` under another's thread id."""
    messages = latest.checkpoint["channel_values"].get("messages", [])
    return any(marks.read(message).get("user") == user for message in messages)


def _is_busy(latest: CheckpointTuple) -> bool:
    """A running thread would write its text again."""
    checkpoint = latest.checkpoint
    unfinished = any(_is_a_task(k) and v != [] for k, v in checkpoint["channel_values"].items())
    halted = any(
        write[1] in ("__interrupt__", "__error__") for write in latest.pending_writes or ()
    )
    age = time.time() - datetime.fromisoformat(checkpoint["ts"]).timestamp()
    return unfinished and not halted and age < BUSY_FOR


def _is_a_task(channel: str) -> bool:
    return channel.startswith(("branch:", "__"))


def _config(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
