"""The rows of a CSV file, one at a time."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import plain, times

SUFFIXES = (".csv", ".tsv")
_HEADER_WITHIN = 20
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
"""A spreadsheet's number for a day from 1982 to 2091."""

Row = dict[str, str] | InvalidInputError


def rows(
    file: IO[str], name: str, largest: int, day_first: bool | None
) -> Iterator[tuple[int, Row]]:
    """Each row's line number, and its cells by their columns' names or else what is wrong with it.

    Only all its dates together say whether 04/03 is in April, so the file is read twice.
    """
    days: set[str] = set()
    is_serial = Counter[bool]()
    for _, row in _rows(file, name, largest):
        for cell in _times(row).values():
            if day := times.day_of(cell):
                days.add(day)
            if not re.match(r"\d\d?:", cell):  # A time of day may have a column of its own.
                is_serial[bool(_SERIAL.fullmatch(cell))] += 1
    iso = times.column(days, day_first)
    for line, row in _rows(file, name, largest):
        if isinstance(row, dict):
            for key, cell in _times(row).items():
                if is_serial[True] >= is_serial[False] and _SERIAL.fullmatch(cell):
                    time = times.serial(float(cell.replace(",", ".")))
                    row[key] = time.removesuffix("T00:00:00")
                else:
                    row[key] = times.dated(cell, iso)
        yield line, row


def _times(row: Row) -> dict[str, str]:
    cells = row.items() if isinstance(row, dict) else ()
    return {key: cell for key, cell in cells if cell and plain.spelled(key) in plain.TIME}


def _rows(file: IO[str], name: str, largest: int) -> Iterator[tuple[int, Any]]:
    file.seek(0)
    csv.field_size_limit(max(largest, csv.field_size_limit()))
    head = list(islice(file, _HEADER_WITHIN))
    start, delimiter, header = _header(head, name)
    lines = _Lines(head[start:], file)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    while True:
        try:
            row = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            lines.keep_only_first()  # An open quote has taken the rows after it.
            yield line, InvalidInputError(f"It can't be read as CSV ({error}).")
        else:
            if any(row[len(header) :]):
                problem = f"It has more cells than the header. Quote a text with {delimiter!r}."
                yield line, InvalidInputError(problem)
            elif any(row) and row[: len(header)] != header:
                yield line, {key: cell for key, cell in zip(header, row, strict=False) if key}
        line += len(lines.taken)
        lines.taken.clear()


class _Lines(Iterator[str]):
    """A file's lines, of which those that a broken row has taken can be read again."""

    def __init__(self, first: list[str], file: IO[str]) -> None:
        self.taken: list[str] = []
        self._waiting = deque(first)
        self._file = file

    def __next__(self) -> str:
        self.taken.append(self._waiting.popleft() if self._waiting else next(self._file))
        return self.taken[-1]

    def keep_only_first(self) -> None:
        self._waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = plain.fields(dict.fromkeys(cells)).keys()
            if names & {*plain.ROLE, "type"} and names & plain.CONTENT:
                return number, delimiter, [cell.strip() for cell in cells]
    raise InvalidInputError(f"{name} has no header with the columns `role` and `content`.")
