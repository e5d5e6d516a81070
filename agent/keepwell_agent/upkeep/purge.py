"""Purging a thread's checkpoints: its history goes, and its latest state stays, cleaned."""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple

from keepwell_agent.turn import ownership
from keepwell_agent.turn.redaction import redact
from keepwell_agent.upkeep import savers
from keepwell_agent.upkeep.savers import Saver
from keepwell_memory import Memory, Purge, safe_cause

BUSY_FOR = 60
"""Seconds. A run that outlasts this finds its thread's new stamp, and queues the thread again."""
GIVE_UP_AFTER = 30 * 86_400
"""A thread that this checkpointer lacks may be in another, whose upkeep has this long to run."""

log = logging.getLogger(__name__)


class Purged(NamedTuple):
    threads: int
    problems: list[str]


def purge(memory: Memory, saver: Saver, drop: Callable[[str], None] | None = None) -> Purged:
    """Works through the queue.

    A server keeps copies of its own. `drop` deletes those, and only then is its thread done.
    """
    purged, failures = [], []
    for job in memory.purges():
        try:
            if _purge_thread(memory, saver, job, drop):
                purged.append(job)
        except Exception as error:  # One thread must not hold up the others.
            failures.append(safe_cause(error))
    try:
        if purged:
            savers.compact(saver)
            log.info("Purged %d threads.", len(purged))
    except Exception as error:
        purged, failures = [], [*failures, *[safe_cause(error)] * len(purged)]
    if purged:
        memory.mark_purged(*purged)
    if not failures:
        return Purged(len(purged), [])
    problem = f"{len(failures):,} threads can't be purged yet, and stay queued: {failures[0]}"
    log.warning(problem)
    return Purged(len(purged), [problem])


def _purge_thread(
    memory: Memory, saver: Saver, job: Purge, drop: Callable[[str], None] | None
) -> bool:
    # A checkpointer can only delete a whole thread. If putting the state back fails, this has it.
    spare = str(uuid5(NAMESPACE_URL, f"keepwell:spare/{job.user}/{job.thread}"))
    latest = savers.latest(saver, _config(job.thread)) or savers.latest(saver, _config(spare))
    # Anyone can `record` under another's thread id.
    if not (latest and ownership.owner(latest.checkpoint["channel_values"]) == job.user):
        if time.time() - job.queued > GIVE_UP_AFTER:
            memory.mark_purged(job)
        return False
    if _is_busy(latest) or (not drop and "assistant_id" in latest.metadata):
        return False

    # Of an erased user, not even the state stays. It would name them.
    checkpoint = None if job.erased else _redacted(memory, job, latest.checkpoint)
    metadata: Any = {**latest.metadata, "parents": {}}
    if checkpoint:
        saver.put(_config(spare), checkpoint, metadata, checkpoint["channel_versions"])
    if drop:
        drop(job.thread)
    savers.delete(saver, job.thread)
    if checkpoint:
        saver.put(_config(job.thread), checkpoint, metadata, checkpoint["channel_versions"])
    savers.delete(saver, spare)
    return True


def _redacted(memory: Memory, job: Purge, checkpoint: Checkpoint) -> Checkpoint:
    values = {k: v for k, v in checkpoint["channel_values"].items() if not _is_a_task(k)}
    thread = memory.user(job.user).thread(job.thread).pinned()
    values["messages"] = redact(thread, values.get("messages", []), purging=True).messages
    return {**checkpoint, "channel_values": values}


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
