"""A fact's amount and days, from the text that a model gave for them."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from keepwell_agent.upkeep.schema import FactCandidate
from keepwell_memory import InvalidInputError, validation
from keepwell_memory.text import stands_in

LONGEST_TOPIC = 100

_PLAIN_NUMBER = re.compile(r"\s*-?[0-9.]+\s*")


def topic_and_amount(candidate: FactCandidate, words: str) -> dict[str, Any]:
    """The fields that say where a fact is filed, and what it counts for."""
    tag = short_name(candidate.tag)
    amount = amount_fields(candidate.value, words)
    return {
        "topic": short_name(candidate.topic),
        "topic_from": "model",
        "tags": (tag,) if tag else (),
        "unit": (short_name(candidate.unit) or None) if amount else None,
        **amount,
    }


def amount_fields(given: Any, words: str) -> dict[str, Any]:
    """A fact's value and formula, from a number or a formula. Empty if that is of no use.

    A number must stand in the `words`. Whether a formula follows from them is for the judge.
    """
    if isinstance(given, str):
        try:
            worked_out = validation.amount_fields(None, given)
        except InvalidInputError:
            return {}
        if not _PLAIN_NUMBER.fullmatch(given):
            return worked_out
        given = worked_out["value"]
    value = amount_in(given, words)
    return {} if value is None else {"value": value}


def days(candidate: FactCandidate, said: datetime) -> dict[str, Any]:
    """The fields that say when a fact happens, repeats, starts, is due and ends."""
    starts = day_of(candidate.starts)
    fields: dict[str, Any] = {"deadline": day_of(candidate.due)}
    fields["starts"] = other_day(candidate.starts, said)
    on = day_of(candidate.date)
    through = day_of(candidate.last_date)
    is_birthday = candidate.key == "birthday"
    is_yearly = is_birthday or candidate.yearly or candidate.repeats == "FREQ=YEARLY"
    if candidate.repeats and not (is_yearly and on and not candidate.value):
        on = on or starts or said.date()
        fields["repeats"] = validation.models_rule(candidate.repeats, on)
        fields["expires"] = later_day(candidate.expires, said)
        is_yearly = False
    if on and (is_birthday or candidate.repeats or not candidate.standing):
        # An event is found by its date for good, so it doesn't expire.
        through = through if through and through > on else None
        return fields | {"on": on, "through": through, "yearly": bool(is_yearly)}
    expires = later_day(candidate.expires, said)
    if candidate.standing and through and not expires:
        # A limit is no event. It holds from when it is told, to its last day.
        expires = later_day(str(through + timedelta(days=1)), said)
    if expires:
        return fields | {"expires": expires}
    return fields | {"review": later_day(candidate.review, said)}


def amount_in(value: Any, words: str) -> float | None:
    """The `value`, if it is a number that stands in the `words`, or else None.

    Where the words have no digits, the number may be spelled out. Then the judge checks it.
    """
    if not is_number(value):
        return None
    amount = Decimal(str(value))
    if not amount.is_finite():
        return None
    has_digits = any(sign.isdecimal() for sign in words)
    if has_digits and not stands_in(amount, words):
        return None
    stored: float = validation.fact_value(amount)
    return stored


def is_number(value: Any) -> bool:
    """Unlike with `isinstance`, True and False aren't numbers."""
    return type(value) in (int, float)


def short_name(text: str | None) -> str:
    """A model's name for a topic, a tag or a unit, on one line. Empty if it gave none."""
    name = " ".join((text or "").split())
    return validation.topic(name)[:LONGEST_TOPIC] if name else ""


def other_day(text: str | None, at: datetime) -> datetime | None:
    """The start of an ISO date, unless that is the day of `at`."""
    day = day_of(text)
    return validation.time(str(day), at.tzinfo) if day and day != at.date() else None


def later_day(text: str | None, at: datetime) -> datetime | None:
    """The start of an ISO date, if that is after `at`."""
    day = day_of(text)
    return validation.time(str(day), at.tzinfo) if day and day > at.date() else None


def day_of(text: str | None) -> date | None:
    """A model's ISO date, or None if it isn't one.

    A birthday may come with no year, as --03-04, 0000-03-04 or 03-04. It gets the year 2000.
    """
    with_year = re.sub(r"^(--|0000-|(?=\d\d-\d\d$))", "2000-", text or "")
    try:
        day = date.fromisoformat(with_year[:10])
    except ValueError:
        return None
    return day if 1000 < day.year < 9000 else None
