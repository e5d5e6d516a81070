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
    """Whether a text has an amount's digits: 1200 stands in "1.200", "1 200" and "1.2k".

    Whether its size is right is for a judge to say.
    """
    groups = ["".join(str(unicodedata.digit(d)) for d in run) for run in re.findall(r"\d+", text)]
    runs = (groups[n : n + length] for n in range(len(groups)) for length in range(1, 6))
    digits = re.sub(r"\D", "", f"{amount:f}").strip("0")
    return any("".join(run).strip("0") == digits for run in runs)


def carried(value: Any, old: str, new: str) -> Any:
    """The value of a fact whose text changes, and that is given no new one.

    An amount follows its number in the text. Where that leaves a doubt, it is None.
    """
    amount = of(value)
    if amount is None:
        was_taken_out = str(value) in old and str(value) not in new
        return None if was_taken_out else value
    added = {*_NUMBER.findall(new)} - {*_NUMBER.findall(old)}
    if not added or stands_in(amount, new) or not stands_in(amount, old):
        return value
    if len(added) > 1:
        return None
    [number] = added
    if not _PLAIN.fullmatch(number):
        return None
    number = re.sub(r",(?=\d{3})", "", number).replace(",", ".")
    size = float(number) if "." in number else int(number)
    return -size if amount < 0 else size
