"""When two wordings say the same. Numbers and negations always count."""

import re
from typing import NamedTuple

from keepwell_memory.terms import fold, terms

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")

_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nor|cannot|without|dont|cant|doesnt|isnt|wont|didnt|stopped|quit"
    r"|gave up|given up|hates?|dislikes?|nicht|keine?|pas|nunca|non|niet|не)\b"
    r"|n['’]t\b|ない|ません|不|没"
)
_PAST = re.compile(r"\b(?:used to|was|were|formerly|had|lived|worked|liked|loved)\b")
_LIKING = frozenset(terms("like love enjoy adore fan favourite favorite keen fond hate dislike"))
_FILLER = frozenset(
    terms(
        "user really absolutely truly totally big huge much always still actually thing definitely "
        "honestly now currently not no never cannot don doesn isn didn dont cant longer anymore"
    )
)


class Gist(NamedTuple):
    terms: tuple[str, ...]
    liking: bool
    past: bool
    negated: bool

    def opposite(self) -> "Gist":
        return self._replace(negated=not self.negated)


def gist(text: str) -> Gist:
    """Equal for "I love hiking" and "The user really enjoys hiking"."""
    words = [term for term in terms(text) if term not in _FILLER]
    topic = tuple(term for term in words if term not in _LIKING)
    return Gist(topic, len(topic) < len(words), bool(_PAST.search(fold(text))), negated(text))


def negated(text: str) -> bool:
    return bool(_NEGATION.search(fold(text)))


def numbers(text: str) -> set[str]:
    spelled = "zero one two three four five six seven eight nine ten eleven twelve".split()
    found = re.findall(rf"\d+(?:[.,:]\d+)*|\b(?:{'|'.join(spelled)})\b", fold(text))
    return {str(spelled.index(n)) if n in spelled else n.replace(",", "") for n in found}


def compatible(a: str, b: str) -> bool:
    """Whether they could be one statement."""
    return negated(a) == negated(b) and numbers(a) == numbers(b)


def sentences(text: str) -> list[str]:
    return [part for part in SENTENCE_END.split(text) if part.strip()]
