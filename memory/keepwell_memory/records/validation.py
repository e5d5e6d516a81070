"""The limits on input, and the checks that hold callers to them."""

import json
from collections.abc import Container, Iterable, Mapping
from datetime import MAXYEAR, MINYEAR, date, datetime, tzinfo
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import regex

from keepwell_memory.credentials import MASK, mask
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import recurrence
from keepwell_memory.text import formulas, zones

MAX_TEXT = 1_000_000
MAX_FACT = 10_000
MAX_NAME = 512
MAX_METADATA = 16_000
"""Characters, as JSON."""

_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}]")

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


def query(value: str) -> str:
    """A query, which may be empty. Of a long one, the two ends say what is wanted."""
    if not isinstance(value, str):
        raise InvalidInputError(f"The query must be text, not {type(value).__name__}.")
    value = mask(value if len(value) <= MAX_TEXT else value[:MAX_FACT] + value[-MAX_FACT:])
    return value if len(value) <= 1000 else f"{value[:500]} {value[-500:]}"


def name(value: object, what: str) -> str:
    """An id or a label: one short line."""
    checked = text(value, what, MAX_NAME)
    if _CONTROL.search(checked):
        raise InvalidInputError(f"{what} has a control character in it.")
    return checked


def entity(value: object, what: str = "The entity") -> str:
    """A name as the store has it, so that it can be looked up."""
    return mask(name(value, what)).strip()


def labels(values: Iterable[str], what: str) -> tuple[str, ...]:
    """Distinct names. A lone string is one name, not its letters."""
    listed = [values] if isinstance(values, str) else values
    return tuple(dict.fromkeys(name(value, what) for value in listed))


def properties(values: Mapping[str, object]) -> dict[str, str]:
    return {name(k, "A property"): text(str(v), repr(k), MAX_FACT) for k, v in values.items()}


def paths(values: StrPath | Iterable[StrPath]) -> list[Path]:
    listed = [values] if isinstance(values, str | PathLike) else list(values)
    if not listed or not all(listed):
        raise InvalidInputError("Give at least one file or folder, and no empty path.")
    return list(dict.fromkeys(Path(path).expanduser().resolve() for path in listed))


def metadata(value: object) -> dict[str, Any]:
    """A JSON object, with any credential masked, so that it compares with stored metadata."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInputError(f"Metadata must be a JSON object, not {type(value).__name__}.")
    checked: dict[str, Any] = masked(as_json(dict(value), "The metadata", MAX_METADATA))
    return checked


def fact_value(value: object) -> Any:
    """Any JSON value, or a `Decimal` that a JSON number can hold exactly."""
    if isinstance(value, Decimal) and value.is_finite():
        number = int(value) if value == value.to_integral_value() else float(value)
        if Decimal(str(number)) != value:
            raise InvalidInputError("The value has more than the 15 digits that an amount may.")
        value = number
    return as_json(value, "The value", MAX_METADATA)


def amount_fields(value: object, formula: str | None) -> dict[str, Any]:
    """A fact's `value` and `formula`. If both are given, they must agree."""
    if formula is None:
        return {"value": fact_value(value), "formula": None}
    result = fact_value(formulas.worked_out(formula))
    if value is not None and fact_value(value) != result:
        raise InvalidInputError(f"The formula comes to {result}, so leave out the value.")
    return {"value": result, "formula": formula.strip()}


def rule(value: object, start: date) -> str:
    """A rule of RFC 5545 that begins on a day, in its usual spelling."""
    return recurrence.checked(value, start)


def models_rule(value: object, start: date) -> str:
    """A rule that a model has written for a person's words. A monthly one skips no month."""
    return recurrence.as_people_mean_it(rule(value, start), start)


def topic(value: object) -> str:
    return entity(" ".join(text(value, "The topic").split()), "The topic")


def as_json(value: object, what: str, limit: int) -> Any:
    """A copy of a value, as it will come back from the ledger."""
    try:
        return json.loads(text(json.dumps(value, ensure_ascii=False, allow_nan=False), what, limit))
    except (TypeError, ValueError, RecursionError) as error:
        if isinstance(error, InvalidInputError):
            raise
        raise InvalidInputError(f"{what} isn't JSON: {error}.") from None


def masked(value: Any, name: str = "", known: Container[str] = ()) -> Any:
    """A JSON value without its credentials, but for the texts that are `known` to be stored.

    A field's name, such as api_key, says where to look.
    """
    if isinstance(value, Mapping):
        return {key: masked(each, str(key), known) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [masked(each, name, known) for each in value]
    if not isinstance(value, str) or value in known:
        return value
    return MASK if mask(f'{name} = "{value}"').endswith(f'"{MASK}"') else mask(value)


def source(value: object) -> str | None:
    """Where a text came from, such as a URL."""
    return text(value, "The source", MAX_FACT) if value else None


def optional_time(value: Time | None, zone: tzinfo | None = None) -> datetime | None:
    return None if value is None else time(value, zone)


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


def page(limit: int | None, offset: int) -> slice:
    start = count(offset, "The offset")
    return slice(start, None if limit is None else start + count(limit, "The limit"))


def time(value: object, zone: tzinfo | None = None) -> datetime:
    """An aware time. None is now. That, and text with no offset, is in `zone` or the default."""
    if value is None:
        return zones.now(zone or zones.zone())
    if isinstance(value, datetime) and value.tzinfo:
        return _local(value, zone)
    if type(value) is date:
        value = value.isoformat()
    if not isinstance(value, str):
        raise InvalidInputError("A time must be a datetime with a time zone, or ISO 8601 text.")
    try:
        parsed = datetime.fromisoformat(value.strip())
    except ValueError:
        raise InvalidInputError(f"{value[:40]!r} is not an ISO 8601 time.") from None
    return _local(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone or zones.zone()), zone)


def _local(moment: datetime, zone: tzinfo | None) -> datetime:
    """A time with a fixed offset. One in UTC says nothing of the user's day, so it gets theirs."""
    if moment.year in (MINYEAR, MAXYEAR):  # It stands for "always", and has no day beside it.
        moment = moment.replace(year=min(max(moment.year, MINYEAR + 1), MAXYEAR - 1))
    if zone and not moment.utcoffset():
        moment = moment.astimezone(zone)
    return zones.fixed(moment)
