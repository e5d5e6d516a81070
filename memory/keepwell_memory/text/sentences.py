"""Sentences and quotes, by their place in a text, in any script."""

from collections.abc import Iterable

import regex

from keepwell_memory.text.terms import fold

Span = tuple[int, int]
"""Where a part of a text begins and ends."""

_END = regex.compile(
    r"""
      (?<! \b\p{Lu}[b-df-hj-np-tv-xz]{1,2} | \b\p{L}\.\p{L} | (?:^|\n)[ #*]{0,9}\d{1,3} )
      \. ["'”’»)*]{0,4} (?=\s)           # But not in Dr. Li, e.g. this, or the 1. of a list.
    | [!?…؟۔] ["'”’»)*]{0,4} (?=\s)
    | [。！？।]{1,9} [」』”）]{0,4}
    | (?<=\p{Thai})\ (?=\p{Thai})
    | \n
    """,
    regex.VERBOSE,
)
_WITHIN_A_WORD = regex.compile(r"[\p{Latin}\d]{2}")
_DIGITS = regex.compile(r"\d+")
_MARKS = regex.compile(r"\p{M}*")


def split(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """The sentences and lines of a text or a part of it, without the space between them."""
    end = len(text) if end is None else end
    spans = []
    for stop in [*(match.end() for match in _END.finditer(text, start, end)), end]:
        piece = text[start:stop]
        if bare := piece.strip():
            first = stop - len(piece.lstrip())
            spans.append((first, first + len(bare)))
        start = stop
    return spans


def find(quote: str, text: str) -> list[Span]:
    """Each place that has the quote. It may differ in case, accents, spacing and punctuation."""
    wanted = "".join(filter(str.isalnum, fold(quote)))
    if not quote:
        return []
    if not wanted:
        return [match.span() for match in regex.finditer(regex.escape(quote), text)]
    # The text's letters and digits, folded, and the place in the text of each.
    places = [at for at, sign in enumerate(text) for part in fold(sign) if part.isalnum()]
    bare = "".join(part for sign in text for part in fold(sign) if part.isalnum())
    spans = []
    at = 0
    while (at := bare.find(wanted, at)) >= 0:
        start = places[at]
        end = places[at + len(wanted) - 1] + 1
        if _is_edge(text, start) and _is_edge(text, end):
            spans.append((start, _with_marks(text, end)))
        at += len(wanted)
    return spans


def quoted(quote: str, text: str) -> str | None:
    """The quote as the text has it, if it does."""
    return next((text[start:end] for start, end in find(quote, text)), None)


def nearly_quoted(quote: str, text: str) -> str | None:
    """The words of a text that differ from a quote by a typo or two, and in no digit.

    A model mends the user's spelling as it copies.
    """
    slips = min(len(quote) // 15, 3)
    pattern = rf"(?bi)(?:{regex.escape(quote.strip())}){{e<={slips}}}"
    try:
        found = regex.search(pattern, text, timeout=1)
    except TimeoutError:
        return None
    if not found or _DIGITS.findall(found[0]) != _DIGITS.findall(quote):
        return None
    return found[0].strip() or None


def replaced(text: str, spans: Iterable[Span], mark: str) -> str:
    """The text with a mark in place of each run of neighbouring spans. All else stays as it is."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if not parts or text[done:start].strip():
            parts += [text[done:start], mark]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _is_edge(text: str, at: int) -> bool:
    """Whether a place isn't in the middle of a word: "able" is no quote from "unable".

    Some scripts show no edges, so any place in them will do.
    """
    return not _WITHIN_A_WORD.fullmatch(text[max(0, at - 1) : at + 1])


def _with_marks(text: str, end: int) -> int:
    """`end`, moved past any vowel signs and accents, which belong to the letter before them."""
    marks = _MARKS.match(text, end)
    return marks.end() if marks else end
