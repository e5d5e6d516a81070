"""Purging a thread's checkpoints: its history goes, and its latest state stays, cleaned."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple

from keepwell_agent.turn import expiry, ownership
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
    purged: list[Purge] = []
    failures: list[str] = []
    for job in memory.purges():
        try:
            if done := _purge_thread(memory, saver, job, drop):
                purged.append(done)
        except Exception as error:  # One thread must not hold up the others.
            failures.append(safe_cause(error))
    try:
        if purged:
            savers.compact(saver)
            log.info("Purged %d threads.", len(purged))
    except Exception as error:
        failures += [safe_cause(error) for _ in purged]
        purged = []
    if purged:
        memory.mark_purged(*purged)
    if not failures:
        return Purged(len(purged), [])
    problem = f"{len(failures):,} threads can't be purged yet, and stay queued: {failures[0]}"
    log.warning(problem)
    return Purged(len(purged), [problem])


def _purge_thread(
    memory: Memory, saver: Saver, job: Purge, drop: Callable[[str], None] | None
) -> Purge | None:
    """Purges one thread. Returns its job as it is to be marked done, or None if it must wait."""
    # A checkpointer can only delete a whole thread. If putting the state back fails, this has it.
    spare = str(uuid5(NAMESPACE_URL, f"keepwell:spare/{job.user}/{job.thread}"))
    latest = savers.latest(saver, _config(job.thread)) or savers.latest(saver, _config(spare))
    # Anyone can `record` under another's thread id.
    if not (latest and ownership.owner(latest.checkpoint["channel_values"]) == job.user):
        if time.time() - job.queued > GIVE_UP_AFTER:
            memory.mark_purged(replace(job, since=None) if job.by_age else job)
        return None
    is_the_servers = "assistant_id" in latest.metadata
    if _must_wait(latest, job) or (is_the_servers and not drop):
        return None

    # Of an erased user, not even the state stays. It would name them.
    goes_whole = job.erased or _saved_at(latest) < job.expired_before
    checkpoint = None if goes_whole else _cleaned(memory, job, latest.checkpoint)
    metadata: Any = {**latest.metadata, "parents": {}}
    if checkpoint:
        saver.put(_config(spare), checkpoint, metadata, checkpoint["channel_versions"])
    if drop:
        drop(job.thread)
    savers.delete(saver, job.thread)
    if checkpoint:
        saver.put(_config(job.thread), checkpoint, metadata, checkpoint["channel_versions"])
    savers.delete(saver, spare)
    if not checkpoint:
        return replace(job, since=None)
    if job.expired_before:
        oldest = expiry.oldest_turn(checkpoint["channel_values"]["messages"])
        return replace(job, since=oldest or _saved_at(latest))
    return job


def _cleaned(memory: Memory, job: Purge, checkpoint: Checkpoint) -> Checkpoint:
    """A checkpoint without its pending tasks, and without what has expired or was forgotten."""
    values = {k: v for k, v in checkpoint["channel_values"].items() if not _is_a_task(k)}
    thread = memory.user(job.user).thread(job.thread).pinned()
    messages = expiry.without_expired(thread, values.get("messages", []))
    values["messages"] = redact(thread, messages, purging=True).messages
    return {**checkpoint, "channel_values": values}


def _must_wait(latest: CheckpointTuple, job: Purge) -> bool:
    """A running thread would write its text again. For expiry, one that waits is left to go on."""
    values = latest.checkpoint["channel_values"]
    is_unfinished = any(_is_a_task(name) and value != [] for name, value in values.items())
    writes = latest.pending_writes or ()
    is_halted = any(channel in ("__interrupt__", "__error__") for _, channel, _ in writes)
    if job.by_age:
        return (is_unfinished or is_halted) and _saved_at(latest) >= job.expired_before
    return is_unfinished and not is_halted and time.time() - _saved_at(latest) < BUSY_FOR


def _saved_at(latest: CheckpointTuple) -> float:
    return datetime.fromisoformat(latest.checkpoint["ts"]).timestamp()


def _is_a_task(channel: str) -> bool:
    return channel.startswith(("branch:", "__"))


def _config(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
