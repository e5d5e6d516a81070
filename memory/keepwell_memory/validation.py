"""The limits on input, and the checks that hold callers to them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from os import PathLike
from pathlib import Path

import regex

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError

MAX_TEXT = 1_000_000
MAX_FACT = 10_000
MAX_NAME = 512

Time = datetime | str
StrPath = str | PathLike[str]


def text(value: object, what: str, limit: int = MAX_TEXT) -> str:
    if value is not None and not isinstance(value, str):
        raise InvalidInputError(f"{what} must be text, not {type(value).__name__}.")
    if not value or value.isspace():
        raise InvalidInputError(f"{what} is empty.")
    if len(value) > limit:
        raise InvalidInputError(f"{what} has {len(value):,} characters; the limit is {limit:,}.")
    return value


def content(value: object, what: str, limit: int = MAX_TEXT) -> str:
    """Text that is to be remembered, with any credential masked."""
    return mask(text(value, what, limit))


def query(value: str) -> str:
    """May be empty. Of a long one, such as a pasted document, the two ends say what is wanted."""
    if not isinstance(value, str):
        raise InvalidInputError(f"The query must be text, not {type(value).__name__}.")
    value = mask(value if len(value) <= MAX_TEXT else value[:MAX_FACT] + value[-MAX_FACT:])
    return value if len(value) <= 1000 else f"{value[:500]} {value[-500:]}"


def name(value: object, what: str) -> str:
    """An id or a label: one short line."""
    checked = text(value, what, MAX_NAME)
    if regex.search(r"[\p{Cc}\p{Cs}]", checked):
        raise InvalidInputError(f"{what} has a control character in it.")
    return checked


def entity(value: object, what: str = "The entity") -> str:
    return mask(name(value, what)).strip()


def labels(values: Iterable[str], what: str) -> tuple[str, ...]:
    """Distinct names. A lone string is one name, not its letters."""
    listed = [values] if isinstance(values, str) else values
    return tuple(dict.fromkeys(name(value, what) for value in listed))


def properties(values: Mapping[str, object]) -> dict[str, str]:
    return {name(k, "A property"): content(str(v), f"{k!r}", MAX_FACT) for k, v in values.items()}


def paths(values: StrPath | Iterable[StrPath]) -> list[Path]:
    listed = [values] if isinstance(values, str | PathLike) else list(values)
    if not listed or not all(listed):
        raise InvalidInputError("Give at least one file or folder, and no empty path.")
    return list(dict.fromkeys(Path(path).expanduser().resolve() for path in listed))


def optional_time(value: Time | None) -> datetime | None:
    return None if value is None else time(value)


def optional_day(value: date | str | None) -> date | None:
    if isinstance(value, str):
        return time(value).date()
    return value.date() if isinstance(value, datetime) else value


def share(value: float, what: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InvalidInputError(f"{what} must be a number from 0 to 1.")
    return float(value)


def count(value: int, what: str) -> int:
    if not isinstance(value, int) or value < 0:
        raise InvalidInputError(f"{what} must be a whole number, 0 or more.")
    return value


def time(value: object) -> datetime:
    """None is now, and an ISO 8601 string with no offset is in UTC."""
    if value is None:
        return datetime.now(UTC)
    if isinstance(value, datetime) and value.tzinfo:
        return value
    if not isinstance(value, str):
        raise InvalidInputError("A time must be a datetime with a time zone, or ISO 8601 text.")
    try:
        parsed = datetime.fromisoformat(value.strip())
    except ValueError:
        raise InvalidInputError(f"{value[:40]!r} is not an ISO 8601 time.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
