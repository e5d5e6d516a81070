"""The days on which something repeats, by a rule of RFC 5545 such as FREQ=WEEKLY;BYDAY=WE."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time
from functools import lru_cache
from itertools import islice

from dateutil.rrule import rrulestr

from keepwell_memory.errors import InvalidInputError

MOST_DAYS = 40_000
"""A rule gives no more days than this, which is over a century of every day."""

_RULE = re.compile(r"((FREQ|INTERVAL|COUNT|UNTIL|WKST|BY[A-Z]+)=[-+,0-9A-Z]{1,100}(;|$)){1,10}")
_WITHIN_A_DAY = re.compile(r"HOUR|MINUTE|SECOND")
_MALFORMED = 'A rule is as in RFC 5545, such as "FREQ=WEEKLY" or "FREQ=MONTHLY;COUNT=12".'


def checked(rule: object, start: date) -> str:
    """A rule in its usual spelling, if it gives any day from `start` on."""
    text = str(rule).strip().upper().removeprefix("RRULE:").removesuffix(";")
    text = re.sub(r"(UNTIL=\d{8})T\d{6}Z?", r"\1", text)  # Facts have days, and no hours.
    if not _RULE.fullmatch(text) or re.search(r"(INTERVAL|COUNT)=(?![1-9])", text):
        raise InvalidInputError(_MALFORMED)
    if _WITHIN_A_DAY.search(text):
        raise InvalidInputError("A rule repeats by the day, week, month or year.")
    try:
        # dateutil looks for a first day up to the year 9999. The calendar repeats every 400 years,
        # so a rule that has none is found out sooner in the last of those.
        late = start.replace(year=9600 + start.year % 400)
        endless = re.sub(r"UNTIL=\d{8}", "UNTIL=99991231", text)
        has_a_day = any(_rule(endless, late)) and any(_rule(text, start))
    except (ValueError, TypeError, IndexError, OverflowError):
        raise InvalidInputError(_MALFORMED) from None
    if not has_a_day:
        raise InvalidInputError(f"The rule {text} gives no day from {start} on.")
    return text


def yearly(start: date) -> str:
    """The rule of a birthday. One on 29 February is kept on that month's last day."""
    is_a_leap_day = (start.month, start.day) == (2, 29)
    return "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=-1" if is_a_leap_day else "FREQ=YEARLY"


def as_people_mean_it(rule: str, start: date) -> str:
    """A checked rule. "Monthly" from the 31st is due in a shorter month too, on its last day."""
    if "FREQ=MONTHLY" not in rule or "BY" in rule or start.day <= 28:
        return rule
    late_days = ",".join(map(str, range(28, start.day + 1)))
    return f"{rule};BYMONTHDAY={late_days};BYSETPOS=-1"


def days(rule: str, start: date, first: date, last: date) -> list[date]:
    """The days from `first` to `last` of a rule that begins at `start`."""
    found = []
    for moment in islice(_rule(rule, start), MOST_DAYS):
        day = moment.date()
        if day > last:
            break
        if day >= first:
            found.append(day)
    return found


@lru_cache(maxsize=1_000)
def _rule(rule: str, start: date) -> Iterable[datetime]:
    return rrulestr(rule, dtstart=datetime.combine(start, time.min), cache=True)
