"""Which messages are read together, and when."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

from keepwell_agent.upkeep.extraction import Extractor
from keepwell_memory import Message, WorkQueue
from keepwell_memory.text import count_tokens, split_sentences

SHORTEST_PART = 30


def next_batch(queue: WorkQueue, extractor: Extractor, pause: float) -> list[Message]:
    """Oldest first, but a backlog waits for a live conversation. That waits for a `pause`."""
    most = max(50, extractor.batch_size + 1)
    oldest = _of(unread := queue.unread(most), extractor)
    if len(oldest) == len(unread):
        return oldest if _has_paused(oldest, queue, pause) else []
    live = _of(unread := queue.unread(most, live=True), extractor)
    is_ready = len(live) < len(unread) or _has_paused(live, queue, pause)
    return live if live and is_ready else oldest


def whole_thread(said: Sequence[Message], extractor: Extractor) -> list[list[Message]]:
    """One batch for each project. Of too many messages, it has the first and the last."""
    found = []
    for project in {str(message.project): message.project for message in said}.values():
        own = [m for m in said if m.project == project and extractor.shown(m)]
        from_both_ends = [m for pair in zip(own[::-1], own, strict=True) for m in pair][: len(own)]
        found.append(_fitting(from_both_ends, extractor, extractor.batch_size))
    return found


def halves(message: Message) -> list[Message]:
    """Cut near its middle, between sentences if it has several. A short one stays whole."""
    text, middle = message.text, len(message.text) // 2
    if middle < SHORTEST_PART:
        return [message]
    starts = [start for start, _ in split_sentences(text)[1:]]
    starts = starts or [n + 1 for n, sign in enumerate(text[:-1]) if sign in ",;，、"]
    cut = min(starts, key=lambda start: abs(start - middle), default=middle)
    return [replace(message, text=text[:cut]), replace(message, text=text[cut:])]


def _of(unread: Sequence[tuple[Message, int]], extractor: Extractor) -> list[Message]:
    """Of one project. Each failure shrinks it, to single out a bad message."""
    if not unread:
        return []
    first, tries = unread[0]
    same = (message for message, _ in unread if _project(message) == _project(first))
    return _fitting(same, extractor, max(1, extractor.batch_size // 5 ** min(tries, 9)))


def _fitting(messages: Iterable[Message], extractor: Extractor, room: int) -> list[Message]:
    batch, tokens = [], 0
    for message in messages:
        size = count_tokens(extractor.shown(message))
        if not room or (tokens and tokens + size > extractor.batch_tokens):
            break
        batch.append(message)
        room, tokens = room - bool(size), tokens + size
    return sorted(batch, key=lambda message: message.order)


def _has_paused(batch: Sequence[Message], queue: WorkQueue, pause: float) -> bool:
    """Someone who takes longer between turns must be silent for longer, up to ten pauses."""
    if not (batch and pause):
        return True
    times = [message.at.timestamp() for message in (*queue.before(batch[-1], 6), batch[-1])]
    gaps = [gap for earlier, later in pairwise(times) if (gap := later - earlier) < 10 * pause]
    silence = abs(datetime.now(UTC).timestamp() - times[-1])
    return silence >= min(10 * pause, max(pause, 2 * max(gaps, default=0)))


def _project(message: Message) -> object:
    """No run names a document's, so all of its metadata may."""
    return message.metadata if message.role == "document" else message.project
