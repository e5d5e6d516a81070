"""A chat as WhatsApp exports it, on Android or iOS."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import people, times
from keepwell_memory.imports.contents import Contents

_START = re.compile(
    r"\[?(?P<day>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})\.?[,،]? (?:\w{1,3} )?(?P<before>[上下]午)?"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r" ?(?P<after>[ap]\.? ?m\.?|[صم])?(?:\] | - )(?P<rest>.*)",
    re.IGNORECASE,
)
_MARKS = str.maketrans("\u202f\xa0", "  ", "\u200e\u200f\u202a\u202c\u2068\u2069")
_TITLE = re.compile(r"WhatsApp Chat (?:with|-) (.*?)(?: \(\d+\))?\.(?:txt|zip)")
_PLACEHOLDER = re.compile(r"<[^<>]*>|null")


def is_chat(first_line: str) -> bool:
    return bool(_START.match(first_line.translate(_MARKS)))


def read(file: IO[str], path: str, day_first: bool | None) -> Iterator[tuple[int, Contents]]:
    """Each message, after its line."""
    days = {start["day"] for _, start, _ in _entries(file)}
    if not (iso := times.column(days, day_first)):
        raise InvalidInputError(f"{path}: {times.doubt(min(days))}")
    named = _TITLE.search(path)
    _, first, _ = next(_entries(file))
    title = named[1] if named else PurePosixPath(path).stem.removeprefix("_chat") or None
    thread = f"WhatsApp {title or first['day'] + first['minute']}"
    for line, start, whole in _entries(file):
        name, _, text = whole.partition(": ")
        found = Contents(title=title)
        # iOS begins a notice with a left-to-right mark. On Android, one has no speaker.
        if not text or "\n" in name or text[0] == "\u200e" or _PLACEHOLDER.fullmatch(text):
            found.left_out[people.NOTICES] += 1
        else:
            text = text.replace("<This message was edited>", "").strip(" \u200e")
            at = f"{iso[start['day']]}T{_time(start)}"
            found.say(thread, "participant", text, at, name=name.translate(_MARKS).strip("~ "))
        yield line, found


def _entries(file: IO[str]) -> Iterator[tuple[int, re.Match[str], str]]:
    """Each with its line, its time and all that follows that, from the start of the file."""
    file.seek(0)
    begun: tuple[int, re.Match[str]] | None = None
    lines: list[str] = []
    for number, line in enumerate(file, 1):
        if start := _START.match(line.translate(_MARKS)):
            if begun:
                yield *begun, "".join(lines).strip()
            begun, lines = (number, start), [re.split(r"\]\s|\s-\s", line, maxsplit=1)[1]]
        else:
            lines.append(line)
    if begun:
        yield *begun, "".join(lines).strip()


def _time(start: re.Match[str]) -> str:
    hour = int(start["hour"])
    if half := start["after"] or start["before"]:
        hour = hour % 12 + 12 * (half[0] in "pP下م")
    return f"{hour:02}:{int(start['minute']):02}:{int(start['second'] or 0):02}"
