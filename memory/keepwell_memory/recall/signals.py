"""The evidence that a row answers a query. A signal gives a number for each candidate row.

To add a signal, write its function and give it a row in `SIGNALS`, at the end of this file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.process.lazy import cached_property
from keepwell_memory.recall.match import Match, shares
from keepwell_memory.records import Indexed, searchable
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Rows

Numbers = NDArray[Any]

MONTH = 30 * 86_400
"""In seconds."""
REPEATS = "repeats a better hit"


class Candidates:
    """The rows to be scored, and what several signals need to know of them."""

    def __init__(self, match: Match, rows: Rows) -> None:
        self.match = match
        self.query = match.query
        self.rows = rows
        self.scores: Numbers = np.zeros(len(rows), np.float32)
        """Each row's score so far. Ranking fills it in for the signals of `Stage.SCORED`."""

    def __getitem__(self, trait: str) -> Numbers:
        """One of the columns in views/traits.py, such as "fact" or "since"."""
        return self.match.view[trait][self.rows]

    @cached_property
    def items(self) -> list[Indexed]:
        return [self.match.view.items[row] for row in self.rows]

    @cached_property
    def around(self) -> Rows:
        """Four neighbours for each row: the two before it in its thread, and the two after."""
        return self.match.view.around(self.rows)

    @cached_property
    def is_there(self) -> Numbers:
        """Which of the neighbours in `around` exist, and may be found."""
        return np.asarray((self.around != NONE) & self.match.allowed[self.around])

    @cached_property
    def before(self) -> Numbers:
        """How well the two rows before each one match."""
        earlier = self.around[:2].ravel().clip(0)
        scores = self.match.plain(earlier).reshape(2, -1)
        return np.asarray(scores * self.is_there[:2])

    @cached_property
    def has(self) -> Numbers:
        """For each of the query's terms and each row, up to 1 if the row has it."""
        return np.minimum(self.match.matches[:, self.rows], 1)

    @cached_property
    def identifiers(self) -> list[bool]:
        """Which of the query's terms are versions or ticket numbers."""
        return [_is_identifier(term) for term in self.match.terms]

    @cached_property
    def word_meanings(self) -> tuple[Numbers, Numbers]:
        """How near each row's words are to the query's: alone, and with its neighbours'."""
        return self.match.word_meanings(self.rows)


def _only_if(condition: bool, numbers: Numbers) -> Numbers:
    """The `numbers` for a query that meets the `condition`, and zeros for any other."""
    return numbers if condition else np.zeros(len(numbers), numbers.dtype)


def _is_identifier(term: str) -> bool:
    has_a_digit = any(sign.isdigit() for sign in term)
    return has_a_digit and (len(term) > 4 or "." in term)


# What a row says


def meaning(c: Candidates) -> Numbers:
    return c.match.meaning(c.rows)


def words(c: Candidates) -> Numbers:
    """The share of the query's words that a row has. A word that no row has is left out."""
    is_in_some_row = c.match.matches.any(axis=1)
    return shares(c.match.shares * is_in_some_row) @ c.has


def the_keyword(c: Candidates) -> Numbers:
    """A query of one word, or with an identifier, is meant to the letter."""
    is_one_word = len(c.query.text.split()) == 1 and len(c.match.terms) <= 3
    return _only_if(is_one_word or any(c.identifiers), words(c))


def identifier(c: Candidates) -> Numbers:
    """The share of the query's identifiers that a row has exactly."""
    has_exactly = c.has[c.identifiers] > 0.5
    return np.asarray(has_exactly.sum(axis=0) / max(sum(c.identifiers), 1))


def name_from_code(c: Candidates) -> Numbers:
    """The share of the query's paths and names from code that a row has to the letter.

    Within a sentence, such a name may be only a brand, like YouTube. Then it counts less, and
    only for a tool's result.
    """
    names = c.query.identifiers
    if not names:
        return np.zeros(len(c.rows), np.float32)
    texts = [searchable(item).lower() for item in c.items]
    has = np.array([sum(name in text for name in names) / len(names) for text in texts])
    is_the_query = 2 * sum(map(len, names)) > len(c.query.text)
    return np.asarray(has if is_the_query else has * c["tool"] / 2)


def near_the_entities(c: Candidates) -> Numbers:
    return c.match.nearness[c.rows]


# What is around a row


def words_in_or_around(c: Candidates) -> Numbers:
    nearby = np.minimum(c.match.matches[:, c.around] * c.is_there, 1).max(axis=1, initial=0)
    return np.asarray(c.match.shares @ np.maximum(c.has, nearby))


