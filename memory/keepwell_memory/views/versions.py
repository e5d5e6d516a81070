"""Which facts are versions of one another: by their key, or as one has taken another's place."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from keepwell_memory.records import Fact
from keepwell_memory.text.rarity import rare_terms
from keepwell_memory.text.terms import terms_of


def histories(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    """By the id of each fact, all of its versions, newest first."""
    by_slot: dict[str, list[Fact]] = {}
    by_id: dict[str, list[Fact]] = {}
    for fact in sorted((fact for fact in facts if not fact.aside), key=lambda fact: fact.since):
        history = by_id.get(fact.revises or "") or by_slot.get(fact.slot) or []
        history.insert(0, fact)
        by_slot[fact.slot] = by_id[fact.id] = history
    return by_id


def ended_for_good(ended: list[Fact], facts: Mapping[str, Fact], at: datetime) -> Iterator[Fact]:
    """Without those to which a later version has gone back: Postgres, SQLite, Postgres again."""
    texts = {fact.text for fact in ended}
    related = (f for f in facts.values() if f.key or f.rivals or f.text in texts) if ended else ()
    versions = histories(fact for fact in related if fact.since <= at)
    for fact in ended:
        history = versions[fact.id]
        latest, following = history[0], history[history.index(fact) - 1]
        if not (latest.holds(at) and _goes_back(latest, fact, following)):
            yield fact


def _goes_back(latest: Fact, old: Fact, following: Fact) -> bool:
    if latest.gist == old.gist or latest is following:
        return latest.gist == old.gist
    changed = rare_terms(old.text).difference(terms_of(following.text))
    return bool(changed) and changed <= {*terms_of(latest.text)} and old.on == latest.on
