"""The days that an English text speaks of. foreign_dates.py brings other languages here.

dateparser's search takes milliseconds a text, and reads "May" and "we" as dates.
"""

import calendar
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

Days = tuple[int, int]
"""The first and the last day, as ordinals."""

_MONTHS = (
    "january february march april may june july august september october november december".split()
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SHORT_DAYS = "mon tues? weds? thu(?:rs?)? fri sat sun".split()
_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty""".split()
_NUMBERS = {word: n for n, word in enumerate(_SMALL, 1)} | {"a": 1}
_COUNTS = {**_NUMBERS, "couple of": 2, "few": 3}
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
    | (?:(?:on|am|el|le|em|il)\ |(?=\d\d?[./]\d\d?[./]\d{{4}}))
      (?P<one>\d\d?)(?P<mark>[./])(?P<other>\d\d?)(?:[./](?P<its_year>\d{{4}}))?
    | (?<!ty[ -])(?P<count>\d{{1,3}}|{"|".join(map(re.escape, _COUNTS))})
      \ (?P<unit>day|{_UNIT})s?\ ago
    | (?P<which>last|this|next|on)\ (?P<period>{_UNIT}|{"|".join(_SHORT_DAYS)})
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
    f"{_MONTH}|{_UNIT}|ago|mon|tue|tues|wed|weds|thu|thur|thurs|fri|sat|sun".split("|")
) | {near.split()[-1] for near in _NEAR_DAYS}
# What makes "tomorrow" or "last night" part of a longer expression, or of some other time.
_QUALIFIED = re.compile(
    r"(?:\b(?:from|after|before|than|the|an?|our|my|his|her|their|its|your|that|this|every|each"
    r"|very|and|or|to|about|over|almost|nearly|around|hundred|thousand)|['’]s|[\d,.-]*\d[,.]?|-)"
    r" ?$"
)
_GOES_ON = re.compile(r" (?:week|fortnight|of|in|before|from|or)\b|-")


def spans(text: str, today: date, years: Sequence[int] = ()) -> list[Days]:
    """The spans of days that a text speaks of.

    Relative dates count from `today`. A date with no year is in each of `years`, or this one.
    """
    return [span for _, meanings in phrases(text.lower(), today, years) for span in meanings]


def phrases(text: str, today: date, years: Sequence[int] = ()) -> list[tuple[str, list[Days]]]:
    """Each date in a lower-case text, with the days that it may mean."""
    if _HINTS.isdisjoint(re.findall(r"[a-z]+", text)) and not re.search(r"\d[./\d]\d", text):
        return []
    found = []
    for match in _DATE.finditer(text):
        with suppress(ValueError):  # Such as 2023-06-31.
            found.append((match[0], list(_read(match, today, years or [today.year]))))
    return found


def in_tense(text: str, *, past: bool) -> str:
    """The text with "on Friday" as the last Friday if `past`, or else as the coming one."""
    which = "last" if past else "this"
    return _DATE.sub(lambda m: f"{which} {m['period']}" if m["which"] == "on" else m[0], text)


def weeks_back(text: str, today: date) -> list[Days]:
    """For "two weeks ago", the very day, which is the likeliest of that week's."""
    counts = (m["count"] for m in _DATE.finditer(text) if m["unit"] == "week")
    return [_period("day", today, -7 * _count(count)) for count in counts]


def certain_days(text: str, said: datetime) -> dict[str, date]:
    """Phrases such as "yesterday", each with its day, where they can mean no other."""
    today = said.date()
    text = text.lower()
    if 0 < said.hour * 60 + said.minute < 5 * 60:  # After midnight, "tomorrow" may be today.
        return {}
    if not any(word in text for word in ("yesterday", "tomorrow", "last ", " ago")):
        return {}
    days = {}
    for match in _DATE.finditer(text):
        is_exact = match["unit"] == "day" and match["count"] not in ("couple of", "few")
        # On a Saturday, "last Friday" may be yesterday or the one before.
        is_past = match["which"] == "last" and match["period"] in _WEEKDAYS[today.weekday() :]
        if not (match["near"] or is_exact or is_past):
            continue
        lead = text[max(0, match.start() - 20) : match.start()]
        if match[0].startswith("day"):
            lead = lead.removesuffix("the ")
        if _QUALIFIED.search(lead) or _GOES_ON.match(text, match.end()):
            return {}
        with suppress(ValueError):
            first, _ = next(_read(match, today, ()))
            day = date.fromordinal(first)
            if day != today:
                days[match[0]] = day
    return days


def _read(match: re.Match[str], today: date, years: Sequence[int]) -> Iterator[Days]:
    """The spans of days that a match of `_DATE` may mean."""
    if match["iso"]:
        yield _day(date.fromisoformat(match["iso"]))
    elif match["near"]:
        yield _period("day", today, _NEAR_DAYS[match["near"]])
    elif match["one"]:
        one = int(match["one"])
        other = int(match["other"])
        readings = [(other, one)] if match["mark"] == "." else [(other, one), (one, other)]
        if match["its_year"]:
            years = [int(match["its_year"])]
        for year in years:
            for month, day in readings:
                yield from _day_if_any(year, month, day)
    elif count := match["count"]:
        yield _period(match["unit"], today, -_count(count))
    elif which := match["which"]:
        period = match["period"]
        if period != "month":  # It begins as Monday does.
            period = next((name for name in _WEEKDAYS if name[:3] == period[:3]), period)
        # "On Friday" is the last one or the coming one, as the tense has it.
        for steps in {"last": [-1], "this": [0], "next": [1], "on": [-1, 0]}[which]:
            yield _period(period, today, steps)
    elif match["whole_year"]:
        yield _period("year", date(int(match["whole_year"]), 1, 1), 0)
    # A month's name alone may be a verb or a person: "may", "march", "April".
    elif match["day"] or match["day2"] or match["year"] or match["lead"]:
        day_of_month = match["day"] or match["day2"]
        month = [name[:3] for name in _MONTHS].index(match["month"][:3]) + 1
        if match["year"]:
            years = [int(match["year"])]
        for year in years:
            if day_of_month:
                yield from _day_if_any(year, month, int(day_of_month))
            else:
                yield _period("month", date(year, month, 1), 0)


def _count(words: str) -> int:
    """The number in "two", "couple of" or "12"."""
    return _COUNTS.get(words) or int(words)


def _period(unit: str, today: date, steps: int) -> Days:
    """The day, week, month and so on that lies `steps` of them from today's."""
    day = today.toordinal()
    monday = day - today.weekday() + 7 * steps
    if unit in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(unit) - today.weekday()) % 7
        if steps > 0:
            ahead = ahead or 7
        that_day = day + ahead + 7 * min(steps, 0)
        return that_day, that_day
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + steps, 12)
        first = date(year, month + 1, 1).toordinal()
        return first, first + calendar.monthrange(year, month + 1)[1] - 1
    if unit == "year":
        year = today.year + steps
        return date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()
    if unit == "day":
        return day + steps, day + steps
    if unit == "week":
        return monday, monday + 6
    return monday + 5, monday + 6  # The weekend.


def _day_if_any(year: int, month: int, day: int) -> list[Days]:
    """The day, or nothing if the year lacks it, as most years do 29 February."""
    try:
        return [_day(date(year, month, day))]
    except ValueError:
        return []


def _day(day: date) -> Days:
    return day.toordinal(), day.toordinal()
