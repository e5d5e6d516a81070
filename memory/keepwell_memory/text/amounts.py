"""Whether a number stands in a text, in any country's way of writing it."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

_PLAIN = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d{1,2})?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def of(value: Any) -> Decimal | None:
    """A JSON value as a decimal, if it is a number."""
    return Decimal(str(value)) if type(value) in (int, float) else None


def stands_in(amount: Decimal, text: str) -> bool:
    """By its digits, so 1200 stands in "1.200", "1 200" and "1.2k". Its size is for a judge."""
    groups = ["".join(str(unicodedata.digit(d)) for d in run) for run in re.findall(r"\d+", text)]
    runs = (groups[n : n + length] for n in range(len(groups)) for length in range(1, 6))
    return re.sub(r"\D", "", f"{amount:f}").strip("0") in ("".join(run).strip("0") for run in runs)


def carried(value: Any, old: str, new: str) -> Any:
    """The value of a fact whose text changes, and that is given no new one.

    An amount follows its number in the text. Where that leaves a doubt, it is None.
    """
    if (amount := of(value)) is None:
        return value if str(value) not in old or str(value) in new else None
    added = {*_NUMBER.findall(new)} - {*_NUMBER.findall(old)}
    if not added or stands_in(amount, new) or not stands_in(amount, old):
        return value
    if len(added) > 1 or not _PLAIN.fullmatch(number := added.pop()):
        return None
    number = re.sub(r",(?=\d{3})", "", number).replace(",", ".")
    return (-1 if amount < 0 else 1) * (float(number) if "." in number else int(number))
