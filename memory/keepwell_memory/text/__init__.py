"""Pure functions on strings, and every word list. What the agent uses of them is named here."""

from keepwell_memory.text.cues import is_changeable
from keepwell_memory.text.names import is_in as names_it
from keepwell_memory.text.names import verb as relation_name
from keepwell_memory.text.rarity import rare_terms
from keepwell_memory.text.sentences import quoted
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

__all__ = [
    "count_tokens",
    "excerpt",
    "is_changeable",
    "label",
    "leaves",
    "listing",
    "names_it",
    "quote",
    "quoted",
    "rare_terms",
    "relation_name",
    "split_sentences",
    "text_of",
    "well_formed",
]
