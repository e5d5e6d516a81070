"""A chat as WhatsApp exports it, on Android or iOS."""

import re
import zlib
from collections.abc import Iterator
from typing import IO

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import people, times
from keepwell_memory.imports.contents import Contents

_START = re.compile(
    r"\[?(?P<day>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})(?P<before>[^\d\]]{1,16})"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?P<after>[^\d\]:]{0,16}?)(\] | [-–] )"
)
_MORNING = "am öö morgens vorm vormittags nachts ص 上午 凌晨 清晨 早上 午前 오전".split()
_AFTERNOON = "pm ös mittags nachm nachmittags abends م 下午 中午 傍晚 晚上 午後 오후".split()
_JOINING = ("", "à", "às", "um", "kl", "klo", "г", "h")
_MARKS = str.maketrans("\u202f\xa0", "  ", "\u200e\u200f\u202a\u202c\u2068\u2069")
_TITLE = re.compile(r"WhatsApp Chat (?:with|-) (.*?)(?: \(\d+\))?\.(?:txt|zip)")
_NOT_TYPED = re.compile(
    r"<Media omitted>|<This message was edited>|^(You deleted this message|null)$"
    r"|^This message was deleted$|\A[^\n]*\(file attached\)"
)
"""Android's own words. In other languages, they stay."""
_MARK = "\u200e"
"""The mark that iOS puts before its own words, and before the line of an attachment."""
_IN_A_QUOTE = re.compile(r'\n|^[^"]*("[^"]*"[^"]*)*"[^"]*$|[“„«][^”“»]*$')


def is_chat(first_line: str) -> bool:
    return bool(_START.match(first_line.translate(_MARKS)))


def read(file: IO[str], path: str, day_first: bool | None) -> Iterator[tuple[int, Contents]]:
    """Each message's line number, and the message."""
    days = {start["day"] for _, start, _ in _entries(file)}
    iso = times.column(days, day_first)
    if not iso:
        raise InvalidInputError(f"{path}: {times.doubt(min(days))}")
    named = _TITLE.search(path)
    title = named[1] if named else None
    thread = ""
    for line, start, whole in _entries(file):
        name, _, text = whole.replace("\xa0", " ").partition(": ")
        text = _typed(text, is_attachment=name.startswith(_MARK))
        found = Contents(title=title)
        if not text or _IN_A_QUOTE.search(name):  # A notice has no speaker, but may quote a colon.
            found.left_out[people.NOTICES] += 1
        else:
            at = f"{iso[start['day']]}T{_time(start)}"
            name = name.translate(_MARKS).strip("~ ")
            # A file gets renamed, so a chat is known by how it begins.
            thread = thread or f"WhatsApp {at} {zlib.crc32(name.encode()):x}"
            found.say(thread, "participant", text, at, name=name, may_be_me=True)
        yield line, found


def _typed(text: str, *, is_attachment: bool) -> str:
    """What a person typed of a message, without WhatsApp's own words."""
    if is_attachment or (text.startswith(_MARK) and "\n" not in text):
        text = text.partition(_MARK)[0]
    return _NOT_TYPED.sub("", text).replace(_MARK, "").strip()


def _entries(file: IO[str]) -> Iterator[tuple[int, re.Match[str], str]]:
    """Each entry's line number, its time and all that follows that, from the start of the file."""
    file.seek(0)
    begun: tuple[int, re.Match[str]] | None = None
    lines: list[str] = []
    for number, line in enumerate(file, 1):
        if start := _START.match(line.translate(_MARKS)):
            if begun:
                yield *begun, "".join(lines).strip()
            rest = re.split(r"\]\s|\s[-–]\s", line, maxsplit=1)[1].lstrip(_MARK)
            if line.startswith(_MARK):
                rest = _MARK + rest
            begun = (number, start)
            lines = [rest]
        else:
            lines.append(line)
    if begun:
        yield *begun, "".join(lines).strip()


def _time(start: re.Match[str]) -> str:
    hour = int(start["hour"])
    for word in (re.sub(r"\W", "", start[side]).lower() for side in ("before", "after")):
        if word in _MORNING:
            hour = hour % 12
        elif word in _AFTERNOON:
            hour = hour % 12 + 12
        elif word not in _JOINING:
            raise InvalidInputError(
                f"The time {start[0]!r} can't be read. Export the chat with a 24-hour clock."
            )
    return f"{hour:02}:{int(start['minute']):02}:{int(start['second'] or 0):02}"
