"""A query, read once: its words, its meaning, and what kind of thing it asks for.

The embedder's probes tell the kind in any language, and the English cues add to that.
"""

import re
from dataclasses import dataclass
from datetime import datetime

from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.embeddings.minilm import ENGLISH, MULTILINGUAL, Encoding
from keepwell_memory.text import cues, dates, foreign_dates, languages, places
from keepwell_memory.text.terms import STOP_WORDS, fold

MOST_IDENTIFIERS = 5
LIKELY = 0.5
SURE = 0.8
"""In English, where the cues have had their say, a probe must be this sure to add to them."""


@dataclass(frozen=True)
class Query:
    text: str
    """The query, folded and with its dates in English."""
    now: datetime
    encoding: Encoding
    understood: float
    """How much of the query the embedder can read. To the English one, other scripts look alike."""
    terms: list[str]
    identifiers: list[str]
    """The paths, ids and names from code in it, in lower case."""
    stem: languages.Stem | None
    wants_advice: bool
    looks_back: bool
    personal: bool
    about_assistant: bool
    asks_when: bool
    is_open: bool
    """Whether the query asks for whatever is remembered."""
    about_me: bool

    @classmethod
    def read(cls, text: str, now: datetime, embedder: Embedder) -> "Query":
        lower = fold(text).strip()
        encoding = embedder.query(text)
        language = languages.language_of(text)
        letters = list(filter(str.isalpha, lower))
        latin = sum(map(str.isascii, letters)) / len(letters) if letters else 1
        in_english = language == "english" and latin > 0.5
        kind = embedder.kinds("query", encoding.vector)
        enough = SURE if in_english else LIKELY

        looks_back = bool(cues.PAST.search(lower)) and in_english
        about_assistant = bool(cues.ASSISTANT.search(lower) or kind["assistant"] > enough)
        asks = bool(cues.ASKER.search(lower)) and not looks_back and not about_assistant
        advice_by_cues = asks and bool(cues.ADVICE.search(lower))
        advice_by_probe = bool(kind["advice"] > enough) and not looks_back
        wants_advice = advice_by_cues or advice_by_probe
        is_about_them = kind["own"] + kind["assistant"] + kind["about_me"] + kind["so_far"] > enough
        says_i = in_english and not wants_advice and re.search(r"\bi\b", lower)

        is_plain = languages.is_english(text) or len(STOP_WORDS.intersection(lower.split())) > 2
        dated = lower if is_plain and in_english else foreign_dates.in_english(text)
        words = text
        for phrase, _ in dates.phrases(lower, now.date()):
            # When it was said, "next week" meant another week.
            if not any(map(str.isdigit, phrase)):
                words = fold(words).replace(phrase, " ")
        return cls(
            text=dates.in_tense(dated, past=looks_back) if in_english else dated,
            now=now,
            encoding=encoding,
            understood=max(latin, 0.25) if embedder.local == ENGLISH else 1,
            terms=languages.search_terms(words, language),
            identifiers=[name.lower() for name in places.identifiers(text)[:MOST_IDENTIFIERS]],
            stem=languages.stemmer(language),
            wants_advice=wants_advice,
            looks_back=looks_back,
            personal=about_assistant or bool(cues.OWN.search(lower) or is_about_them or says_i),
            about_assistant=about_assistant,
            asks_when=bool(cues.WHEN.search(lower)),
            is_open=cues.is_open(lower) or bool(max(kind["about_me"], kind["so_far"]) > enough),
            about_me=bool(cues.ABOUT_ME.search(lower) or kind["about_me"] > enough),
        )

    def days(self, years: range) -> list[dates.Days]:
        """The days asked about."""
        return dates.spans(self.text, self.now.date(), years)


def is_follow_up(text: str, embedder: Embedder) -> bool:
    """Whether a message means little without the turn before it, like "and what about her?"."""
    if embedder.local != MULTILINGUAL or len(text) > 60:
        return cues.is_follow_up(text)
    likely = embedder.kinds("query", embedder.query(text).vector)["follow_up"] > LIKELY
    return bool(likely) or cues.is_follow_up(text)