def messages_before(c: Candidates) -> Numbers:
    return np.asarray(c.before.sum(axis=0))


def question_it_answers(c: Candidates) -> Numbers:
    return np.asarray(c.before[1] * c.match.view["asks"][c.around[1]])


def opens_its_thread(c: Candidates) -> Numbers:
    return np.asarray(3 / (3 + c["position"]))


# Who said it, and when


def speaker(c: Candidates) -> Numbers:
    return c.match.speaker[c.rows]


def assistant_unasked(c: Candidates) -> Numbers:
    return _only_if(not c.query.about_assistant, c["assistant"])


def assistant_on_them(c: Candidates) -> Numbers:
    """On the user's own life, a reply counts for still less than it does on their work."""
    return _only_if(c.query.personal, assistant_unasked(c))


def assistants_words(c: Candidates) -> Numbers:
    """The query's words count more in a reply, where no one else has said them."""
    replies = c["assistant"] | c["tool"]
    is_said_by_others = c.has[:, ~replies].any(axis=1)
    term_weights = c.match.shares * ~is_said_by_others
    return np.asarray(replies * (term_weights @ c.has))


def assistant_asked(c: Candidates) -> Numbers:
    return _only_if(c.query.about_assistant, c["assistant"])


def tool_result(c: Candidates) -> Numbers:
    """What the agent concluded comes before the pages that it read."""
    return c["tool"]


def said_soon_after(c: Candidates) -> Numbers:
    return c.match.dated.said_soon_after[c.rows]


def said_in_that_month(c: Candidates) -> Numbers:
    return c.match.dated.said_in_that_month[c.rows]


def speaks_of_then(c: Candidates) -> Numbers:
    return c.match.dated.speaks_of_then[c.rows]


def that_very_day(c: Candidates) -> Numbers:
    return c.match.dated.that_very_day[c.rows]


def gives_a_time(c: Candidates) -> Numbers:
    return _only_if(c.query.asks_when, c["has_time"])


def recent(c: Candidates) -> Numbers:
    age = (c.query.now.timestamp() - c["since"]).clip(0)
    return np.asarray(np.exp2(-age / MONTH))


# What kind of thing a row is


def preference_for_advice(c: Candidates) -> Numbers:
    """Each further preference counts for less, or a user's many would crowd out the topic."""
    near = meaning(c)
    prefers = c.match.prefers[c.rows]
    nearer_ones = (near[prefers] > near[:, None]).sum(axis=1)
    return _only_if(c.query.wants_advice, prefers * 10 / (10 + nearer_ones))


def like_a_preference(c: Candidates) -> Numbers:
    """A request for something is no preference, however much it sounds like one."""
    return _only_if(c.query.wants_advice, c["like_a_preference"] * ~c["asks"])


def tells_what_was_done(c: Candidates) -> Numbers:
    return _only_if(not c.query.wants_advice, c["did"])


def ends_with_a_question(c: Candidates) -> Numbers:
    return c["ends_asking"]


def new_words(c: Candidates) -> Numbers:
    return np.asarray(np.log1p(c["novelty"]))


def density_of_new_words(c: Candidates) -> Numbers:
    return np.asarray(c["novelty"] / (c["length"] / 6 + 5))


def has_a_number(c: Candidates) -> Numbers:
    return c["has_number"]


def length(c: Candidates) -> Numbers:
    """Up to a line or so, all count alike: "I can't have shellfish" is short, and it matters."""
    return np.asarray(np.log((c["length"].clip(80) + 40) / 200))


def length_squared(c: Candidates) -> Numbers:
    return length(c) ** 2


def fact(c: Candidates) -> Numbers:
    return c["fact"]


def importance(c: Candidates) -> Numbers:
    return c["importance"] - 0.5


def no_longer_true(c: Candidates) -> Numbers:
    outdated = np.array([item.id in c.match.outdated for item in c.items], bool)
    return _only_if(not c.query.looks_back, outdated)


def often_used(c: Candidates) -> Numbers:
    return np.asarray(c["uses"] / (c["uses"] + 5))


def repeats_a_better_hit(c: Candidates) -> Numbers:
    return c.match.repeats(c.rows, c.scores)


# Each word of the query against its closest word in the row. These cost more.


def word_meanings(c: Candidates) -> Numbers:
    return c.word_meanings[0]


