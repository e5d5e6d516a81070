"""Amounts and repeats, as a person types and reads them."""

import re
import unicodedata
from decimal import Decimal

from keepwell_memory import InvalidInputError

_NUMBER = re.compile(r"\d{1,3}(?:[ '’]\d{3})+(?!\d)[\d.,]*|[\d.,]+")
_PLAIN_NUMBER = re.compile(r"[+-]?[\d.]+")
_SIGNS = str.maketrans("×xX÷−–", "***/--")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}(,\d{3}|\.\d\d0)")
"""A thousands mark to some, and a decimal mark to others. A rate such as 1.175 passes."""
_WITH_A_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?")
_WITH_A_COMMA = re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?")

_HAS_CENTS = re.compile(
    r"(?i)[$€£₹]|euros?|dollars?|AED|ARS|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EGP|EUR|GBP|HKD|ILS|INR|KES"
    r"|MXN|MYR|NGN|NOK|NZD|PHP|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|UAH|USD|ZAR"
)
_PERIODS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}


def read(typed: str) -> tuple[Decimal | None, str | None]:
    """A typed amount as a `value` and a `formula`, of which one is None.

    "12,50" is the value 12.50, and "3 x 4,20" is the formula "3 * 4.20".
    """
    text = unicodedata.normalize("NFKC", typed).translate(_SIGNS).strip().removeprefix("=")
    if stray := re.search(r"[^0-9.,'’+*/() -]+", text):
        raise InvalidInputError(
            f'The amount has "{stray[0]}" in it. Give a number, or a formula with + - * / and '
            "brackets. A currency or a measure goes under Unit."
        )
    text = _NUMBER.sub(lambda number: _with_a_point(number[0]), text).strip()
    return (Decimal(text), None) if _PLAIN_NUMBER.fullmatch(text) else (None, text)


def _with_a_point(number: str) -> str:
    """A number with no marks between its thousands, and a point before its decimals."""
    digits = re.sub(r"[^\d.,]", "", number)
    if _EITHER_WAY.fullmatch(digits):
        whole = re.sub(r"\D", "", digits)
        fraction = Decimal(digits.replace(",", ".")).normalize()
        mark = "comma" if "," in digits else "point"
        raise InvalidInputError(
            f"The {mark} in {number} can be read in two ways. Write {whole} or {fraction:f}."
        )
    if _WITH_A_POINT.fullmatch(digits):
        return digits.replace(",", "")
    if _WITH_A_COMMA.fullmatch(digits):
        return digits.replace(".", "").replace(",", ".")
    raise InvalidInputError(
        f'A comma or a point is out of place in "{number}". Write it like 1234.50 or 1234,50.'
    )


def amount(number: Decimal, unit: str | None) -> str:
    """An amount with its unit. Money has its cents, and a price such as 1.789 keeps its digits."""
    places = max(0, -int(number.normalize().as_tuple().exponent))
    if unit and _HAS_CENTS.fullmatch(unit):
        places = places if places in (3, 4) else 2
    elif abs(number) >= 1:
        places = min(places, 6)
    return f"{number:,.{places}f} {unit or ''}".rstrip()


def repeat(rule: str) -> str:
    """A simple RFC 5545 rule in words, such as "every 2 weeks". Other parts follow as they are."""
    parts = dict(part.split("=", 1) for part in rule.split(";"))
    period = _PERIODS[parts.pop("FREQ")]
    interval = parts.pop("INTERVAL", "1")
    words = f"every {period}" if interval == "1" else f"every {interval} {period}s"
    others = ";".join(f"{name}={value}" for name, value in parts.items())
    return f"{words} ({others})" if others else words
