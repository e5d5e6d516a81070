"""Time zones. A stored time keeps the offset that it had, so that its day is the user's."""

import os
from datetime import datetime, timezone, tzinfo
from zoneinfo import ZoneInfo

from tzlocal import get_localzone

from keepwell_memory.errors import InvalidInputError


def zone(name: str | None = None) -> tzinfo:
    """The zone of this name, or else that of KEEPWELL_TIMEZONE, or else the machine's."""
    name = name or os.environ.get("KEEPWELL_TIMEZONE")
    if not name:
        return get_localzone()
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError):
        raise InvalidInputError(
            f"{name[:60]!r} is not a time zone. Give one such as Europe/Lisbon."
        ) from None


def now(zone: tzinfo) -> datetime:
    return fixed(datetime.now(zone))


def fixed(time: datetime) -> datetime:
    """The time with its offset in place of its zone.

    Python compares times in one zone by the clock on the wall.
    """
    offset = time.utcoffset()
    return time if offset is None else time.replace(tzinfo=timezone(offset))
