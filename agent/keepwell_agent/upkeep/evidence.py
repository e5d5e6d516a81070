"""Whether someone's words bear out a claim. Pure functions; the cues are English."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from keepwell_memory.text import (
    LIKING,
    SENTENCE_END,
    fold,
    gist,
    negated,
    numbers,
    sentences_in,
    terms_of,
)


def cue(pattern: str) -> re.Pattern[str]:
    """Whole words, and not a part of a name such as claims-service."""
    return re.compile(rf"(?<![\w-])(?:{pattern})(?![\w-])".replace("'", "['’]"), re.IGNORECASE)


# Anywhere in a message, these put all of it in doubt.
_NOT_MEANT = cue(
    r"kidding|jk|joking|lol|lmao|(?:ha){2,}|/s|yeah,? right|as if|😂|🤣|🙄|😜|sarcas\w+"
    r"|role-?play\w*|pretend\w*|in character|act as|hypothetical\w*|imagine|^suppose|^say|let's say"
    r"|translate|rewrite|proofread|(?:in|for) (?:my|the|this|a) (?:story|novel|game|dream|script)"
)
# In the sentence, up to the end of the clause.
_UNREAL = cue(
    r"if|unless|whether|suppose|assum\w+|wish|maybe|perhaps|might|probably|someday|one day|hope"
    r"|dream\w*|wonder\w*|not sure|thinking (?:of|about)|consider\w*|almost|the user|not true"
    r"|(?:he|she|they|people|everyone|you) (?:\w+ )?(?:think|thought|says?|said)|thinks|claims"
    r"|according to"
)
# In the clause.
_UNSTATED = cue(
    r"would(?! rather)|\w+'d|could|should|^(?:please )?(?:find|summari[sz]e|show|tell|give|write"
    r"|look|search|check|book|get|open|read|explain|list|make)"
)
_ASKS = cue(r"^\W*(?:am|are|is|do|does|did|have|has|was|will|what|why|how|where|who|when)")
# Before the words: an open quotation, or the lead-in to pasted text.
_PASTED = re.compile(
    r"(?im)\b(?:says?|said|wrote|writes|reads?|(?<!remember )(?<!note )(?<!know )this|e-?mail|page"
    r"|text|message)\b[^.\n]{0,30}:(?![/\d])"
    r"|^>[^\n]*\Z|“[^”]*\Z|(?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w))*\Z"
)
_QUOTE_MARK = re.compile(r"""(?<!'\d)(?<!'\d\d)"|```""")
_CLAUSE_END = re.compile(
    r"[,;:]\s|\s[-–—]\s|[，、]|\s(?=so )"
    r"|\s(?=(?:but|and|because|though) (?:I|my|we|don['’]t|can['’]t|never|not)\b)"
)
_SOMEONE_ELSE = re.compile(r"(?i)^\W*(?:(?:my|our) (\w+)|(he|she|they|his|her|their|you|your)\b)")
_FRAMING = frozenset(
    terms_of(
        "user years old now currently cannot not no never doesn isn don longer owns named called"
    )
)
# A claim may put it in another word, but one of these must have been said.
_SYNONYMS = [
    LIKING | {"prefer"},
    frozenset(terms_of("live move relocate based reside home settle")),
    frozenset(terms_of("work job employer employed join hired")),
    frozenset(terms_of("plan going want book")),
]
FIRST_PERSON = cue("i|my|we|our|mine")
ABOUT_THE_USER = cue(r"user|you|your|i|my|me|customer|he|she|his|her")
CHANGE = cue(
    r"instead|any ?more|no longer|now|switched|favou?rite|rather|sold|quit|left|moved|broke up"
    r"|divorced|correction|actually|wrong|remove|retire|retract|delete|strike|drop(?:ped)?"
)


