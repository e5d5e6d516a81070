"""A query, read once: its words, its meaning, and what kind of thing it asks for."""

from dataclasses import dataclass
from datetime import datetime

import regex

from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.embeddings.minilm import ENGLISH, Encoding
from keepwell_memory.text import cues, dates
from keepwell_memory.text.terms import fold, terms_of


@dataclass(frozen=True)
class Query:
    text: str
    now: datetime
    encoding: Encoding
    understood: float
    """How much of it the embedder can read. To MiniLM, all texts in another script look alike."""
    terms: list[str]
    wants_advice: bool
    wants_suggestion: bool
    """Advice on what to choose, and not just on how to do something."""
    looks_back: bool
    personal: bool
    about_assistant: bool
    asks_when: bool
    is_open: bool
    """It has no topic, and asks for whatever is remembered."""
    about_me: bool

    @classmethod
    def read(cls, text: str, now: datetime, embedder: Embedder) -> "Query":
        lower = fold(text).strip()
        letters = regex.findall(r"\p{L}", lower)
        latin = sum(map(str.isascii, letters)) / len(letters) if letters else 1
        looks_back = bool(cues.PAST.search(lower))
        about_assistant = bool(cues.ASSISTANT.search(lower))
        asks = bool(cues.ASKER.search(lower)) and not looks_back and not about_assistant
        wants_suggestion = asks and bool(cues.SUGGESTION.search(lower))
        return cls(
            text=text,
            now=now,
            encoding=embedder.query(text),
            understood=max(latin, 0.25) if embedder.local == ENGLISH else 1,
            terms=list(dict.fromkeys(terms_of(text))),
            wants_advice=wants_suggestion or (asks and bool(cues.HELP.search(lower))),
            wants_suggestion=wants_suggestion,
            looks_back=looks_back,
            personal=about_assistant or bool(cues.OWN.search(lower)),
            about_assistant=about_assistant,
            asks_when=bool(cues.WHEN.search(lower)),
            is_open=cues.is_open(lower),
            about_me=bool(cues.ABOUT_ME.search(lower)),
        )

    def days(self, years: range) -> list[dates.Span]:
        """The days asked about. "What should I cook today?" asks about none."""
        return [] if self.wants_advice else dates.spans(self.text, self.now.date(), years)
