"""Which facts are versions of one another: by their key, or as one has taken another's place."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import pairwise

from keepwell_memory.records import Fact
from keepwell_memory.text.rarity import rare_terms
from keepwell_memory.text.terms import terms_of


def histories(facts: Iterable[Fact]) -> list[list[Fact]]:
    """The facts as lists of versions, each newest first."""
    found: list[list[Fact]] = []
    by_slot: dict[str, list[Fact]] = {}
    by_id: dict[str, list[Fact]] = {}
    for fact in sorted((fact for fact in facts if not fact.aside), key=lambda fact: fact.since):
        slot = fact.slot
        history = by_id.get(fact.revises or "") or by_slot.get(slot)
        if history is None:
            history = []
            found.append(history)
        history.append(fact)
        by_slot[slot] = by_id[fact.id] = history
    return [history[::-1] for history in found]


def ended_for_good(ended: list[Fact], facts: Mapping[str, Fact], at: datetime) -> Iterator[Fact]:
    """The `ended` facts, but for those that a later version has gone back to.

    After Postgres, SQLite and Postgres again, the message that named Postgres first is right.
    """
    if not ended:
        return
    texts = {fact.text for fact in ended}
    related = (f for f in facts.values() if f.key or f.rivals or f.text in texts)
    true_again: set[str] = set()
    for history in histories(fact for fact in related if fact.since <= at):
        if history[0].holds(at):
            true_again.update(_gone_back_to(history))
    yield from (fact for fact in ended if fact.id not in true_again)


def _gone_back_to(history: list[Fact]) -> Iterator[str]:
    """The ids of the versions that the latest says again: it has the words that they had lost."""
    latest = history[0]
    gist = latest.gist
    terms = set(terms_of(latest.text))
    for following, old in pairwise(history):
        if old.gist == gist:
            yield old.id
        elif following is not latest and old.on == latest.on:
            lost = set(terms_of(old.text)).difference(terms_of(following.text))
            if lost & terms:  # Weighing words is slow, and most versions don't get this far.
                telling = lost & rare_terms(old.text)
                if telling and telling <= terms:
                    yield old.id