class Passage(NamedTuple):
    """A quote in its place."""

    message: str
    start: int
    clause: str
    sentence: str

    @property
    def is_asserted(self) -> bool:
        """Not a question, a request, a joke, a supposition, or someone else's words."""
        before = self.message[: self.start]
        quoted = len(_QUOTE_MARK.findall(before)) % 2 or _PASTED.search(before[-4000:])
        ends_asking = self.sentence.rstrip(" !").endswith(("?", "？"))
        asks = ends_asking and (self.sentence.endswith(self.clause) or _ASKS.search(self.sentence))
        so_far = "".join(self.sentence.partition(self.clause)[:2])
        doubted = _UNREAL.search(so_far) or _UNSTATED.search(self.clause)
        return not (quoted or asks or doubted or _NOT_MEANT.search(self.message))

    def support(self, claim: str, context: str = "") -> float:
        """The share of a claim's words that are here or in `context`. 0 if it says otherwise."""
        said, claimed = f"{self.sentence} {context}", set(terms_of(claim))
        has, needed = set(terms_of(said)), claimed - _FRAMING
        for words in _SYNONYMS:
            if needed & words and not has & words:
                return 0
            needed -= words
        ours, theirs = gist(claim), gist(self.clause)
        if ours.negated != theirs.negated or numbers(claim) - numbers(said):
            return 0
        # "My sister lives in Oslo" doesn't say where the user lives.
        if other := _SOMEONE_ELSE.search(self.clause):
            whose = set(terms_of(other[1] or "")) - _FRAMING.union(*_SYNONYMS, terms_of("name new"))
            if whose - claimed or (other[2] and other[2].lower() not in claim.lower().split()):
                return 0
        found = sum(any(_is_a_form(term, word) for word in has) for term in needed)
        return min(found / (len(needed) or 1), 1 if ours.past == theirs.past else 0.5)

    def ends(self, claim: str) -> bool:
        """Whether it says that a claim no longer holds."""
        denies = negated(self.clause) != negated(claim)
        on_topic = set(terms_of(self.sentence)) & set(terms_of(claim)) - _FRAMING
        return bool(on_topic and (denies or CHANGE.search(self.sentence)))


def _is_a_form(a: str, b: str) -> bool:
    """Such as allergy and allergic, whose stems differ."""
    short, long = sorted((a, b), key=len)
    return a == b or (len(short) > 4 and long.startswith(short) and len(long) - len(short) < 3)


def find(quote: str, message: str) -> Passage | None:
    """The quote may differ from the message in case, spacing and punctuation alone."""
    words = re.findall(r"\w+", quote[:1000])
    pattern = r"[\W_]{1,10}".join(map(re.escape, words))
    if quote.isascii():  # Other scripts may have no spaces between words.
        pattern = rf"(?<!\w){pattern}(?!\w)"
    if not (words and (match := re.search(pattern, message, re.IGNORECASE))):
        return None
    first, last = _around(SENTENCE_END, message, *match.span())
    sentence = message[first:last]
    start, end = _around(_CLAUSE_END, sentence, match.start() - first, match.end() - first)
    return Passage(message, match.start(), sentence[start:end].strip(), sentence.strip())


def passages(message: str) -> Iterator[Passage]:
    """Each clause, for a claim that came with no quote."""
    start = 0
    for sentence in map(str.strip, sentences_in(message[:10_000])):
        start = message.index(sentence, start)
        for clause in filter(str.strip, _CLAUSE_END.split(sentence)):
            yield Passage(message, start + sentence.index(clause), clause.strip(), sentence)


def position(name: str, text: str) -> int:
    """Where a text has a name as a whole, or -1."""
    parts = map(re.escape, re.findall(r"[^\W_]+", fold(name)))
    found = re.search(rf"(?<![\w.-]){'[ ._/-]?'.join(parts)}(?![.-]?\w)", fold(text))
    return found.start() if found and found[0] else -1


def _around(boundary: re.Pattern[str], text: str, start: int, end: int) -> tuple[int, int]:
    after = boundary.search(text, end)
    before = [match.end() for match in boundary.finditer(text, max(0, start - 2000), start + 8)]
    return max((n for n in before if n <= start), default=0), after.start() if after else len(text)
