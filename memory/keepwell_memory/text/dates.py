"""The days that an English text speaks of.

dateparser's search takes milliseconds a text, and this runs on every message of a history.
"""

import calendar
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

Span = tuple[int, int]
"""The first and the last day, as ordinals."""

_MONTHS = (
    "january february march april may june july august september october november december".split()
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = {
    word: n for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)
}
_COUNTS = {**_NUMBERS, "a": 1, "couple of": 2, "few": 3}
_NEAR_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "tomorrow": 1,
    "day after tomorrow": 2,
}
_MONTH = "|".join([*_MONTHS, "sept", *(month[:3] for month in _MONTHS)])
_UNIT = "|".join(["weekend", "week", "month", "year", *_WEEKDAYS])
_DATE = re.compile(
    rf"""\b(?:
      (?P<iso>\d{{4}}-\d\d-\d\d)(?:t[\d:]+)?
    | (?P<near>{"|".join(map(re.escape, _NEAR_DAYS))})
    | (?P<count>\d{{1,3}}|{"|".join(map(re.escape, _COUNTS))})\ (?P<unit>day|{_UNIT})s?\ ago
    | (?P<which>last|this|next|on)\ (?P<period>{_UNIT})
    | (?:(?P<lead>in|of|during|last|early|late|mid)[ -])?
      (?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?\ (?:of\ )?)?
      (?P<month>{_MONTH})\b\.?
      (?:\ (?P<day2>\d\d?)(?:st|nd|rd|th)?\b)?
      (?:,?\ ?(?P<year>(?:19|20)\d\d))?
    | (?:in|during)\ (?P<whole_year>(?:19|20)\d\d)
    )\b""",
    re.VERBOSE,
)
_HINTS = frozenset(
    [*_MONTH.split("|"), *_UNIT.split("|"), *(near.split()[-1] for near in _NEAR_DAYS), "ago"]
)


def spans(text: str, today: date, years: Sequence[int] = ()) -> list[Span]:
    """Relative dates count from `today`. A date with no year is in each of `years`, or this one."""
    text = text.lower()
    if _HINTS.isdisjoint(re.findall(r"[a-z]+", text)) and not re.search(r"\d{4}", text):
        return []
    found: list[Span] = []
    for match in _DATE.finditer(text):
        with suppress(ValueError):  # Such as 31 June.
            found.extend(_read(match, today, years or [today.year]))
    return found


def overlaps(on: date, through: date | None, yearly: bool, asked: Sequence[Span]) -> bool:
    """Whether an event falls within any of the spans."""
    length = ((through or on) - on).days
    for first, last in asked:
        starts = [on.toordinal()]
        if yearly:
            years = range(date.fromordinal(first).year - 1, date.fromordinal(last).year + 1)
            starts = [date(year, on.month, 1).toordinal() + on.day - 1 for year in years if year]
        if any(start <= last and first <= start + length for start in starts):
            return True
    return False


def relative_days(text: str, today: date) -> dict[str, date]:
    """Phrases such as "yesterday" and "last Friday", each with the day that it means."""
    days = {}
    for match in _DATE.finditer(text.lower()):
        if match["near"] or match["count"] or match["which"] in ("last", "next"):
            with suppress(ValueError):
                first, last = next(_read(match, today, ()))
                if first == last != today.toordinal():
                    days[match[0]] = date.fromordinal(first)
    return days


def _read(match: re.Match[str], today: date, years: Sequence[int]) -> Iterator[Span]:
    if match["iso"]:
        yield _day(date.fromisoformat(match["iso"]))
    elif match["near"]:
        yield _period("day", today, _NEAR_DAYS[match["near"]])
    elif count := match["count"]:
        yield _period(match["unit"], today, -(_COUNTS.get(count) or int(count)))
    elif which := match["which"]:
        yield _period(match["period"], today, {"last": -1, "on": -1, "this": 0, "next": 1}[which])
    elif match["whole_year"]:
        yield _period("year", date(int(match["whole_year"]), 1, 1), 0)
    # A month's name alone may be a verb or a person: "may", "march", "April".
    elif (day := match["day"] or match["day2"]) or match["year"] or match["lead"]:
        month = [name[:3] for name in _MONTHS].index(match["month"][:3]) + 1
        for year in [int(match["year"])] if match["year"] else years:
            first = date(year, month, int(day or 1))
            yield _day(first) if day else _period("month", first, 0)


def _period(unit: str, today: date, steps: int) -> Span:
    """The day, week, month and so on that lies `steps` of them from today's."""
    day = today.toordinal()
    monday = day - today.weekday() + 7 * steps
    if unit in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(unit) - today.weekday()) % 7
        if steps > 0:
            ahead = ahead or 7
        return (day + ahead + 7 * min(steps, 0),) * 2
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + steps, 12)
        first = date(year, month + 1, 1).toordinal()
        return first, first + calendar.monthrange(year, month + 1)[1] - 1
    if unit == "year":
        year = today.year + steps
        return date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()
    ranges = {"day": (day + steps,) * 2, "week": (monday, monday + 6)}
    return ranges.get(unit, (monday + 5, monday + 6))


def _day(day: date) -> Span:
    return day.toordinal(), day.toordinal()
