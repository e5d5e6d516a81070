"""Pure functions on strings, and every word list. What the agent uses of them is named here."""

from keepwell_memory.text.amounts import stands_in
from keepwell_memory.text.names import is_in as names_it
from keepwell_memory.text.names import verb as relation_name
from keepwell_memory.text.places import Places, identifiers
from keepwell_memory.text.sentences import Span, nearly_quoted, quoted
from keepwell_memory.text.sentences import split as split_sentences
from keepwell_memory.text.strings import (
    count_tokens,
    excerpt,
    label,
    leaves,
    listing,
    quote,
    text_of,
    well_formed,
)
from keepwell_memory.text.terms import fold, terms_of

__all__ = [
    "Places",
    "Span",
    "count_tokens",
    "excerpt",
    "fold",
    "identifiers",
    "label",
    "leaves",
    "listing",
    "names_it",
    "nearly_quoted",
    "quote",
    "quoted",
    "relation_name",
    "split_sentences",
    "stands_in",
    "terms_of",
    "text_of",
    "well_formed",
]
