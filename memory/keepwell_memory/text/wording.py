"""What a view needs of a text's words. It is stored with the text's vectors, to be only loaded."""

from collections.abc import Callable

from keepwell_memory.text import cues
from keepwell_memory.text.terms import terms_of

EDITION = 1
"""The wording's version. Add one when you change `terms_of` or `FLAGS`.

What was stored is then passed over.
"""

FLAGS: dict[str, Callable[[str], object]] = {
    "asks": lambda text: "?" in text or "？" in text,
    "prefers": cues.PREFERS.search,
    "did": cues.DID.search,
    "has_number": lambda text: any(map(str.isdigit, text[:700])),
    "has_time": cues.TIME.search,
}
"""Tests of a text, each given its start in lower case. There is room for eight."""


def of(text: str) -> bytes:
    """A text's wording: the edition, a bit for each flag, and the terms with spaces between."""
    opening = text[:2000].lower()
    flags = sum(bool(test(opening)) << bit for bit, test in enumerate(FLAGS.values()))
    return bytes([EDITION, flags]) + " ".join(terms_of(text)).encode()


def is_current(wording: bytes) -> bool:
    return wording[:1] == bytes([EDITION])


def terms(wording: bytes) -> list[str]:
    return wording[2:].decode().split()
