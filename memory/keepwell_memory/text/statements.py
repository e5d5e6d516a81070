"""When two wordings say the same. Numbers and negations always count."""

import re
from typing import NamedTuple

from keepwell_memory.text.terms import fold, terms_of

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")

_NEGATION = re.compile(
    r"\b(?:not|no(?![,.!])|never|none|neither|nor|cannot|without|dont|cant|doesnt|isnt|wont|didnt"
    r"|stopped|quit|gave up|given up|nicht|keine?|pas|nunca|niet|не)\b|n['’]t\b|ない|ません|不|没"
)
_DISLIKE = re.compile(r"\b(?:hates?|dislikes?)\b")
_PAST = re.compile(r"\b(?:used to|was|were|formerly|previously|had|lived|worked|liked|loved)\b")
_WORD = re.compile(r"\w+(?:[.'’-]\w+)*[+#-]*")
LIKING = frozenset(terms_of("like love enjoy adore fan favourite favorite keen fond hate dislike"))
_FILLER = frozenset(
    """i i'm i've me my the a an user user's am is are has have do does of on really absolutely
    truly totally big huge very much always still actually thing definitely honestly now currently
    not no never cannot don't doesn't isn't didn't dont cant longer any more anymore""".split()
)


class Gist(NamedTuple):
    terms: tuple[str, ...]
    liking: bool
    past: bool
    negated: bool

    def opposite(self) -> "Gist":
        return self._replace(negated=not self.negated)


def gist(text: str) -> Gist:
    """Equal for "I love hiking" and "The user really enjoys hiking", but not for C++ and C#."""
    words: list[str] = []
    for position, word in enumerate(_WORD.findall(text)):
        folded = fold(word).replace("’", "'")
        if folded not in _FILLER or (word == "A" and position):
            words += (word.isalpha() and terms_of(word)) or [folded]
    topic = tuple(word for word in words if word not in LIKING)
    return Gist(topic, len(topic) < len(words), bool(_PAST.search(fold(text))), negated(text))


def negated(text: str) -> bool:
    return bool(_NEGATION.search(fold(text))) != bool(_DISLIKE.search(fold(text)))


def numbers(text: str) -> set[str]:
    spelled = "zero one two three four five six seven eight nine ten eleven twelve".split()
    found = re.findall(rf"\d+(?:[.,:]\d+)*|\b(?:{'|'.join(spelled)})\b", fold(text))
    return {str(spelled.index(n)) if n in spelled else n.replace(",", "") for n in found}


def compatible(a: str, b: str) -> bool:
    """Whether they could be one statement."""
    return negated(a) == negated(b) and numbers(a) == numbers(b)


def sentences_in(text: str) -> list[str]:
    return [part for part in SENTENCE_END.split(text) if part.strip()]
