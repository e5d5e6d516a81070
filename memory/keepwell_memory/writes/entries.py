"""One identity for an entry of a log, whichever of the app, a tool and upkeep reads it first.

An entry is one thing bought or paid, from one message. Two readings of a message may word it
quite differently, so words only choose among the entries that have the same amount.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from decimal import Decimal

from keepwell_memory.records import Fact
from keepwell_memory.text import amounts
from keepwell_memory.views.user_store import UserStore

SAME_WORDING = 0.75
"""The cosine from which two facts from one message say the same."""


def twins(
    store: UserStore, new: Sequence[Fact], *, by_models: bool = False, besides: Container[str] = ()
) -> list[Fact | None]:
    """For each new fact of one reading, the stored entry that it is, if any.

    Args:
        store: The user's.
        new: The facts. Those that are no entries, or cite no message, have no twin.
        by_models: Only what a model has read counts, since an app knows its own entries.
        besides: The texts of entries that are of this same reading, though stored already.
    """
    alike: dict[tuple[str, Decimal], list[Fact]] = defaultdict(list)
    for fact in new:
        if fact.amount is not None and fact.sources:
            alike[fact.sources[0], fact.amount].append(fact)
    found: dict[str, Fact] = {}
    for (source, amount), facts in alike.items():
        with store.search() as view:
            stored = [f for f in view.facts.values() if source in f.sources and f.amount == amount]
            message = view.get(source)
        stored = [f for f in stored if not f.aside and (f.topic_from != "app" or not by_models)]
        # A correction has its original's source, and stands for it.
        corrected = {f.revises for f in stored}
        stored = [f for f in stored if f.id not in corrected and f.text not in besides]
        if stored and message:
            times = max(amounts.times_in(amount, message.text), len(facts))
            found |= _paired(store, facts, stored, most_new=times - len(stored))
    return [found.get(fact.id) for fact in new]


def _paired(
    store: UserStore, new: Sequence[Fact], stored: Sequence[Fact], most_new: int
) -> dict[str, Fact]:
    """By a new entry's id, a stored one. Up to `most_new` get none, if they are unlike all."""
    vectors = {fact.id: store.embedder.query(fact.text).vector for fact in (*new, *stored)}
    pairs = [(float(vectors[a.id] @ vectors[b.id]), a, b) for a in new for b in stored]
    paired: dict[str, Fact] = {}
    for likeness, one, other in sorted(pairs, key=lambda pair: -pair[0]):
        is_free = one.id not in paired and all(other is not each for each in paired.values())
        must_pair = len(new) - len(paired) > most_new
        if is_free and (must_pair or likeness >= SAME_WORDING):
            paired[one.id] = other
    return paired
