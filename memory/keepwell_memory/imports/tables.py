"""The rows of a CSV file, one at a time."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import plain

SUFFIXES = (".csv", ".tsv")
_HEADER_WITHIN = 20


def rows(
    file: IO[str], name: str, largest: int
) -> Iterator[tuple[int, dict[str, str] | InvalidInputError]]:
    """Each row by its columns' names, or else what is wrong with it, after its line."""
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
    """Its line, its delimiter and its names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = plain.fields(dict.fromkeys(cells)).keys()
            if names & {*plain.ROLE, "type"} and names & plain.CONTENT:
                return number, delimiter, [cell.strip() for cell in cells]
    raise InvalidInputError(f"{name} has no header with the columns `role` and `content`.")
