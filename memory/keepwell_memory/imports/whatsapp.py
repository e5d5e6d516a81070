"""A chat as WhatsApp exports it, on Android or iOS."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import IO, NamedTuple

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import people, times
from keepwell_memory.imports.contents import Finding, LeftOut, Said

_START = re.compile(
    r"\[?(?P<day>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})(?P<before>[^\d\]]{1,16})"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?P<after>[^\d\]:]{0,16}?)(?P<end>\] | [-–] |: )"
)
_MORNING = "am öö morgens vorm vormittags nachts ص 上午 凌晨 清晨 早上 午前 오전".split()
_AFTERNOON = "pm ös mittags nachm nachmittags abends م 下午 中午 傍晚 晚上 午後 오후".split()
_JOINING = ("", "à", "às", "um", "kl", "klo", "г", "h")
_MARKS = str.maketrans("\u202f\xa0", "  ", "\u200e\u200f\u202a\u202c\u2068\u2069\ufeff")
_TITLE = re.compile(r"WhatsApp Chat (?:with|-) (.*?)(?: \(\d+\))?\.(?:txt|zip)")
_NOT_TYPED = re.compile(
    r"<Media omitted>|<This message was edited>|^(You deleted this message|null)$"
    r"|^This message was deleted$|\A[^\n]*\(file attached\)"
)
"""Android's own words. In other languages, they stay."""
_MARK = "\u200e"
"""The mark that iOS puts before its own words, and before the line of an attachment."""
_IN_A_QUOTE = re.compile(r'\n|^[^"]*("[^"]*"[^"]*)*"[^"]*$|[“„«][^”“»]*$')
_MANY = 20
"""More lines than this are taken for a chat of their own, and not for something pasted."""


class _Style(NamedTuple):
    """How a phone writes a time. A line in another style was pasted into a message."""

    separator: str
    year_at: int | None
    """Which of the day's numbers is a year of four digits."""
    has_seconds: bool
    has_words: bool
    end: str


@dataclass
class _Chat:
    title: str | None
    thread: str = ""
    """The thread is named by its first message, since a file gets renamed."""


@dataclass
class Entry:
    """A message or a notice, with the lines that it runs over."""

    chat: _Chat
    start: re.Match[str] | None
    """The entry's time. Lines above the first time have none."""
    day: str = ""
    lines: list[str] = field(default_factory=list)


def is_chat(file: IO[str]) -> bool:
    """Whether one of a file's first lines begins as a chat's do. This reads on in the file."""
    return any(map(_start, file.read(1000).split("\n")[:5]))


def entries(file: IO[str], path: str, day_first: bool | None) -> Iterator[tuple[int, Entry]]:
    """Each entry's line number, and the entry."""
    days = _own_days(file, path, day_first)
    named = _TITLE.search(path)
    chat = _Chat(named[1] if named else None)
    file.seek(0)
    begun = 1
    entry = Entry(chat, None)
    for number, given in enumerate(file, 1):
        line = given.removeprefix("\ufeff")  # Files that were joined have one at each seam.
        start = _start(line)
        if start and (day := days.get(_style(start), {}).get(start["day"])):
            if any(map(str.strip, entry.lines)):
                yield begun, entry
            rest = re.split(r"\]\s|\s[-–]\s|:\s", line, maxsplit=1)[-1].lstrip(_MARK)
            begun = number
            entry = Entry(chat, start, day, [_MARK + rest if line.startswith(_MARK) else rest])
        else:
            entry.lines.append(line)
    yield begun, entry


def read(entry: Entry) -> Finding:
    name, text = _spoken(entry.lines)
    # A notice has no speaker, but may quote a colon.
    if not entry.start or not text or _IN_A_QUOTE.search(name):
        return LeftOut(people.NOTICES)
    at = f"{entry.day}T{_time(entry.start)}"
    name = name.translate(_MARKS).strip("~ ")
    chat = entry.chat
    chat.thread = chat.thread or f"WhatsApp {at} {zlib.crc32(name.encode()):x}"
    first, *others = entry.lines
    _, unpasted = _spoken([first, *takewhile(lambda line: not _start(line), others)])
    return Said(
        thread=chat.thread,
        role="participant",
        text=text,
        at=at,
        name=name,
        title=chat.title,
        may_be_me=True,
        formerly={"text": unpasted},
    )


def _start(line: str) -> re.Match[str] | None:
    return _START.match(line.translate(_MARKS))


def _style(start: re.Match[str]) -> _Style:
    widths = [len(number) for number in re.findall(r"\d+", start["day"])]
    return _Style(
        separator=re.findall(r"[./-]", start["day"])[0],
        year_at=widths.index(4) if 4 in widths else None,
        has_seconds=bool(start["second"]),
        has_words=any(map(str.isalpha, start["before"] + start["after"])),
        end=start["end"].replace("–", "-"),
    )


def _own_days(file: IO[str], path: str, day_first: bool | None) -> dict[_Style, times.Days]:
    """The days of the chat's own lines in ISO, by the style that they are written in.

    That is the style of its first line. Another phone's export may have been joined to it, which
    shows in a byte-order mark, or in many lines in the style of the last.
    """
    file.seek(0)
    lines: dict[_Style, Counter[str]] = defaultdict(Counter)
    own: set[_Style] = set()
    for line in file:
        if start := _start(line):
            style = _style(start)
            lines[style][start["day"]] += 1
            if not own or line.startswith("\ufeff"):
                own.add(style)
    if lines[style].total() > _MANY:
        own.add(style)
    return {style: _in_iso(lines[style], path, day_first) for style in own}


def _in_iso(lines: Counter[str], path: str, day_first: bool | None) -> times.Days:
    """The days in ISO, given how many lines each has. Those in another order were pasted."""
    readings = times.readings(lines, times.orders(lines, day_first))
    possible = times.readings(lines, times.orders(lines, None))
    first = next((day for day in lines if any(day in each for each in possible)), min(lines))
    days = times.clearest([each for each in readings if first in each])
    fitting = sum(lines[day] for day in days)
    most = max(sum(lines[day] for day in each) for each in possible)
    if day_first is not None and (not days or most - fitting > min(fitting, _MANY)):
        order = "day" if day_first else "month"
        raise InvalidInputError(f"{path}: Its dates don't have the {order} first.")
    if not days:
        raise InvalidInputError(f"{path}: {times.doubt(first)}")
    return days


def _spoken(lines: Iterable[str]) -> tuple[str, str]:
    """An entry's speaker, and what they typed."""
    name, _, text = "".join(lines).strip().replace("\xa0", " ").partition(": ")
    return name, _typed(text, is_attachment=name.startswith(_MARK))


def _typed(text: str, *, is_attachment: bool) -> str:
    """What a person typed of a message, without WhatsApp's own words."""
    if is_attachment or (text.startswith(_MARK) and "\n" not in text):
        text = text.partition(_MARK)[0]
    return _NOT_TYPED.sub("", text).replace(_MARK, "").strip()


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
