"""Topics, and their totals. All arithmetic is here, in decimals, and never across units."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Literal, NamedTuple, cast

import numpy as np

from keepwell_memory.records import Fact, TopicName, topic_key
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.fields import Condition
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
    missing: int = 0
    """How many entries have no amount, and so aren't in it."""


@dataclass(frozen=True)
class Part:
    """Which of a topic's facts count, and how they are grouped. `tally` explains each."""

    tag: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    by: By | None = None


def facts(view: SearchView, rows: Rows) -> list[Fact]:
    return cast(list[Fact], [view.items[row] for row in rows.tolist()])


def on_pages(view: SearchView, as_of: datetime | None = None) -> Mask:
    """The facts that hold or are announced, and repeating amounts, whose past still counts."""
    at = (as_of or datetime.now(UTC)).timestamp()
    mask: Mask = view.live(as_of) & view["fact"]
    is_there = view["fact"] & (view["until"] > -np.inf)
    for row in np.flatnonzero(is_there & (view["repeats"] | (view["since"] > at))).tolist():
        fact = cast(Fact, view.items[row])
        if fact.stated[0].timestamp() <= at:
            is_announced = fact.since.timestamp() > at and fact.holds(fact.since)
            has_counted = fact.amount is not None and fact.days(date.min, date.fromtimestamp(at))
            mask[row] |= bool(is_announced or has_counted)
    return mask


def holding(view: SearchView, fence: Fence, where: Sequence[Condition] = ()) -> Mask:
    """The facts `on_pages` that meet a filter, as far as a fence lets them through."""
    mask = on_pages(view)
    if where:
        mask &= view.passing(where)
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
    kept |= view["repeats"][rows]  # Each of their days is held against the bounds.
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


class Entry(NamedTuple):
    """One time that a fact counts."""

    day: int
    """As an ordinal."""
    amount: Decimal | None
    unit: str | None
    tags: Sequence[str | None]
    had_an_amount: bool


def entries(view: SearchView, rows: Rows, part: Part, today: date) -> list[Entry]:
    """What the user has stated among some rows. An amount that repeats has each day so far."""
    rows = rows[view["own"][rows]]
    columns = (view[name][rows].tolist() for name in ("happened", "amount", "unit", "tags"))
    first = part.since.date() if part.since else date.min
    last = min(today, (part.until - timedelta(microseconds=1)).date()) if part.until else today
    found = []
    for fact, day, amount, unit, tags in zip(facts(view, rows), *columns, strict=True):
        entry = Entry(day, amount, unit, tags, bool(fact.occasion))
        if not fact.rule:
            found.append(entry)
        elif entry.amount is not None or fact.repeats:
            found += [entry._replace(day=its.toordinal()) for its in fact.days(first, last)]
        elif not (part.since or part.until) or fact.days(first, last):  # Such as a birthday.
            found.append(entry)
    return found


def totals(counted: Sequence[Entry], part: Part, unread: int = 0) -> list[Total]:
    """The sums of the entries' amounts, by group and unit. With no amounts, they are counted."""
    has_amounts = any(entry.had_an_amount for entry in counted)
    period = cache(lambda day: _period(date.fromordinal(day), part))
    sums: dict[tuple[str | None, str | None], list[Decimal]] = defaultdict(list)
    missing = Counter[str | None]()
    spellings: dict[str | None, str | None] = {}
    for day, amount, unit, tags, _ in counted:
        unit = spellings.setdefault(unit and unit.casefold(), unit)
        for group in tags if part.by == "tag" else [period(day)]:
            if amount is None and has_amounts:
                missing[group] += 1
            else:
                sums[group, unit].append(amount or Decimal(0))
    for group in missing.keys() - {group for group, _ in sums}:
        sums[group, None] = []
    return [
        Total(group, len(its), sum(its, Decimal(0)), unit, unread, missing[group])
        for (group, unit), its in sorted(sums.items(), key=lambda each: str(each[0]))
    ]


def _period(day: date, part: Part) -> str | None:
    if part.by == "week":
        first = day - timedelta((day.weekday() - (part.since.weekday() if part.since else 0)) % 7)
        return f"{first} to {first + timedelta(6)}"
    if part.by == "month":
        return f"{day:%Y-%m}"
    return day.isoformat() if part.by == "day" else None
