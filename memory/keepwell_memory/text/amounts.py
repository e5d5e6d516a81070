"""Amounts in a text, in any country's way of writing numbers."""

import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import regex

_NUMBER = regex.compile(r"\d{1,3}(?:[ '\u00a0\u202f]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*")
_CURRENCY_SIGN = regex.compile(r"\p{Sc}")
_PUNCTUATION = " .,;:!?()\"'。、"
_WRITTEN_WITH = {
    ".": regex.compile(r"(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?"),
    ",": regex.compile(r"(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?"),
}
"""By its decimal mark, the form of a number."""
_SCALES = (1, 100, 1_000, 10_000, 10**5, 10**6, 10**9)
"""What an amount may be, in times its number: "15k" is 15,000, and a price may be in cents."""


class _Number(NamedTuple):
    """A number in a text, with all that comes before and after it."""

    before: str
    digits: str
    after: str

    @property
    def setting(self) -> tuple[str, str]:
        """What says how to read the number: its currency sign, or else the words beside it."""
        touching = self.before.rpartition(" ")[2], self.after.partition(" ")[0]
        if not _CURRENCY_SIGN.search("".join(touching)):
            touching = (
                self.before.rstrip().rpartition(" ")[2],
                self.after.lstrip().partition(" ")[0],
            )
        return touching[0].strip(_PUNCTUATION), touching[1].strip(_PUNCTUATION)


def of(value: Any) -> Decimal | None:
    """A JSON value as a decimal, if it is a number."""
    return Decimal(str(value)) if type(value) in (int, float) else None


def stands_in(amount: Decimal, text: str) -> bool:
    """Whether a text has an amount's digits: 1200 stands in "1.200", "1 200" and "1.2k"."""
    runs = regex.findall(r"\d+", text)
    groups = ["".join(str(unicodedata.digit(digit)) for digit in run) for run in runs]
    wanted = regex.sub(r"\D", "", f"{amount:f}").strip("0")
    return any(
        "".join(groups[start : start + length]).strip("0") == wanted
        for start in range(len(groups))
        for length in range(1, 6)
    )


def times_in(amount: Decimal, text: str) -> int:
    """How many of a text's numbers read as an amount."""
    return sum(bool(_marks(number, abs(amount))) for number in _numbers(text))


def changes_currency(old: str, new: str) -> bool:
    """Whether a corrected text has a currency sign in place of the one that it had."""
    before = set(_CURRENCY_SIGN.findall(old))
    after = set(_CURRENCY_SIGN.findall(new))
    return bool(before and after) and before != after


def carried(value: Any, old: str, new: str) -> Any:
    """The value of a fact whose text changes from `old` to `new`, and that is given no new value.

    An amount stays if its number does, and follows if that number is all that has changed.
    Anything else would be a guess, so the fact then has no amount.
    """
    amount = of(value)
    if amount is None:
        is_written_away = str(value) in old and str(value) not in new
        return None if is_written_away else value
    old = _tidied(old)
    new = _tidied(new)
    if old == new:
        return value
    before = _numbers(old)
    after = _numbers(new)
    for scale in _SCALES:
        stating = [number for number in before if _marks(number, abs(amount) / scale)]
        if len(stating) > 1:
            return None
        if not stating:
            continue
        [number] = stating
        if scale == 1 and _in_setting(number, before) == _in_setting(number, after):
            return value
        followed = _in_its_place(number, after, _marks(number, abs(amount) / scale))
        return None if followed is None else _as_json((followed * scale).copy_sign(amount))
    return None


def _tidied(text: str) -> str:
    return " ".join(text.casefold().split()).strip(_PUNCTUATION)


def _numbers(text: str) -> list[_Number]:
    return [_Number(text[: m.start()], m[0], text[m.end() :]) for m in _NUMBER.finditer(text)]


def _in_setting(like: _Number, numbers: list[_Number]) -> list[str]:
    return [number.digits for number in numbers if number.setting == like.setting]


def _in_its_place(old: _Number, numbers: list[_Number], marks: list[str]) -> Decimal | None:
    """The number that has the very same text around it, if it can be read in only one way."""
    for number in numbers:
        if (number.before, number.after) == (old.before, old.after):
            readings = {_read(number.digits, mark) for mark in marks} - {None}
            return readings.pop() if len(readings) == 1 else None
    return None


def _marks(number: _Number, amount: Decimal) -> list[str]:
    """The decimal marks with which a number reads as an amount."""
    return [mark for mark in _WRITTEN_WITH if _read(number.digits, mark) == amount]


def _read(digits: str, mark: str) -> Decimal | None:
    digits = regex.sub(r"[^\d.,]", "", digits)
    if not _WRITTEN_WITH[mark].fullmatch(digits):
        return None
    whole, _, fraction = digits.partition(mark)
    return Decimal(regex.sub(r"\D", "", whole) + "." + fraction)


def _as_json(amount: Decimal) -> int | float:
    return int(amount) if amount == amount.to_integral_value() else float(amount)
