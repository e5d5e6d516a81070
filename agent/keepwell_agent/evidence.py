"""Whether someone's words bear out a claim. Pure functions; the cues are English."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from keepwell_memory import statements
from keepwell_memory.terms import fold, terms


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)".replace("'", "['’]"), re.IGNORECASE)


# Anywhere in a message, these put all of it in doubt.
_NOT_MEANT = _cue(
    r"kidding|jk|joking|lol|lmao|(?:ha){2,}|/s|yeah,? right|as if|😂|🤣|🙄|😜|sarcas\w+"
    r"|role-?play\w*|pretend\w*|in character|act as|hypothetical\w*|imagine|^suppose|^say|let's say"
    r"|translate|rewrite|proofread|(?:in|for) (?:my|the|this|a) (?:story|novel|game|dream|script)"
)
# In the sentence.
_UNREAL = _cue(
    r"if|unless|whether|suppose|assum\w+|wish|maybe|perhaps|might|probably|someday|one day|hope"
    r"|dream\w*|wonder\w*|not sure|thinking (?:of|about)|consider\w*|almost"
    r"|the user|(?:he|she|they|people|everyone|you) (?:\w+ )?(?:thinks?|thought|says?|said)"
    r"|thinks|claims?|according to"
)
_MODAL = _cue("would(?! rather)|'d|could|should")
_ASKS = _cue(r"^\W*(?:am|are|is|do|does|did|can|have|has|was|will|what|why|how|where|who|when)")
# Before the words: an open quotation, or the lead-in to pasted text.
_PASTED = re.compile(
    r"(?im)\b(?:says?|said|wrote|writes|reads?|this|following|e-?mail|page|text|message)\b[^.\n]{0,30}:"
    r"(?![/\d])|^>[^\n]*\Z|“[^”]*\Z|(?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w))*\Z"
)
_CLAUSE_END = re.compile(
    r"[,;:]\s|\s[-–—]\s|[，、]|\s(?=(?:but|and|so|because|though) (?:I|my|we)\b)"
)
_FRAMING = frozenset(
    terms(
        """user lives works likes loves enjoys prefers owns name named called plans planning years
        old now currently uses based home job favourite favorite cannot not no never doesn isn don
        longer wants employed resides"""
    )
)
ABOUT_THE_USER = _cue(r"user|you|your|i|my|me|customer|he|she|his|her")


class Passage(NamedTuple):
    """A quote in its place."""

    message: str
    start: int
    clause: str
    sentence: str

    @property
    def is_asserted(self) -> bool:
        """Not a question, a joke, a supposition, or someone else's words."""
        before = self.message[: self.start]
        quoted = before.count('"') % 2 or before.count("```") % 2 or _PASTED.search(before[-4000:])
        ends_asking = self.sentence.rstrip(" !").endswith(("?", "？"))
        asks = ends_asking and (self.sentence.endswith(self.clause) or _ASKS.search(self.sentence))
        doubted = _UNREAL.search(self.sentence) or _MODAL.search(self.clause)
        return not (quoted or asks or doubted or _NOT_MEANT.search(self.message))

    def support(self, claim: str, context: str = "") -> float:
        """The share of a claim's words that are here or in `context`. 0 if it says otherwise."""
        said = f"{self.sentence} {context}"
        if statements.negated(claim) != statements.negated(self.clause):
            return 0
        if not statements.numbers(claim) <= statements.numbers(said):
            return 0
        # "My sister lives in Oslo" doesn't say where the user lives.
        whose = re.search(r"(?i)^\W*(?:my|our) (\w+)", self.clause)
        if whose and set(terms(whose[1])) - _FRAMING - set(terms(claim)):
            return 0
        has = {term[:5] for term in terms(said)}
        needed = {term[:5] for term in terms(claim) if term not in _FRAMING}
        return len(needed & has) / len(needed) if needed else 0


def find(quote: str, message: str) -> Passage | None:
    """The quote may differ from the message in case, spacing and punctuation alone."""
    words = re.findall(r"\w+", quote[:1000])
    pattern = r"[\W_]{1,10}".join(map(re.escape, words))
    if quote.isascii():  # Other scripts may have no spaces between words.
        pattern = rf"(?<!\w){pattern}(?!\w)"
    if not (words and (match := re.search(pattern, message, re.IGNORECASE))):
        return None
    first, last = _around(statements.SENTENCE_END, message, *match.span())
    sentence = message[first:last]
    start, end = _around(_CLAUSE_END, sentence, match.start() - first, match.end() - first)
    return Passage(message, match.start(), sentence[start:end].strip(), sentence.strip())


def passages(message: str) -> Iterator[Passage]:
    """Each clause, for a claim that came with no quote."""
    for sentence in statements.sentences(message[:10_000]):
        for part in (*_CLAUSE_END.split(sentence), sentence):
            if found := find(part, message[:10_000]):
                yield found


def position(name: str, text: str) -> int:
    """Where a text has a name as a whole, or -1."""
    parts = map(re.escape, re.findall(r"[^\W_]+", fold(name)))
    found = re.search(rf"(?<![\w.-]){'[ ._/-]?'.join(parts)}(?![.-]?\w)", fold(text))
    return found.start() if found and found[0] else -1


def _around(boundary: re.Pattern[str], text: str, start: int, end: int) -> tuple[int, int]:
    after = boundary.search(text, end)
    before = [match.end() for match in boundary.finditer(text, max(0, start - 2000), start + 8)]
    return max((n for n in before if n <= start), default=0), after.start() if after else len(text)
