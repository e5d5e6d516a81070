"""Times as exports and spreadsheets write them."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from dateutil import parser

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import DAY, validation

_HINT = "Write it like 2024-03-01T09:30:00."


def read(value: Any) -> datetime | str | None:
    """An export's time, in a form that `validation.time` takes.

    A number is a date such as 20240105, or counts from 1970.
    """
    if isinstance(value, str):
        value = value.strip()
        if not re.fullmatch(r"\d{9,}(\.\d+)?", value):
            return _iso(value) if value else None
        value = float(value)
    if value is None:
        return None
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


def column(days: Collection[str], day_first: bool | None) -> dict[str, str]:
    """Each of a column's days such as 04/03/24 in ISO, if they can be read in only one way."""
    parts = {day: [int(number) for number in re.findall(r"\d+", day)] for day in days}
    if all(re.match(r"\d{4}", day) for day in days):
        orders = ["ymd"]
    elif day_first is not None:
        orders = ["dmy" if day_first else "mdy"]
    else:
        orders = ["dmy", "mdy"]
        if all(re.search(r"-\d\d$", day) for day in days):
            orders.append("ymd")
    readings = []
    for order in orders:
        with suppress(ValueError):
            readings.append({day: _day(dict(zip(order, parts[day], strict=True))) for day in days})
    # No country puts the month first between full stops.
    is_clear = all(each == readings[0] for each in readings) or all("." in day for day in days)
    return readings[0] if readings and is_clear else {}


def serial(days: float) -> str:
    """A spreadsheet's count of days, as a time in ISO."""
    return (datetime(1899, 12, 30) + timedelta(seconds=round(days * DAY))).isoformat()


def doubt(text: str) -> str:
    """The error message for a day that can be read in several ways."""
    return f"The time {text[:40]!r} could be more than one day. Give --day-first or --month-first."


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
        problem = "can't be read"
    else:
        if one == other:
            return one.isoformat()
        problem = "could be more than one day"
    message = f"The time {text[:40]!r} {problem}. {_HINT}"
    if "/" in text:
        message += " In a CSV file, give --day-first or --month-first."
    raise InvalidInputError(message)


def _offset(zone: str | None, seconds: int | None) -> Any:
    if zone and seconds is None:
        raise ValueError("An abbreviation such as CST stands for several zones.")
    return seconds
