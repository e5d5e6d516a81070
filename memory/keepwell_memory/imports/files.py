"""The JSON records of a file, a zip or a folder, one at a time."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import TextIOWrapper
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from keepwell_memory.errors import InvalidInputError

LARGEST = 50_000_000
"""Characters in one record."""

_SIGN = re.compile(r"\S")
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")


class Record(NamedTuple):
    place: str
    value: Any


class _Part(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any]


def records(path: Path, progress: Callable[[int, int], None]) -> Iterator[Record]:
    try:
        with ExitStack() as stack:
            parts, done = _parts(path, stack), 0
            if not parts:
                raise InvalidInputError(f"{path} has no conversations.json in it.")
            total = sum(part.size for part in parts)
            for part in parts:
                with part.open() as raw:
                    for record in _read(raw, part.name):
                        yield record
                        progress(done + raw.tell(), total)
                progress(done := done + part.size, total)
    except (OSError, zipfile.BadZipFile, UnicodeError) as error:
        cause = "it isn't UTF-8" if isinstance(error, UnicodeError) else error
        raise InvalidInputError(f"{path} can't be read: {cause}") from None


def _parts(path: Path, stack: ExitStack) -> list[_Part]:
    if path.suffix.lower() == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        inside = [it for it in archive.infolist() if _CONVERSATIONS.fullmatch(it.filename)]
        return sorted(_Part(it.filename, it.file_size, partial(archive.open, it)) for it in inside)
    listed = (
        [f for f in path.iterdir() if _CONVERSATIONS.fullmatch(f.name)] if path.is_dir() else [path]
    )
    return [_Part(f.name, f.stat().st_size, partial(f.open, "rb")) for f in sorted(listed)]


def _read(raw: IO[bytes], name: str) -> Iterator[Record]:
    """The items of an array, or one object after another."""
    encoding = json.detect_encoding(raw.read(4))
    raw.seek(0)
    stream = _Stream(TextIOWrapper(raw, encoding))
    in_array = stream.skip(r"\[") or stream.enter_messages()
    for number in count(1):
        if in_array and stream.skip(r"\]\s*\["):  # Several arrays, one a line.
            stream.peek()
        if stream.peek() == ("]" if in_array else ""):
            return
        place = f"{name}, record {number} (line {stream.line})"
        try:
            yield Record(place, stream.value())
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InvalidInputError(f"{place}: it can't be read as JSON ({cause}).") from None
        stream.skip(",")


class _Stream:
    """ijson would do, but it fails on the half emoji that real exports have."""

    def __init__(self, file: IO[str]) -> None:
        self.line = 1
        self._file, self._text, self._at = file, "", 0

    def peek(self) -> str:
        """The next character that isn't white space, or nothing at the end."""
        while not (found := _SIGN.search(self._text, self._at)) and self._more():
            pass
        self._advance(found.start() if found else len(self._text))
        return found[0] if found else ""

    def skip(self, pattern: str) -> bool:
        if found := self.peek() and re.compile(pattern).match(self._text, self._at):
            self._advance(found.end())
        return bool(found)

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
                if not (cut_off and self._more()):
                    raise

    def _more(self) -> bool:
        rest = self._text[self._at :]
        self._text, self._at = rest + self._file.read(max(len(rest), 2**16)), 0
        return len(self._text) > len(rest)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to
