"""How much a word gives away, by how seldom it is used in any of some forty languages."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from keepwell_memory.process import forks
from keepwell_memory.text.terms import UNSPACED, terms_of

Word = frozenset[str]
"""The terms that a text must have, to have the word."""

COMMON, RARE = 6.0, 3.3
"""On the Zipf scale, where "work" is 6, "pregnant" 4.6 and "lupus" 3.2."""
MOST = COMMON - RARE
UNSURE = 1.0
"""The weight of a word whose language has no frequencies, and the most for a single character."""

_THE_USER = (
    "user usuario usuaria usuário l'utilisateur nutzer benutzer l'utente 用户 ユーザー".split()
)
"""Words for the user, with which a model begins many facts."""
_WORD = regex.compile(
    rf"(?V1)([{UNSPACED}]+)|[\w--[{UNSPACED}]]+(?:[-.,:/]\d+|['’][\w--[{UNSPACED}]]+)*"
)


def weights(text: str) -> dict[Word, float]:
    """How much each word of a text gives away.

    From nearly 0 for an everyday word to `MOST` for a rare word, a name or a long number.
    """
    zipf = _frequencies()
    words = list(_words(text.casefold().replace("’", "'")))
    unknown = [word for word in words if word not in zipf and not re.search(r"\d", word)]
    is_foreign = len(words) > 3 and len(unknown) > 0.4 * len(words)
    found = {}
    for word in words:
        if re.search(r"\d", word):
            weight = _of_number(word)
        elif word in zipf:
            weight = COMMON - zipf[word]
        else:
            weight = UNSURE if is_foreign else MOST
        if weight <= 0.2 or word.removesuffix("'s") in _THE_USER:
            continue
        if key := frozenset(terms_of(word)):
            found[key] = min(weight, UNSURE) if len(word) == 1 else weight
    return found


def _of_number(word: str) -> float:
    """A number's weight. A year or a round number says less than 4471 or 32k does."""
    if re.fullmatch(r"(19|20)\d\d|\d\d?(st|nd|rd|th)", word):
        return 1
    return min(MOST, 0.9 * len(re.sub(r"\W", "", word).rstrip("0")))


def _words(text: str) -> Iterator[str]:
    """A text's words.

    Where a script has no spaces, the longest known word comes next, or else two characters.
    """
    for match in _WORD.finditer(text):
        run = match[1]
        if not run:
            yield match[0]
            continue
        at = 0
        while at < len(run):
            known = (n for n in range(6, 0, -1) if run[at : at + n] in _frequencies())
            length = next(known, 2)
            yield run[at : at + length]
            at += length


@cache
def _frequencies() -> dict[str, float]:
    """Each word that isn't rare, as often as the language that uses it most does."""
    with forks.postponed():
        from wordfreq import available_languages, read_cBpack

    # A list has a band of words for each hundredth of the scale, down from 9.
    bands = round(100 * (9 - RARE))
    languages = [read_cBpack(path)[:bands] for path in available_languages("small").values()]
    zipf: dict[str, float] = {}
    for band in reversed(range(bands)):
        for words in languages:
            zipf.update(dict.fromkeys(words[band], 9 - band / 100))
    return zipf


def rare_terms(text: str) -> set[str]:
    """The terms of the words that aren't everyday ones."""
    return {term for word, weight in weights(text).items() if weight >= UNSURE for term in word}
