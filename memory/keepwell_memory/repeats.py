"""Whether a sentence plainly repeats one that is to be forgotten.

It errs towards no. What only may repeat it is a suspect, and the user decides.
"""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from datetime import datetime

from keepwell_memory import rarity, sentences
from keepwell_memory.rarity import Word
from keepwell_memory.records import CUT
from keepwell_memory.sentences import Span
from keepwell_memory.terms import terms

Moment = tuple[datetime, int]
"""A time, and the serial that orders the messages which have that time."""

RARE = 2.5
"""So much weight, in words that can have come from nowhere else, is a repeat."""
SOME = 1.0
"""Less weight than this in common means nothing."""


@dataclass(frozen=True)
class Secret:
    """One sentence that is to be forgotten."""

    words: dict[Word, float]
    said: Moment
    length: int
    """In terms."""
    alone: bool = False
    """It is all that was said, so even one word may be all of it."""
    only_whole: bool = False
    """The two names of an edge: either by itself says nothing of the edge."""

    @property
    def weight(self) -> float:
        return sum(self.words.values())

    def is_repeated(self, sentence: Set[str], asked: Set[str], unique: Collection[Word]) -> bool:
        """In a reply that had it in its prompt.

        Args:
            sentence: The terms of one of the reply's sentences.
            asked: The terms of the question that the reply answers.
            unique: The words that nothing else had brought up by then.
        """
        shared = [word for word in self.words if word <= sentence]
        if self.only_whole:
            return len(shared) == len(self.words)
        if all(word <= asked for word in shared):
            return False
        weight = sum(self.words[word] for word in shared)
        telling = sum(self.words[word] for word in shared if word in unique)
        has_rare_words = telling >= max(RARE, self.weight / 4)
        is_a_statement = self.alone or self.length > 2  # And no heading, such as "Next steps".
        has_most_words = is_a_statement and len(shared) > 1 and weight >= 0.6 * self.weight
        has_the_one_word = self.alone and telling >= max(1.3, 0.8 * self.weight)
        return has_rare_words or (has_most_words and weight >= SOME) or has_the_one_word

    def is_copied(self, sentence: Set[str], asked: Set[str]) -> bool:
        """Nearly word for word, in a reply that never had it in its prompt."""
        shared = [word for word in self.words if word <= sentence]
        weight = sum(self.words[word] for word in shared)
        nearly_all = len(shared) > 1 and weight >= max(RARE, 0.85 * self.weight)
        little_else = len(sentence) <= 2 * self.length + 2
        return nearly_all and little_else and not all(word <= asked for word in shared)


def secrets(text: str, said: Moment) -> Iterator[Secret]:
    spans = sentences_of(text)
    for start, end in spans:
        if words := rarity.weights(sentence := text[start:end]):
            yield Secret(words, said, len(terms(sentence)), alone=len(spans) == 1)


def edge(subject: str, object: str, said: Moment) -> Secret:
    names = {frozenset(terms(name) or [name]): rarity.MOST for name in (subject, object)}
    return Secret(names, said, 1 + sum(map(len, names)), only_whole=True)


def sentences_of(text: str) -> list[Span]:
    """Without the marks of earlier cuts, which stay."""
    spans, start = [], 0
    for piece in text.split(CUT):
        spans += sentences.split(text, start, start + len(piece))
        start += len(piece) + len(CUT)
    return spans
