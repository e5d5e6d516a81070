"""How known facts and messages are laid out for a model, numbered so that it can refer to them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby

from keepwell_agent.judge.evidence import days_and_value, speaker
from keepwell_memory import Fact, Known, Lesson, Message, Readable, Relation, Total
from keepwell_memory.recall import describe
from keepwell_memory.records import topic_key
from keepwell_memory.text import excerpt, listing, quote

EARLIER_TOKENS = 120
"""How much is shown of a step that has been read before."""
TOPIC_TOKENS = 1_500
"""The room for the names of the topics of which no fact is shown."""


def numbered(known: Known) -> dict[int, Fact | Relation]:
    """The known facts and edges by their numbers, from 1. A topic's facts stand together."""
    by_topic = defaultdict(list)
    for fact in known.facts:
        by_topic[topic_key(fact.topic)].append(fact)
    facts = [fact for group in by_topic.values() for fact in group]
    items: list[Fact | Relation] = [*facts, *known.relations]
    return dict(enumerate(items, 1))


def known_facts(known: Known) -> list[str]:
    """The lines that list the known facts by topic, then the edges, then the other topics."""
    unshown = {topic_key(name): count for name, count in known.topics.items()}
    lines = []
    for key, group in groupby(numbered(known).items(), lambda pair: _topic_key_of(pair[1])):
        items = dict(group)
        first = next(iter(items.values()))
        if isinstance(first, Fact):
            left_out = unshown.pop(key, 0) - len(items)
            lines.append(_heading(first.topic, left_out))
            if left_out > 0 and (totals := known.totals.get(first.topic)):
                lines.append(f"Its totals: {'; '.join(map(_total, totals))}")
        else:
            lines.append("Relations:")
        lines += [f"{number}. {_line(item, known.at)}" for number, item in items.items()]
    other_topics = [quote(name) for name in known.topics if topic_key(name) in unshown]
    if other_topics:
        lines.append("Other topics: " + listing(other_topics, TOPIC_TOKENS).replace("\n", ", "))
    return lines or ["none"]


def conversations(
    batch: Sequence[Readable],
    text_of: Callable[[Readable], str],
    known: Known,
    before: Mapping[str, Sequence[Readable]],
    earlier: Sequence[Readable] = (),
) -> Iterator[str]:
    """The lines that list a batch by conversation and by day.

    Args:
        batch: The messages. Each is numbered by its place in this.
        text_of: Gives what the model reads of a message.
        known: Has the conversations' titles and digests so far.
        before: By thread, the assistant's question that its first message here may answer.
        earlier: Steps that have been read, and that a lesson may cite. Their numbers follow on.
    """
    threads = defaultdict(list)
    for number, message in enumerate(batch, 1):
        threads[message.slot].append((number, message))
    for conversation, (thread, messages) in enumerate(threads.items(), 1):
        _, first = messages[0]
        if isinstance(first, Message) and thread not in known.titled:
            yield f"Conversation {conversation} (untitled):"
        else:
            yield f"Conversation {conversation}:"
        if digest := known.digests.get(thread):
            yield f"Its digest so far: {quote(digest.text)}"
        if steps := [p for p in enumerate(earlier, len(batch) + 1) if p[1].slot == thread]:
            yield "Its last steps, which have been read, and which only a lesson may cite:"
            for number, step in steps:
                yield f"#{number} {speaker(step)}: {quote(excerpt(step.text, EARLIER_TOKENS))}"
        else:
            for reply in before.get(thread, ()):
                yield f"The assistant had said: {quote(excerpt(reply.text, 200))}"
        for day, on_that_day in groupby(messages, lambda pair: pair[1].at.date()):
            yield f"{day:%A %Y-%m-%d}"
            for number, message in on_that_day:
                yield f"#{number} {speaker(message)}: {quote(text_of(message))}"


def _topic_key_of(item: Fact | Relation) -> str:
    return topic_key(item.topic) if isinstance(item, Fact) else ""


def _heading(topic: str, left_out: int) -> str:
    if left_out > 0:
        return f"In {quote(topic)} ({left_out:,} more not shown):"
    return f"In {quote(topic)}:"


def _total(total: Total) -> str:
    return f"{quote(total.group or 'untagged')} {describe.amount(total.total, total.unit)}"


def _line(item: Fact | Relation, at: datetime | None) -> str:
    line = f"since {item.since.date()}: {quote(excerpt(describe.text(item), 300))}"
    notes = _notes(item) if isinstance(item, Fact) else []
    if at and isinstance(item, Fact) and item.unconfirmed(at):
        notes.append("unconfirmed")
    if item.until:
        notes.append(f"{'until' if at and at < item.until else 'ended'} {item.until.date()}")
    return f"{line} ({', '.join(notes)})" if notes else line


def _notes(fact: Fact) -> list[str]:
    notes = days_and_value(fact)
    if fact.tags:
        notes.append(f"tag {quote(fact.tags[0])}")
    if fact.expires:
        notes.append(f"expires {fact.expires.date()}")
    if fact.review:
        notes.append(f"review {fact.review.date()}")
    if fact.is_standing:
        notes.append("standing")
    if fact.finding:
        notes.append("a lesson" if isinstance(fact, Lesson) else "the assistant's finding")
    return notes
