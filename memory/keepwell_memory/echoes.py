"""Whether a reply repeats something that is to be forgotten.

A reply that could have taken it from its prompt needs to share only a telling word. Any other must
have nearly all the words of one of its sentences.
"""

import math
from collections.abc import Collection, Iterable

from keepwell_memory import statements
from keepwell_memory.terms import fold, terms

_COMMON = frozenset(
    terms(
        """actually always anyone anything ask back call come day delete don even ever feel find
        forget get give go going good got great hello help hey hi keep know last let like little
        look lot love make many may maybe mean mind much must name need never new next no not note
        now ok okay one only please quite really remember right said say see someone something
        still sure take tell thank thing think time today told try two use user want way week well
        year yes yesterday"""
    )
)


def telling(text: str) -> set[str]:
    return {t for t in terms(text) if t not in _COMMON and (len(t) > 1 or not t.isascii())}


class Secret:
    def __init__(self, texts: Iterable[str], edges: Iterable[str]) -> None:
        """Of an edge whose entities stay, only both names together are a repeat."""
        self._edges = list(filter(None, map(telling, edges)))
        self._sentences = [
            s for text in texts for s in map(telling, statements.sentences(text)) if s
        ]
        self._own = set[str]().union(*self._sentences)
        self._terms = self._own.union(*self._edges)
        # A stem may end in another letter than its word does.
        self._fragments = {t[:-1] if t.isascii() and t[-1] in "iey" else t for t in self._terms}

    def may_be_in(self, text: str) -> bool:
        """A quick test that is never wrongly negative."""
        folded = fold(text)
        return len(self._fragments) > 200 or any(part in folded for part in self._fragments)

    def discount(self, said: Iterable[str]) -> None:
        """A word that the user has said elsewhere too is no sign of the secret."""
        for text in said:
            folded = fold(text)
            if any(term[:-1] in folded for term in self._own):
                self._own.difference_update(terms(text))

    def is_in(self, text: str, *, exposed: bool, asked: Collection[str] = ()) -> bool:
        """`asked` has the terms of the question that the text answers."""
        has = self._terms.intersection(terms(text))
        if any(_nearly_all(sentence, has, asked, exposed) for sentence in self._sentences):
            return True
        if any(edge <= has for edge in self._edges):
            return True
        own = has & self._own
        exact = any(len(term) > 3 and any(map(str.isdigit, term)) for term in own)
        return exposed and (exact or len(own) >= max(1, math.ceil(len(self._own) / 15)))


def _nearly_all(sentence: set[str], has: set[str], asked: Collection[str], exposed: bool) -> bool:
    shared = sentence & has
    enough = len(shared) >= max(2, (0.6 if exposed else 0.9) * len(sentence))
    return enough and (exposed or not shared.issubset(asked))
