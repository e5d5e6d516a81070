"""Which messages are read together, and when."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

from keepwell_agent.upkeep.extraction import Extractor
from keepwell_memory import Readable, WorkQueue
from keepwell_memory.text import count_tokens, split_sentences

SHORTEST_PART = 30
"""In characters. A message isn't cut into halves that are shorter."""
MOST_PAUSES = 10
"""However slowly someone writes, upkeep waits for no longer a silence than so many pauses."""


def next_batch(queue: WorkQueue, extractor: Extractor, pause: float) -> list[Readable]:
    """The messages to read now, or none if it is better to wait.

    The oldest come first, but a live conversation goes ahead of a backlog. A conversation that
    fills no batch is left until it has been silent for a `pause`, in seconds.
    """
    limit = max(50, extractor.batch_size + 1)
    unread = queue.unread(limit)
    oldest = _first_batch(unread, extractor)
    if len(oldest) == len(unread):  # There is no backlog.
        return oldest if _has_paused(oldest, queue, pause) else []

    unread_live = queue.unread(limit, live=True)
    live = _first_batch(unread_live, extractor)
    is_full = len(live) < len(unread_live)
    if live and (is_full or _has_paused(live, queue, pause)):
        return live
    return oldest


def whole_thread(messages: Sequence[Readable], extractor: Extractor) -> list[list[Readable]]:
    """A thread as one batch for each project. Of too many messages, it has the first and last."""
    projects = {str(message.project): message.project for message in messages}
    batches = []
    for project in projects.values():
        own = [m for m in messages if m.project == project and extractor.text_of(m)]
        batches.append(_fitting(_from_both_ends(own), extractor, extractor.batch_size))
    return batches


def split_message(message: Readable) -> list[Readable]:
    """A message's two halves, cut between sentences if it has several. A short one stays whole."""
    text = message.text
    middle = len(text) // 2
    if middle < SHORTEST_PART:
        return [message]
    starts = [start for start, _ in split_sentences(text)[1:]]
    if not starts:
        starts = [position + 1 for position, sign in enumerate(text[:-1]) if sign in ",;，、"]
    cut = min(starts, key=lambda start: abs(start - middle), default=middle)
    return [replace(message, text=text[:cut]), replace(message, text=text[cut:])]


def _from_both_ends(messages: Sequence[Readable]) -> list[Readable]:
    """The last message, the first, the last but one, the second, and so on."""
    alternating = []
    for from_the_end, from_the_start in zip(reversed(messages), messages, strict=True):
        alternating += [from_the_end, from_the_start]
    return alternating[: len(messages)]


def _first_batch(unread: Sequence[tuple[Readable, int]], extractor: Extractor) -> list[Readable]:
    """A batch of the first unread message's project.

    Each failure shrinks it to a fifth, to single out a bad message.
    """
    if not unread:
        return []
    first, failures = unread[0]
    in_project = [message for message, _ in unread if _project(message) == _project(first)]
    size = max(1, extractor.batch_size // 5 ** min(failures, 9))
    batch = _fitting(in_project, extractor, size)
    return _without_a_split_conversation(batch, in_project[len(batch) :])


def _without_a_split_conversation(
    batch: list[Readable], rest: Sequence[Readable]
) -> list[Readable]:
    """A batch that leaves its last conversation to the next one, if it has only the start of it.

    A conversation that takes half of a batch or more may never fit, so it stays.
    """
    end = len(batch)
    while rest and end and batch[end - 1].slot == rest[0].slot:
        end -= 1
    return batch[:end] if 2 * end > len(batch) else batch


def _fitting(messages: Iterable[Readable], extractor: Extractor, room: int) -> list[Readable]:
    """As many of the first `messages` as one call takes, in the order in which they were said.

    There is `room` for so many. A message that the extractor passes over takes none.
    """
    batch = []
    total = 0
    for message in messages:
        tokens = count_tokens(extractor.text_of(message))
        if not room or (total and total + tokens > extractor.batch_tokens):
            break
        batch.append(message)
        if tokens:
            room -= 1
            total += tokens
    return sorted(batch, key=lambda message: message.order)


def _has_paused(batch: Sequence[Readable], queue: WorkQueue, pause: float) -> bool:
    """Whether a batch's conversation has been silent for long enough.

    Someone who takes longer between turns must be silent for longer: twice their longest gap.
    """
    if not (batch and pause):
        return True
    longest_wait = MOST_PAUSES * pause
    latest = [*queue.before(batch[-1], 6), batch[-1]]
    times = [message.at.timestamp() for message in latest]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    longest_gap = max((gap for gap in gaps if gap < longest_wait), default=0)
    wait = min(longest_wait, max(pause, 2 * longest_gap))
    silence = abs(datetime.now(UTC).timestamp() - times[-1])
    return silence >= wait


def _project(message: Readable) -> object:
    """What the messages of one batch share. No run names a document's project, so all of its
    metadata stands for that."""
    return message.metadata if message.role == "document" else message.project