def word_meanings_in_or_around(c: Candidates) -> Numbers:
    return c.word_meanings[1]


# The table

Measure = Callable[[Candidates], Numbers]


class Stage(Enum):
    """When a signal is measured."""

    FIRST = auto()
    """For all candidates."""
    SCORED = auto()
    """For all candidates, once the first signals have given each a score."""
    FINE = auto()
    """For the best candidates, and only where the embedder gives a vector for each word."""


@dataclass(frozen=True)
class Fitted:
    """Two weights that `uv run benchmarks/fit.py DATA` rewrites in place."""

    rough: float
    """Ranks all candidates."""
    fine: float
    """Ranks the best of them again, together with the signals of `Stage.FINE`."""


@dataclass(frozen=True)
class Signal:
    """A row of `SIGNALS`."""

    measure: Measure
    weight: Fitted | float
    """A plain number is chosen, where the public sets can't teach one. Fitting leaves it alone."""
    group: str | None = None
    """The name that people see it under, if not its own. Signals that overlap are shown as their
    sum, since one of them alone can even be negative."""
    stage: Stage = Stage.FIRST


# A good match scores about 15. A running program may add a bare function here, and give its weight
# in `ranking.CHOSEN`.
SIGNALS: dict[str, Signal | Measure] = {
    "meaning": Signal(meaning, Fitted(5.83, 1.74)),
    "words": Signal(words, Fitted(1.99, 0.31)),
    "the keyword": Signal(the_keyword, 4.0, "words"),
    "identifier": Signal(identifier, 8.0),
    "a name from code": Signal(name_from_code, 20.0, "identifier"),
    "near the entities": Signal(near_the_entities, 8.0),
    "words in it or around it": Signal(words_in_or_around, Fitted(3.83, 0.72), "words"),
    "messages before it": Signal(messages_before, Fitted(0.45, 0.39), "context"),
    "the question it answers": Signal(question_it_answers, Fitted(0.67, 0.81), "context"),
    "opens its thread": Signal(opens_its_thread, Fitted(1.39, 1.24), "context"),
    "speaker": Signal(speaker, Fitted(2.18, 2.35)),
    "assistant, unasked": Signal(assistant_unasked, Fitted(-1.26, -1.35), "assistant"),
    "assistant, on their life": Signal(assistant_on_them, Fitted(-2.11, -1.84), "assistant"),
    "words that only a reply has": Signal(assistants_words, 5.0, "words"),
    "assistant, asked": Signal(assistant_asked, Fitted(0.24, 0.3), "assistant"),
    "said soon after": Signal(said_soon_after, Fitted(2.16, 2.21), "date"),
    "said in that month": Signal(said_in_that_month, Fitted(3.01, 3.05), "date"),
    "speaks of then": Signal(speaks_of_then, Fitted(1.57, 1.45), "date"),
    "that very day": Signal(that_very_day, 2.0, "date"),
    "a tool's result": Signal(tool_result, -5.0),
    "advice: like a preference": Signal(like_a_preference, Fitted(4.52, 5.35), "preference"),
    "gives a time": Signal(gives_a_time, Fitted(1.28, 1.09)),
    "recent": Signal(recent, 0.3),
    "advice: a preference": Signal(preference_for_advice, Fitted(1.73, 1.42), "preference"),
    "tells what was done": Signal(tells_what_was_done, Fitted(0.37, 0.33), "phrasing"),
    "ends with a question": Signal(ends_with_a_question, Fitted(-0.43, -0.41), "phrasing"),
    "new words": Signal(new_words, Fitted(0.33, 0.37)),
    "new words, for its length": Signal(density_of_new_words, Fitted(0.34, 0.25), "new words"),
    "has a number": Signal(has_a_number, Fitted(0.43, 0.46), "phrasing"),
    "length": Signal(length, Fitted(0.73, 0.03)),
    "length, squared": Signal(length_squared, Fitted(-0.39, -0.22), "length"),
    "fact": Signal(fact, 1.0),
    "importance": Signal(importance, 1.0),
    "no longer true": Signal(no_longer_true, -3.0),
    "often used": Signal(often_used, 0.3),
    REPEATS: Signal(repeats_a_better_hit, -5.0, stage=Stage.SCORED),
    "word meanings": Signal(word_meanings, Fitted(0.0, 6.96), "meaning", stage=Stage.FINE),
    "word meanings in it or around it": Signal(
        word_meanings_in_or_around, Fitted(0.0, 10.35), "meaning", stage=Stage.FINE
    ),
}
