"""How known facts and messages are laid out for a model, numbered so that it can refer to them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from keepwell_memory import Fact, Known, Message, Relation
from keepwell_memory.recall import describe
from keepwell_memory.records import topic_key
from keepwell_memory.text import excerpt, listing, quote

TOPIC_TOKENS = 1_500


def numbered(known: Known) -> dict[int, Fact | Relation]:
    """The facts of a topic together."""
    topics = defaultdict(list)
    for fact in known.facts:
        topics[topic_key(fact.topic)].append(fact)
    return dict(
        enumerate([*(fact for its in topics.values() for fact in its), *known.relations], 1)
    )


def known_facts(known: Known) -> list[str]:
    counts, lines = {topic_key(name): count for name, count in known.topics.items()}, []
    for key, group in groupby(numbered(known).items(), lambda pair: _topic(pair[1])):
        items = list(group)
        if isinstance(first := items[0][1], Fact):
            more = counts.pop(key, 0) - len(items)
            lines.append(
                f"In {quote(first.topic)}" + f" ({more:,} more not shown)" * (more > 0) + ":"
            )
        else:
            lines.append("Relations:")
        lines += [f"{number}. {_line(item)}" for number, item in items]
    if others := [quote(name) for name in known.topics if topic_key(name) in counts]:
        lines.append("Other topics: " + listing(others, TOPIC_TOKENS).replace("\n", ", "))
    return lines or ["none"]


def details(fact: Fact) -> list[str]:
    """What a fact says besides its text."""
    found = [f"on {fact.on}" + f" to {fact.through}" * bool(fact.through)] if fact.on else []
    return found + ([f"value {describe.value(fact)}"] if fact.value is not None else [])


def conversations(
    batch: Sequence[Message],
    shown: Callable[[Message], str],
    known: Known,
    before: Mapping[str, Sequence[Message]],
) -> Iterator[str]:
    """`before` has, by thread, the assistant's question that its first message here may answer."""
    threads = defaultdict(list)
    for number, message in enumerate(batch, 1):
        threads[message.thread].append((number, message))
    for number, (thread, said) in enumerate(threads.items(), 1):
        is_untitled = thread not in known.titled and said[0][1].spoken
        yield f"Conversation {number}" + " (untitled)" * is_untitled + ":"
        if digest := known.digests.get(thread):
            yield f"Its digest so far: {quote(digest.text)}"
        for message in before.get(thread, ()):
            yield f"The assistant had said: {quote(excerpt(message.text, 200))}"
        for day, its in groupby(said, lambda pair: pair[1].at.date()):
            yield f"{day:%A %Y-%m-%d}"
            for position, message in its:
                name = f" {quote(message.name)}" if message.name else ""
                yield f"#{position} {message.role}{name}: {quote(shown(message))}"


def _topic(item: Fact | Relation) -> str:
    return topic_key(item.topic) if isinstance(item, Fact) else ""


def _line(item: Fact | Relation) -> str:
    notes = []
    if isinstance(item, Fact):
        notes = details(item) + [f"tag {quote(tag)}" for tag in item.tags[:1]]
        notes += [f"expires {item.expires.date()}"] if item.expires else []
        notes += [f"review {item.review.date()}"] if item.review else []
        notes += ["standing"] * item.is_standing + ["the assistant's finding"] * item.finding
    notes += [f"ended {item.until.date()}"] if item.until else []
    noted = f" ({', '.join(notes)})" if notes else ""
    return f"since {item.since.date()}: {quote(excerpt(describe.text(item), 300))}{noted}"
