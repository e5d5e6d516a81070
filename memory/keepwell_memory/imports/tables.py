"""The rows of a CSV file, one at a time."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import plain, times

SUFFIXES = (".csv", ".tsv")
_HEADER_WITHIN = 20
_DAY = re.compile(r"\d\d?[./-] ?\d\d?[./-] ?(\d{4}|\d\d)(?!\d)")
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
    all_serial = True
    with suppress(InvalidInputError):  # The rows before a broken one are imported.
        for _, row in _rows(file, name, largest):
            for cell in _times(row).values():
                if day := _DAY.match(cell):
                    days.add(day[0])
                if not (_SERIAL.fullmatch(cell) or re.match(r"\d\d?:", cell)):
                    all_serial = False
    iso = times.column(days, day_first)
    for line, row in _rows(file, name, largest):
        if isinstance(row, dict):
            for key, cell in _times(row).items():
                if all_serial and _SERIAL.fullmatch(cell):
                    time = times.serial(float(cell.replace(",", ".")))
                    row[key] = time.removesuffix("T00:00:00")
                elif iso and (day := _DAY.match(cell)):
                    row[key] = iso[day[0]] + cell[day.end() :]
        yield line, row


def _times(row: Row) -> dict[str, str]:
    cells = row.items() if isinstance(row, dict) else ()
    return {key: cell for key, cell in cells if cell and plain.spelled(key) in plain.TIME}


def _rows(file: IO[str], name: str, largest: int) -> Iterator[tuple[int, Any]]:
    file.seek(0)
    csv.field_size_limit(max(largest, csv.field_size_limit()))
    head = list(islice(file, _HEADER_WITHIN))
    start, delimiter, header = _header(head, name)
    lines = chain(head[start:], file)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if any(row[len(header) :]):
                problem = f"It has more cells than the header. Quote a text with {delimiter!r}."
                yield line, InvalidInputError(problem)
            elif any(row) and row[: len(header)] != header:
                yield line, {key: cell for key, cell in zip(header, row, strict=False) if key}
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInputError(
            f"{name}, line {line}: it can't be read as CSV ({error})."
        ) from None


def _header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = plain.fields(dict.fromkeys(cells)).keys()
            if names & {*plain.ROLE, "type"} and names & plain.CONTENT:
                return number, delimiter, [cell.strip() for cell in cells]
    raise InvalidInputError(f"{name} has no header with the columns `role` and `content`.")
