"""Whether a new fact is one that is already known, as far as code can tell."""

import re
from enum import Enum, auto

from keepwell_memory.records import Fact


class Sameness(Enum):
    """How a new fact stands to an old one. Between SAME and DIFFERENT, the wording decides."""

    SAME = auto()
    """The fields prove that the two are one fact."""
    POSSIBLE = auto()
    """The new fact has no value or day that the old one lacks."""
    ADDS_A_DAY = auto()
    """The new fact has a day, and the old one has none."""
    ADDS_A_VALUE = auto()
    """The new fact has a value, and the old one has none."""
    DIFFERENT = auto()
    """The two have different values, days or numbers."""


def sameness(new: Fact, old: Fact) -> Sameness:
    """Compares what two facts say. It reads no store, and asks no model."""
    if new.gist == old.gist:
        return Sameness.SAME

    from_the_same_words = new.shares_words_with(old)
    if new.value is not None and old.value is not None:
        if new.value != old.value:
            return Sameness.DIFFERENT
        # A key has one value. Two facts may come of one sentence, but not two of the same amount.
        if share_a_key(new, old) or (from_the_same_words and new.amount is not None):
            return Sameness.SAME

    if new.on and old.on and new.on != old.on and not old.yearly:
        return Sameness.DIFFERENT
    # Of two readings of the same words, one may just spell out a number that the other doesn't.
    if not from_the_same_words and _numbers(new.text) - _numbers(old.text):
        return Sameness.DIFFERENT

    if new.value is not None and old.value is None:
        return Sameness.ADDS_A_VALUE
    if new.on and not old.on:
        return Sameness.ADDS_A_DAY
    return Sameness.POSSIBLE


def share_a_key(new: Fact, old: Fact) -> bool:
    """Whether two facts have the same key in the same project, so that only one can hold."""
    if not (new.key and old.key):
        return False
    return new.key.casefold() == old.key.casefold() and old.is_of(new.project)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))
