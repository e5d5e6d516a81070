"""The evidence that a row answers a query. A signal gives a number for each candidate row.

To add one, write its function, name it in `SIGNALS`, and give it a weight in ranking.py.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.process.lazy import cached_property
from keepwell_memory.recall.match import Match, shares
from keepwell_memory.records import Fact, Message
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Rows

Numbers = NDArray[Any]

MONTH = 30 * 86_400


class Candidates:
    """The rows to be scored, and what several signals need to know of them."""

    def __init__(self, match: Match, rows: Rows) -> None:
        self.match, self.query, self.rows = match, match.query, rows

    def __getitem__(self, trait: str) -> Numbers:
        """One of the columns in views/traits.py, such as "fact" or "since"."""
        return self.match.view[trait][self.rows]

    @cached_property
    def items(self) -> list[Message | Fact]:
        return [self.match.view.items[row] for row in self.rows]

    @cached_property
    def around(self) -> Rows:
        """For each, the rows two and one before it in its thread, and one and two after."""
        return self.match.view.around(self.rows)

    @cached_property
    def is_there(self) -> Numbers:
        """Which of those exist, and may be found."""
        return np.asarray((self.around != NONE) & self.match.allowed[self.around])

    @cached_property
    def before(self) -> Numbers:
        """How well the two rows before each one match."""
        scores = self.match.plain(self.around[:2].ravel().clip(0)).reshape(2, -1)
        return np.asarray(scores * self.is_there[:2])

    @cached_property
    def has(self) -> Numbers:
        """For each of the query's terms and each row, up to 1 if the row has it."""
        return np.minimum(self.match.matches[:, self.rows], 1)

    @cached_property
    def identifiers(self) -> list[bool]:
        """Which of the query's terms are versions or ticket numbers."""
        return [(len(t) > 4 or "." in t) and any(map(str.isdigit, t)) for t in self.match.terms]

    @cached_property
    def word_meanings(self) -> tuple[Numbers, Numbers]:
        return self.match.word_meanings(self.rows)


# What it says


def meaning(c: Candidates) -> Numbers:
    return c.match.meaning(c.rows)


def words(c: Candidates) -> Numbers:
    """A word of the query that no row has doesn't count against any."""
    return shares(c.match.shares * c.match.matches.any(axis=1)) @ c.has


def the_keyword(c: Candidates) -> Numbers:
    """A query of one word, or with an identifier, is meant to the letter."""
    is_one_word = len(c.query.text.split()) == 1 and len(c.match.terms) <= 3
    return words(c) * (is_one_word or any(c.identifiers))


def identifier(c: Candidates) -> Numbers:
    """The share of the query's identifiers that it has exactly."""
    return np.asarray((c.has[c.identifiers] > 0.5).sum(axis=0) / max(sum(c.identifiers), 1))


def near_the_entities(c: Candidates) -> Numbers:
    return c.match.nearness[c.rows]


# What is around it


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
    return c["assistant"] * (not c.query.about_assistant)


def assistant_on_them(c: Candidates) -> Numbers:
    """On the user's own life, a reply counts for still less than it does on their work."""
    return assistant_unasked(c) * c.query.personal


def assistants_words(c: Candidates) -> Numbers:
    """The query's words count more in a reply, where no one else has said them."""
    replies = c["assistant"] | c["tool"]
    return np.asarray(replies * (c.match.shares * ~c.has[:, ~replies].any(axis=1) @ c.has))


def assistant_asked(c: Candidates) -> Numbers:
    return c["assistant"] & c.query.about_assistant


def tool_result(c: Candidates) -> Numbers:
    """What the agent concluded comes before the pages that it read."""
    return c["tool"]


def said_soon_after(c: Candidates) -> Numbers:
    return c.match.dated["said soon after"][c.rows]


def said_in_that_month(c: Candidates) -> Numbers:
    return c.match.dated["said in that month"][c.rows]


def speaks_of_then(c: Candidates) -> Numbers:
    return c.match.dated["speaks of then"][c.rows]


def that_very_day(c: Candidates) -> Numbers:
    return c.match.dated["that very day"][c.rows]


def gives_a_time(c: Candidates) -> Numbers:
    return c["has_time"] * c.query.asks_when


def recent(c: Candidates) -> Numbers:
    age = (c.query.now.timestamp() - c["since"]).clip(0)
    return np.asarray(np.exp2(-age / MONTH))


# What kind of thing it is


def preference_for_advice(c: Candidates) -> Numbers:
    """Each further preference counts for less, or a user's many would crowd out the topic."""
    near = meaning(c)
    prefers = c.match.prefers[c.rows]
    nearer_ones = (near[prefers] > near[:, None]).sum(axis=1)
    return np.asarray(prefers * c.query.wants_advice * 10 / (10 + nearer_ones))


def like_a_preference(c: Candidates) -> Numbers:
    """A request for something is no preference, however much it sounds like one."""
    return np.asarray(c["like_a_preference"] * ~c["asks"] * c.query.wants_advice)


def tells_what_was_done(c: Candidates) -> Numbers:
    return c["did"] * (not c.query.wants_advice)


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
    return np.asarray(outdated * (not c.query.looks_back))


def often_used(c: Candidates) -> Numbers:
    return np.asarray(c["uses"] / (c["uses"] + 5))


# Each word of the query against its closest word in the row. These cost more.


def word_meanings(c: Candidates) -> Numbers:
    return c.word_meanings[0]


def word_meanings_in_or_around(c: Candidates) -> Numbers:
    return c.word_meanings[1]


Signal = Callable[[Candidates], Numbers]

SIGNALS: dict[str, Signal] = {
    "meaning": meaning,
    "words": words,
    "the keyword": the_keyword,
    "identifier": identifier,
    "near the entities": near_the_entities,
    "words in it or around it": words_in_or_around,
    "messages before it": messages_before,
    "the question it answers": question_it_answers,
    "opens its thread": opens_its_thread,
    "speaker": speaker,
    "assistant, unasked": assistant_unasked,
    "assistant, on their life": assistant_on_them,
    "words that only a reply has": assistants_words,
    "assistant, asked": assistant_asked,
    "said soon after": said_soon_after,
    "said in that month": said_in_that_month,
    "speaks of then": speaks_of_then,
    "that very day": that_very_day,
    "a tool's result": tool_result,
    "advice: like a preference": like_a_preference,
    "gives a time": gives_a_time,
    "recent": recent,
    "advice: a preference": preference_for_advice,
    "tells what was done": tells_what_was_done,
    "ends with a question": ends_with_a_question,
    "new words": new_words,
    "new words, for its length": density_of_new_words,
    "has a number": has_a_number,
    "length": length,
    "length, squared": length_squared,
    "fact": fact,
    "importance": importance,
    "no longer true": no_longer_true,
    "often used": often_used,
}
FINE_SIGNALS: dict[str, Signal] = {
    "word meanings": word_meanings,
    "word meanings in it or around it": word_meanings_in_or_around,
}
"""Only for the best candidates, and only where the embedder gives a vector for each word."""


def measure(signals: dict[str, Signal], match: Match, rows: Rows) -> dict[str, Numbers]:
    candidates = Candidates(match, rows)
    return {name: signal(candidates) for name, signal in signals.items()}
