"""A topic's totals over time, as bars."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from keepwell_memory import Total

MOST_BARS = 31
HEIGHT = 100


class Bar(NamedTuple):
    total: Total
    top: float
    height: float


def of_totals(totals: Sequence[Total]) -> list[list[Bar]]:
    """A chart of the latest totals, for each unit that has several. A refund's bar goes down."""
    by_unit = defaultdict(list)
    for total in totals:
        if total.count:  # Otherwise it only says that entries have no amount.
            by_unit[total.unit].append(total)
    return [_bars(series[-MOST_BARS:]) for series in by_unit.values() if len(series) > 1]


def _bars(totals: list[Total]) -> list[Bar]:
    values = [float(each.total) for each in totals]
    highest = max(0, *values)
    lowest = min(0, *values)
    scale = HEIGHT / (highest - lowest or 1)
    return [
        Bar(each, (highest - max(value, 0)) * scale, abs(value) * scale)
        for each, value in zip(totals, values, strict=True)
    ]
