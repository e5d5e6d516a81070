"""The terms by which keyword search finds a text, in any script."""

import re
from functools import lru_cache

import regex
import Stemmer

from keepwell_memory.text.strings import normalize

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can could d did do does doing for from had has have having he her here hers him his how i if
    in into is it its just ll m me more most my of on or other our out over re s she should so some
    such t than that the their them then there these they this those to too up us ve very was we
    were what when where which while who whom why will with would you your""".split()
)

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]+|{_LETTER}+(?:[-._/:]{_LETTER}+)*|\p{{So}}")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:[-._/:][a-z0-9]+)*")
"""`_WORD` for ASCII text, several times faster."""
_SEPARATOR = re.compile(r"[-._/:]")
_IS_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_WORD_BY_ITSELF = regex.compile(r"[\p{Han}\p{Hangul}]")
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+")


def fold(text: str) -> str:
    """The text without case or accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", normalize("NFKD", text).casefold())
    return normalize("NFC", bare)


def terms_of(text: str) -> list[str]:
    pattern = _ASCII_WORD if text.isascii() else _WORD
    return [term for word in pattern.findall(fold(text)) for term in _of_word(word)]


@lru_cache(maxsize=50_000)
def _of_word(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(word):
        return (*_WORD_BY_ITSELF.findall(word), *_grams(word, 2))
    parts = _SEPARATOR.split(word)
    if len(parts) > 1:
        terms = tuple(term for part in parts for term in _of_word(part))
        # An identifier such as 2.31.0 counts whole as well, to beat its near twins.
        if any(map(str.isdigit, word)):
            return (*terms, word)
        # A name such as cart-service counts as one word as well, to meet cartservice.
        return terms + _of_word("".join(parts))
    if word in STOP_WORDS:
        return ()
    if not word.isascii():
        # With no stemmer for the language, shared pieces find a word under its endings.
        return (word, *_grams(word, 3))
    # Threads can't share a stemmer, and a new one takes a microsecond.
    stem: str = Stemmer.Stemmer("english", 0).stemWord(word)
    return (stem,)


def _grams(word: str, size: int) -> list[str]:
    return [word[start : start + size] for start in range(max(1, len(word) - size + 1))]
