"""The records of a file, a zip or a folder, one at a time."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import archives, plain, slack, tables, whatsapp

LARGEST = 50_000_000
"""Characters in one record."""

_NOT_SPACE = re.compile(r"\S")


class Record(NamedTuple):
    place: str
    value: Any
    """What the file has there, or the `InvalidInputError` that says why it can't be read."""


def records(
    path: Path, day_first: bool | None, progress: Callable[[int, int], None]
) -> Iterator[Record]:
    workspaces: slack.Workspaces = {}
    with ExitStack() as stack:
        with _named_errors(path):
            files = archives.files(path, stack)
            total = sum(map(archives.size, files))
        done = 0
        for file in files:
            try:
                with _named_errors(file), file.open("rb") as raw:
                    text = archives.as_text(raw)
                    for record in _read(text, file, day_first, workspaces):
                        yield record
                        progress(done + raw.tell(), total)
            except InvalidInputError as error:
                if len(files) == 1:
                    raise
                yield Record(str(path), error)  # It is one entry of an export.
            done += archives.size(file)
            progress(done, total)


@contextmanager
def _named_errors(file: archives.File) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password, or a compression that it lacks.
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError) as error:
        cause = "it isn't UTF-8" if isinstance(error, UnicodeError) else error
        raise InvalidInputError(f"{file} can't be read: {cause}") from None


def _read(
    text: IO[str], file: archives.File, day_first: bool | None, workspaces: slack.Workspaces
) -> Iterator[Record]:
    is_a_chat = not file.name.lower().endswith((".json", ".jsonl")) and whatsapp.is_chat(text)
    text.seek(0)
    lines: Iterator[tuple[int, Any]]
    if file.name.lower().endswith(tables.SUFFIXES):
        lines = tables.rows(text, file.name, LARGEST, day_first)
    elif is_a_chat:
        lines = whatsapp.entries(text, str(file), day_first)
    else:
        values = _values(text, file.name)
        return (Record(place, slack.placed(value, file, workspaces)) for place, value in values)
    return (Record(f"{file.name}, line {line}", value) for line, value in lines)


def _values(file: IO[str], name: str) -> Iterator[Record]:
    """The items of an array, or one object after another.

    After a broken line of JSON Lines, the next line is a fresh start. A broken array has none.
    """
    stream = _Stream(file)
    in_array = stream.skip(r"\[")
    in_conversation = not in_array and stream.enter_messages()
    for number in count(1):
        while in_array and stream.skip(r"\]"):  # More may follow, such as an array a line.
            in_array = stream.skip(r"\[")
        if not in_array and stream.peek() == ("]" if in_conversation else ""):
            return
        place = f"{name}, record {number} (line {stream.line})"
        try:
            value = stream.value()
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            if in_array or in_conversation:
                raise InvalidInputError(f"{place}: it can't be read as JSON ({cause}).") from None
            hint = f" {plain.READABLE}" if number == 1 else ""
            value = InvalidInputError(f"it can't be read as JSON ({cause}).{hint}")
        yield Record(place, value)
        if not (in_array or in_conversation or isinstance(value, dict | list)):
            stream.skip_to_next_object()  # A line such as "2024-03-13 started" is one odd entry.
        stream.skip(",")


class _Stream:
    """Reads JSON values from a file, one at a time.

    ijson would do, but it fails on the half emoji that real exports have.
    """

    def __init__(self, file: IO[str]) -> None:
        self.line = 1
        self._file = file
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that isn't white space, or nothing at the end."""
        while True:
            if found := _NOT_SPACE.search(self._text, self._at):
                self._advance(found.start())
                return found[0]
            if not self._read_more():
                self._advance(len(self._text))
                return ""

    def skip(self, pattern: str) -> bool:
        """Goes past the pattern if it comes next, and says whether it did."""
        if not self.peek():
            return False
        found = re.compile(pattern).match(self._text, self._at)
        if found:
            self._advance(found.end())
        return bool(found)

    def skip_to_next_object(self) -> None:
        """Goes to the next line that begins an object, or to the end."""
        while (found := self._text.find("\n{", self._at)) < 0:
            self._advance(max(len(self._text) - 1, self._at))
            if not self._read_more():
                self._advance(len(self._text))
                return
        self._advance(found + 1)

    def enter_messages(self) -> bool:
        """Goes to the messages of one conversation that is too large to be read as a record."""
        opening = re.compile(r'\{[^[]*"messages"\s*:\s*\[')
        if not (self.peek() and opening.match(self._text, self._at)):
            return False
        try:
            self._decode()
        except json.JSONDecodeError:
            return False
        except ValueError:
            return self.skip(opening.pattern)
        return False

    def value(self) -> Any:
        value, end = self._decode()
        self._advance(end)
        return value

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return json.JSONDecoder(strict=False).raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self._text) - 20 or error.msg.startswith("Unterminated")
                if cut_off and len(self._text) - self._at > LARGEST:
                    raise ValueError(f"it has more than {LARGEST:,} characters") from None
                if not (cut_off and self._read_more()):
                    raise

    def _read_more(self) -> bool:
        """Reads on in the file, and says whether there was any more."""
        rest = self._text[self._at :]
        self._text = rest + self._file.read(max(len(rest), 2**16))
        self._at = 0
        return len(self._text) > len(rest)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to
