"""Whether a sentence plainly repeats one that is to be forgotten.

It errs towards no. What only may repeat it is a suspect, and the user decides.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell_memory.records import CUT, Fact, Relation
from keepwell_memory.text import rarity, sentences
from keepwell_memory.text.rarity import Word
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.terms import terms_of

Moment = tuple[datetime, int]
"""A time, and the serial that orders the messages which have that time."""
IsNew = Callable[[Collection[Word]], bool]
"""Whether a reply can have taken these words, together, from nowhere but the secret."""

RARE = 2.3
"""So much weight, in words that can have come from nowhere else, is a repeat."""
SOME = 1.0
"""Less weight than this in common means nothing."""


@dataclass(frozen=True)
class Secret:
    """One sentence that is to be forgotten.

    Its methods take the terms of one sentence of a reply, and of the question that this answers.
    """

    words: dict[Word, float]
    said: Moment
    length: int
    """How many terms the sentence has."""
    alone: bool = False
    """The sentence is all that was said, so even one word may be all of it."""
    is_code: bool = False
    """Most lines of code are in many programs."""
    only_whole: bool = False
    """The two names of an edge: either by itself says nothing of the edge."""

    @property
    def weight(self) -> float:
        return self._weigh(self.words)

    def weight_in(self, terms: Set[str]) -> float:
        return self._weigh([word for word in self.words if word <= terms])

    def restated_by(self, sentence: str) -> set[str]:
        """The secret's terms in a sentence that has nearly all of them, or little else."""
        has = set(terms_of(sentence))
        shared = self.weight_in(has)
        other = sum(w for word, w in rarity.weights(sentence).items() if word not in self.words)
        says_little_else = not self.only_whole and other < min(shared / 2, SOME)
        is_same = shared >= 0.85 * self.weight or says_little_else
        return {term for word in self.words if is_same and word <= has for term in word}

    def is_repeated(self, sentence: Set[str], asked: Set[str], is_new: IsNew) -> bool:
        """Whether a sentence repeats the secret, in a reply that had it in its prompt."""
        shared = [word for word in self.words if word <= sentence]
        if self.only_whole:
            return len(shared) == len(self.words)
        if self._weigh(shared) < SOME or all(word <= asked for word in shared):
            return False
        new = self._weigh([word for word in shared if is_new([word])])
        if self.is_code:
            return new >= 2 * RARE and self.is_copied(sentence, asked, is_new)
        has_rare_words = new >= max(RARE, self.weight / 4)
        has_the_one_word = self.alone and new >= max(1.3, 0.8 * self.weight)
        has_most_words = len(shared) > 1 and self._weigh(shared) >= 0.6 * self.weight
        is_distinctive = self.alone or (self.length > 2 and is_new(shared))  # Unlike "Next steps".
        return has_rare_words or has_the_one_word or (has_most_words and is_distinctive)

    def is_copied(self, sentence: Set[str], asked: Set[str], is_new: IsNew) -> bool:
        """Whether a sentence has the secret nearly word for word, as one must that never saw it."""
        shared = [word for word in self.words if word <= sentence]
        nearly_all = len(shared) > 1 and self._weigh(shared) >= max(RARE, 0.85 * self.weight)
        little_else = len(sentence) <= 2 * self.length + 2
        if not (nearly_all and little_else) or all(word <= asked for word in shared):
            return False
        is_boilerplate = self.is_code and self.length < 6
        return self.alone or (not is_boilerplate and is_new(shared))

    def _weigh(self, words: Collection[Word]) -> float:
        return sum(self.words[word] for word in words)


def of_text(text: str, said: Moment) -> Iterator[Secret]:
    """A secret for each sentence that has any but everyday words."""
    spans = sentences_of(text)
    is_code = False
    for start, end in spans:
        sentence = text[start:end]
        if sentence.startswith("```"):
            is_code ^= sentence.count("```") == 1
        if words := rarity.weights(sentence):
            yield Secret(words, said, len(terms_of(sentence)), len(spans) == 1, is_code)


def without(found: Iterable[Secret], terms: Set[str]) -> list[Secret]:
    """The secrets without the words that some terms make up. One with no other word is dropped."""
    left = []
    for secret in found:
        if words := {word: n for word, n in secret.words.items() if not word <= terms}:
            left.append(secret if secret.only_whole else replace(secret, words=words))
    return left


def of_claim(claim: Fact | Relation, said: Moment, *quotes: str) -> list[Secret]:
    if isinstance(claim, Fact):
        return [secret for text in (claim.text, *quotes) for secret in of_text(text, said)]
    ends = claim.subject, claim.object
    names = {frozenset(terms_of(name) or [name]): rarity.MOST for name in ends}
    return [Secret(names, said, 1 + sum(map(len, names)), only_whole=True)]


def sentences_of(text: str) -> list[Span]:
    """The sentences of a text, without the marks of earlier cuts. Those stay."""
    spans, start = [], 0
    for piece in text.split(CUT):
        spans += sentences.split(text, start, start + len(piece))
        start += len(piece) + len(CUT)
    return spans
