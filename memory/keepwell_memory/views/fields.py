"""Filters on metadata, as LangGraph's store has them, and `$in`.

A field is indexed when it is first filtered by: each row gets the number of its value.
"""

import json
import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.records import Indexed, validation
from keepwell_memory.views.growing import Growing
from keepwell_memory.views.vectors import Mask

ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
OPERATORS = ("$eq", "$ne", "$in", *ORDERS)
_LACKS_ITS_SIGN = re.compile("(?i)eq|ne|gte?|lte?|n?in|not|contains|exists|and|or")
_YEAR = re.compile(r"\d{4}")
_DATE = re.compile(r"\d{4}-\d\d")
MOST_FIELDS = 64


class Condition(NamedTuple):
    path: tuple[str, ...]
    operator: str
    value: Any


def parse(where: Mapping[str, Any] | None) -> tuple[Condition, ...]:
    if where is not None and not isinstance(where, Mapping):
        raise InvalidInputError(f"The filter must be a dict, not {type(where).__name__}.")
    checked = validation.as_json(dict(where or {}), "The filter", validation.MAX_TEXT)
    return tuple(_conditions((), checked))


def _conditions(path: tuple[str, ...], wanted: Any) -> Iterator[Condition]:
    if not isinstance(wanted, dict):
        yield Condition(path, "$eq", wanted)
        return
    for key, value in wanted.items():
        name = f"The filter on {'.'.join(path)!r}" if path else "The filter"
        # In a field's place, only a word that joins conditions can be an operator.
        is_operator = _LACKS_ITS_SIGN.fullmatch(key) and (path or isinstance(value, list))
        if not (key.startswith("$") or is_operator):
            yield from _conditions((*path, key), value)
        elif key not in OPERATORS or not path:
            raise InvalidInputError(f"{name} has {key}. A field takes {', '.join(OPERATORS)}.")
        elif key == "$in" and not isinstance(value, list):
            raise InvalidInputError(f"{name} needs a list for $in.")
        elif key in ORDERS and not isinstance(value, int | float | str):
            raise InvalidInputError(f"{name} needs a number or a text for {key}.")
        else:
            yield Condition(path, key, value)


class FieldIndex:
    """Tells which of some items have metadata that passes a filter."""

    def __init__(self, items: Sequence[Indexed]) -> None:
        self._items = items
        self._columns: dict[tuple[str, ...], _Column] = {}

    def passing(self, conditions: Sequence[Condition], *, or_lacking: bool = False) -> Mask:
        """The rows that meet them all. With `or_lacking`, having no such field is as good."""
        mask = np.ones(len(self._items), bool)
        for path, name, value in conditions:
            column = self._column(path)
            mask &= column.passing(name, value) | (or_lacking and column.passing("$eq", None))
        return mask

    def changed(self, row: int) -> None:
        for column in self._columns.values():
            if row < len(column.codes.array):
                column.codes.array[row] = column.code(self._items[row])

    def _column(self, path: tuple[str, ...]) -> "_Column":
        if path not in self._columns and len(self._columns) >= MOST_FIELDS:
            self._columns.clear()
        column = self._columns.setdefault(path, _Column(path))
        column.codes.extend([column.code(item) for item in self._items[len(column.codes.array) :]])
        return column


class _Column:
    """One field of the metadata. Each distinct value has a code, and each row its value's code."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self.codes = Growing(np.intp)
        self._path = path
        self._code_of: dict[Hashable, int] = {}
        self._numbers: list[float] = []
        self._lists_with: dict[Hashable, list[int]] = defaultdict(list)

    def code(self, item: Indexed) -> int:
        value: Any = item.metadata
        for key in self._path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if (hashable := _hashable(value)) not in self._code_of:
            self._code_of[hashable] = len(self._numbers)
            for each in value if isinstance(value, list) else ():
                self._lists_with[_hashable(each)].append(len(self._numbers))
            self._numbers.append(_number(value))
        return self._code_of[hashable]

    def passing(self, name: str, wanted: Any) -> Mask:
        if name not in ORDERS:
            passes = np.full(len(self._numbers), name == "$ne")
            keys = list(map(_hashable, wanted if name == "$in" else [wanted]))
            passes[[code for key in keys for code in self._lists_with.get(key, ())]] = name != "$ne"
            passes[[self._code_of[key] for key in keys if key in self._code_of]] = name != "$ne"
        elif math.isnan(number := _number(wanted)):  # Texts, such as ISO dates, have an order too.
            passes = np.array(
                [isinstance(v, str) and ORDERS[name](v, wanted) for v in self._code_of]
            )
        else:
            passes = ORDERS[name](np.array(self._numbers), number)
            if isinstance(wanted, str) and _YEAR.fullmatch(wanted):  # It is a date's start too.
                for value, code in self._code_of.items():
                    if isinstance(value, str) and _DATE.match(value):
                        passes[code] = ORDERS[name](value, wanted)
        return np.asarray(passes[self.codes.array], bool)


def _hashable(value: Any) -> Hashable:
    return (json.dumps(value, sort_keys=True),) if isinstance(value, list | dict) else value


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
