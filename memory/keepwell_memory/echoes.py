"""Whether a reply repeats something that is to be forgotten.

A reply that could have taken it from its prompt needs to share only a telling word. Any other must
have nearly all the words of one of its sentences.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from keepwell_memory import statements
from keepwell_memory.terms import fold, terms

EVERYDAY, RARE = 5.0, 4.0
"""On the Zipf scale, where "work" is 6, "pregnant" 4.5 and "lupus" 3."""
SHORT = 6
"""In a text with more telling words than this, it takes a rare one or two others."""
HABITUAL = 5
"""A word that the user has said this often elsewhere is no sign of anything."""

_YOU = re.compile(r"(?i)\byour?\b")


def rarities(text: str) -> dict[str, float]:
    """The terms that aren't everyday words: 1 for a name, a number or a rare word, else 0.5."""
    from wordfreq import zipf_frequency

    found: dict[str, float] = {}
    for match in re.finditer(r"\w+(?:[-./:]\w+)*", text):
        word, before = match[0], text[max(0, match.start() - 2) : match.start()]
        zipf = zipf_frequency(word, "en", "small") if word.isascii() and word.isalpha() else 0
        is_name = word.istitle() and bool(re.fullmatch(r"\w ", before))
        for term in terms(word) if zipf < EVERYDAY or is_name else ():
            if len(term) > 1 + term.isdigit():
                whole = word.isascii() and (word.isalnum() or any(map(str.isdigit, term)))
                found[term] = 1 if whole and (zipf < RARE or is_name) else 0.5
    return found


def telling(text: str) -> set[str]:
    return set(rarities(text))


class Secret:
    def __init__(self, texts: Collection[str], edges: Iterable[str]) -> None:
        """Of an edge whose entities stay, only both names together are a repeat."""
        parts = (set(terms(part)) - {"user"} for t in texts for part in statements.sentences(t))
        self._sentences = list(filter(None, parts))
        self._edges = [set(words) for edge in edges if (words := terms(edge))]
        self._weights: dict[str, float] = {}
        for found in map(rarities, texts):
            self._weights |= dict.fromkeys(found, 1) if len(found) <= SHORT else found
        self._weights.pop("user", None)
        self._elsewhere: Counter[str] = Counter()
        # A stem may end in another letter than its word does.
        every = set[str]().union(*self._sentences, *self._edges)
        self._fragments = {t[:-1] if t.isascii() and t[-1] in "iey" else t for t in every}

    def may_be_in(self, text: str) -> bool:
        """A quick test that is never wrongly negative."""
        folded = fold(text)
        return len(self._fragments) > 200 or any(part in folded for part in self._fragments)

    def discount(self, said: Iterable[str]) -> None:
        """Takes the user's other messages."""
        for text in said:
            folded = fold(text)
            if any(t[:-1] in folded for t in self._weights if self._elsewhere[t] < HABITUAL):
                self._elsewhere.update(self._weights.keys() & terms(text))

    def is_in(self, text: str, *, exposed: bool, asked: Collection[str] = ()) -> bool:
        """`asked` has the terms of the question that the text answers."""
        has = set(terms(text))
        if any(_nearly_all(sentence, has, asked, exposed) for sentence in self._sentences):
            return True
        if any(edge <= has for edge in self._edges):
            return True
        if not exposed:
            return False
        # A word that the user has said elsewhere too counts only where it is said of them.
        of_them = set(terms(" ".join(filter(_YOU.search, statements.sentences(text)))))
        shared = has & self._weights.keys()
        counted = (t for t in shared if self._elsewhere[t] < (HABITUAL if t in of_them else 1))
        return sum(self._weights[term] for term in counted) >= 1


def _nearly_all(sentence: set[str], has: set[str], asked: Collection[str], exposed: bool) -> bool:
    shared = sentence & has
    enough = len(shared) >= max(2, (0.7 if exposed else 0.9) * len(sentence))
    return enough and not shared.issubset(asked)
