"""Topics, and their totals. All arithmetic is here, in decimals, and never across units."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Literal, cast

import numpy as np

from keepwell_memory.records import Fact, TopicName, topic_key
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Mask, Rows

By = Literal["day", "week", "month", "tag"]


@dataclass(frozen=True)
class Topic:
    """A name that facts share."""

    name: str
    count: int
    """How many of its facts hold."""
    last: datetime
    """When one of its facts was last stated."""


@dataclass(frozen=True)
class Total:
    """A row of a tally: the sum of the amounts that have one unit, in one group."""

    group: str | None
    """A day, a week's first and last days, a month or a tag."""
    count: int
    total: Decimal
    unit: str | None
    unread: int = 0
    """How many of the user's messages upkeep has yet to read. With any, this may be incomplete."""


@dataclass(frozen=True)
class Part:
    """Which of a topic's facts count, and how they are grouped. `tally` explains each."""

    tag: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    by: By | None = None


def facts(view: SearchView, rows: Rows) -> list[Fact]:
    return cast(list[Fact], [view.items[row] for row in rows.tolist()])


def holding(view: SearchView, fence: Fence) -> Mask:
    """The facts that hold, as far as a fence lets them through."""
    mask: Mask = view.live(None) & view["fact"]
    if fence.where:  # Nearly all that fail this test fail the fence's own, which is slower.
        doubtful = np.flatnonzero(mask & ~view.fields.passing(fence.where, or_lacking=True))
        mask[doubtful] = [bool(f.statements) and fence.admits(f) for f in facts(view, doubtful)]
    return mask


def listed(view: SearchView, allowed: Mask) -> list[Topic]:
    """The topics, the one last spoken of first. Each has the spelling of its oldest fact."""
    rows = np.flatnonzero(allowed & view["fact"] & view["own"])
    rows = rows[np.lexsort((view["since"][rows], view["topic"][rows]))]
    starts = np.flatnonzero(np.diff(view["topic"][rows])) + 1
    found = []
    for its in (facts(view, each) for each in np.split(rows, starts) if len(each)):
        found.append(Topic(its[0].topic, len(its), max(fact.stated[-1] for fact in its)))
    return sorted(found, key=lambda topic: topic.last, reverse=True)


def rows_of(view: SearchView, allowed: Mask, topic: str, part: Part) -> Rows:
    """The rows of a topic's facts, in the order in which they happened."""
    rows = np.flatnonzero(allowed & (view["topic"] == view.topics.get(topic_key(topic), -2)))
    day, said, is_dated = view["happened"][rows], view["since"][rows], view["event"][rows]
    kept = np.ones(len(rows), bool)
    if since := part.since:
        kept &= np.where(is_dated, day >= since.toordinal(), said >= since.timestamp())
    if until := part.until:
        last = (until - timedelta(microseconds=1)).toordinal()
        kept &= np.where(is_dated, day <= last, said < until.timestamp())
    if part.tag:
        tag = part.tag.casefold()
        kept &= np.array([tag in tags for tags in view["tags"][rows].tolist()], bool)
    return rows[kept][np.lexsort((said[kept], day[kept]))]


def with_amounts(view: SearchView, rows: Rows) -> Rows:
    return rows[[amount is not None for amount in view["amount"][rows].tolist()]]


def names(view: SearchView, digest: Callable[[str], bytes]) -> dict[str, TopicName]:
    """By id, each name that any statement is filed under, once for each project that has it."""
    filed: dict[str, list[tuple[Fact, str]]] = defaultdict(list)
    key_of = cache(topic_key)
    for fact in sorted(view.facts.values(), key=lambda fact: fact.since):
        project = json.dumps(fact.project, sort_keys=True) if fact.project else ""
        for statement in fact.statements or [fact]:
            if statement.has_named_topic:
                filed[f"{project} {key_of(statement.topic)}"].append((statement, fact.id))
    found = {}
    for place, its in filed.items():
        first = its[0][0]
        id = TopicName.ID_PREFIX + digest(f"topic {place}").hex()[:12]
        found[id] = TopicName(
            id=id,
            text=first.topic,
            project=first.project,
            is_a_models=first.topic_from == "model",
            facts=tuple(dict.fromkeys(fact for _, fact in its)),
        )
    return found


def totals(view: SearchView, rows: Rows, part: Part, unread: int = 0) -> list[Total]:
    """The sums of the amounts that the user has stated. With none, their facts are counted."""
    rows = rows[view["own"][rows]]
    if len(having := with_amounts(view, rows)):
        rows = having
    found: dict[tuple[str | None, str | None], list[Decimal]] = defaultdict(list)
    columns = _groups(view, rows, part), view["unit"][rows].tolist(), view["amount"][rows].tolist()
    for groups, unit, amount in zip(*columns, strict=True):
        for group in groups:
            found[group, unit].append(amount or Decimal(0))
    return [
        Total(group, len(its), sum(its, Decimal(0)), unit, unread)
        for (group, unit), its in sorted(found.items(), key=lambda each: str(each[0]))
    ]


def _groups(view: SearchView, rows: Rows, part: Part) -> Sequence[Sequence[str | None]]:
    """For each row, the groups that it counts in."""
    if part.by == "tag":
        return list(view["tags"][rows])
    days = view["happened"][rows].tolist()
    periods = {day: [_period(date.fromordinal(day), part)] for day in set(days)}
    return [periods[day] for day in days]


def _period(day: date, part: Part) -> str | None:
    if part.by == "week":
        first = day - timedelta((day.weekday() - (part.since.weekday() if part.since else 0)) % 7)
        return f"{first} to {first + timedelta(6)}"
    if part.by == "month":
        return f"{day:%Y-%m}"
    return day.isoformat() if part.by == "day" else None
