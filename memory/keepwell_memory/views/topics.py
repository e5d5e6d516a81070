"""Topics, and their totals. All arithmetic is here, in decimals, and never across units."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal, cast

import numpy as np

from keepwell_memory.records import Fact, topic_key
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.vectors import Mask, Rows

By = Literal["day", "week", "month", "tag"]


@dataclass(frozen=True)
class Topic:
    name: str
    count: int
    """Of its facts that hold."""
    last: datetime
    """When one of those was last stated."""


@dataclass(frozen=True)
class Total:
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
    """The one that was last spoken of comes first. Each has the spelling of its oldest fact."""
    rows = np.flatnonzero(allowed & view["fact"] & view["own"])
    rows = rows[np.lexsort((view["since"][rows], view["topic"][rows]))]
    starts = np.flatnonzero(np.diff(view["topic"][rows])) + 1
    found = []
    for its in (facts(view, each) for each in np.split(rows, starts) if len(each)):
        found.append(Topic(its[0].topic, len(its), max(fact.stated[-1] for fact in its)))
    return sorted(found, key=lambda topic: topic.last, reverse=True)


def rows_of(view: SearchView, allowed: Mask, topic: str, part: Part) -> Rows:
    """In the order in which they happened."""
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


def totals(view: SearchView, rows: Rows, part: Part, unread: int = 0) -> list[Total]:
    """Of the amounts that the user has stated. If there is none, their facts are counted."""
    rows = rows[view["own"][rows]]
    if len(having := rows[[amount is not None for amount in view["amount"][rows].tolist()]]):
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
    """For each row, those that it counts in."""
    if part.by == "tag":
        return list(view["tags"][rows])
    days = view["happened"][rows].tolist()
    periods = {day: [_period(date.fromordinal(day), part)] for day in set(days)}
    return [periods[day] for day in days]


def _period(day: date, part: Part) -> str | None:
    if part.by == "week":
        first = day - timedelta((day.weekday() - (part.since.weekday() if part.since else 0)) % 7)
        return f"{first} to {first + timedelta(6)}"
    return part.by and day.isoformat()[: len("2030-01") if part.by == "month" else None]
