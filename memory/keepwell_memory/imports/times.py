"""Times as exports and spreadsheets write them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any

from dateutil import parser

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import DAY, validation

_HINT = "Write it like 2024-03-01T09:30:00."
_DAY = re.compile(r"\d\d?[./-] ?\d\d?[./-] ?(\d{4}|\d\d)(?!\d)")

Days = dict[str, str]
"""Days such as 04/03/24, each with its ISO form."""


class FileTimes:
    """Reads the times of a file, whose dates together say whether 04/03/24 is in March.

    Args:
        day_first: The order of its days, if the user gave one.
        everything: Gives all the file's times. It is called only if one of them is in doubt.
    """

    def __init__(self, day_first: bool | None, everything: Callable[[], Iterable[Any]]) -> None:
        self._day_first, self._everything = day_first, everything

    def read(self, value: Any) -> datetime | str | None:
        try:
            return read(value)
        except InvalidInputError:
            if not day_of(value):
                raise
        return read(dated(value.strip(), self._days))

    @cached_property
    def _days(self) -> Days:
        return column(set(filter(None, map(day_of, self._everything()))), self._day_first)


def read(value: Any) -> datetime | str | None:
    """An export's time, in a form that `validation.time` takes.

    A number is a date such as 20240105, or counts from 1970.
    """
    if isinstance(value, str):
        value = value.strip()
        if not re.fullmatch(r"\d{9,}(\.\d+)?", value):
            return _iso(value) if value else None
        value = float(value)
    if value is None or isinstance(value, datetime):
        return value
    if not isinstance(value, int | float):
        raise InvalidInputError("Its time must be text or a number.")
    if re.fullmatch(r"\d{8}", str(value)):
        return str(value)
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= value / per_second < 1e10:
            return datetime.fromtimestamp(value / per_second, UTC)
    raise InvalidInputError(f"Its time is out of range. {_HINT}")


def moment(value: Any) -> datetime | None:
    return validation.optional_time(read(value))


def day_of(time: Any) -> str | None:
    """The day such as 04/03/24 that a time begins with, if it does."""
    day = _DAY.match(time.strip()) if isinstance(time, str) else None
    return day[0] if day else None


def dated(time: str, days: Days) -> str:
    """A time with its day in ISO, if that is among `days`."""
    day = day_of(time)
    return time.replace(day, days[day], 1) if day and day in days else time


def column(days: Collection[str], day_first: bool | None) -> Days:
    """A file's days in ISO, or none if their order is in doubt. One odd day doesn't put it so."""
    tried = orders(days, day_first)
    if day_first is None and len({_numbers(day)[0] for day in days}) == 1:
        tried.append("ymd")  # 24/01/25 and 24/01/26 may be in 2024.
    found = readings(days, tried)
    best = clearest(found)
    in_another_order = {day for each in found for day in each} - best.keys()
    return best if len(in_another_order) <= 1 else {}


def orders(days: Collection[str], day_first: bool | None) -> list[str]:
    """The orders that some days may be in, such as "dmy"."""
    if all(re.match(r"\d{4}", day) for day in days):
        return ["ymd"]
    if day_first is not None:
        return ["dmy" if day_first else "mdy"]
    if all(re.search(r"-\d\d$", day) for day in days):
        return ["dmy", "mdy", "ymd"]
    return ["dmy", "mdy"]


def readings(days: Collection[str], orders: Iterable[str]) -> list[Days]:
    """For each order, the days that can be read in it."""
    found = []
    for order in orders:
        reading = {}
        for day in days:
            with suppress(ValueError):
                reading[day] = _day(dict(zip(order, _numbers(day), strict=True)))
        found.append(reading)
    return found


def clearest(readings: Sequence[Days]) -> Days:
    """The reading that has the most days, or none if another has as many."""
    best = max(readings, key=len, default={})
    rivals = [each for each in readings if len(each) == len(best) and each != best]
    # No country puts the month first between full stops.
    return best if not rivals or all("." in day for day in best) else {}


def serial(days: float) -> str:
    """A spreadsheet's count of days, as a time in ISO."""
    return (datetime(1899, 12, 30) + timedelta(seconds=round(days * DAY))).isoformat()


def doubt(text: str) -> str:
    """The error message for a day that can be read in several ways."""
    return f"The time {text[:40]!r} could be more than one day. Give --day-first or --month-first."


def _numbers(day: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", day)]


def _day(parts: Mapping[str, int]) -> str:
    year = parts["y"]
    if year < 100:
        year += 2000
    return date(year, parts["m"], parts["d"]).isoformat()


def _iso(text: str) -> str:
    with suppress(InvalidInputError):
        validation.time(text)
        return text
    # It is clear if neither the order of its parts nor the defaults for missing ones matter.
    day_first = not re.match(r"\d{4}", text)
    # dateutil reads GMT+2 as POSIX does, as two hours behind.
    bare = re.sub(r"(GMT|UTC)(?=[+-]\d)", "", text)
    try:
        one = parser.parse(bare, default=datetime(2000, 1, 1), tzinfos=_offset)
        other = parser.parse(
            bare, default=datetime(2004, 3, 3), tzinfos=_offset, dayfirst=day_first, yearfirst=True
        )
    except (ValueError, OverflowError):
        raise InvalidInputError(f"The time {text[:40]!r} can't be read. {_HINT}") from None
    if one == other:
        return one.isoformat()
    if day_of(text):
        raise InvalidInputError(doubt(text))
    raise InvalidInputError(f"The time {text[:40]!r} could be more than one day. {_HINT}")


def _offset(zone: str | None, seconds: int | None) -> Any:
    if zone and seconds is None:
        raise ValueError("An abbreviation such as CST stands for several zones.")
    return seconds
