"""Pure functions on strings, and every word list. What the agent uses of them is named here."""

from keepwell_memory.text.cues import PREFERS, is_changeable, is_follow_up
from keepwell_memory.text.names import verb
from keepwell_memory.text.rarity import rare_terms
from keepwell_memory.text.sentences import quoted
from keepwell_memory.text.statements import (
    LIKING,
    SENTENCE_END,
    compatible,
    gist,
    negated,
    numbers,
    sentences_in,
)
from keepwell_memory.text.strings import (
    count_tokens,
    excerpt,
    label,
    listing,
    quote,
    text_of,
    well_formed,
)
from keepwell_memory.text.terms import fold, terms_of

__all__ = [
    "LIKING",
    "PREFERS",
    "SENTENCE_END",
    "compatible",
    "count_tokens",
    "excerpt",
    "fold",
    "gist",
    "is_changeable",
    "is_follow_up",
    "label",
    "listing",
    "negated",
    "numbers",
    "quote",
    "quoted",
    "rare_terms",
    "sentences_in",
    "terms_of",
    "text_of",
    "verb",
    "well_formed",
]
