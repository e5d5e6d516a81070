"""What was made from words that go, and still has them: titles, digests, names and fields."""

from collections.abc import Iterator, Sequence

import numpy as np

from keepwell_memory.forgetting.exposure import Exposure
from keepwell_memory.forgetting.losses import Forgettable, Losses
from keepwell_memory.records import (
    Digest,
    Fact,
    Indexed,
    Message,
    Relation,
    Text,
    Title,
    TopicName,
    words,
)
from keepwell_memory.records.timelines import statements
from keepwell_memory.text import rarity
from keepwell_memory.text.terms import terms_of

TELLING = 1.5
"""The weight of a word such as "divorce". A year or "assistant", as in any digest, has less."""
THE_SAME = 0.7
"""The cosine from which a digest is taken to tell the same in other words."""
UNRELATED = 0.15
"""The cosine below which a topic's name is taken to say nothing of a fact."""
COMPARED = 10
"""How many of a topic's facts its name is held against."""
_WORDING = ("text", "subject", "relation", "object", "quotes", "barred", "topic", "endings")
"""The fields that other rules cut, reword or list."""


def own_name(losses: Losses) -> set[str]:
    """The terms of the user's name, unless that goes. A model writes it into every fact."""
    facts = losses.view.facts.values()
    named = (f for f in facts if f.key == "name" and not f.until and f.id not in losses.gone)
    return {term for fact in named for term in rarity.rare_terms(fact.text)}


def edge_tells(edge: Relation, facts: Sequence[Fact], losses: Losses) -> bool:
    """Whether an edge has a telling word of some facts that go, which no other fact has."""
    telling = {term for fact in facts for term in rarity.rare_terms(fact.text)}
    telling.intersection_update(terms_of(f"{edge.subject} {edge.relation} {edge.object}"))
    staying = (fact for fact in losses.view.facts.values() if fact.id not in losses.gone)
    for fact in staying if telling else ():
        telling.difference_update(terms_of(fact.text))
    return bool(telling)


def titles_that_tell(losses: Losses, exposure: Exposure) -> Iterator[Title]:
    """The given titles whose thread goes, or whose words are only in what goes of it."""
    emptied = losses.threads_emptied()
    for thread in sorted(losses.threads_changed()):
        title = losses.view.titles.get(thread)
        if title and not title.derived:
            left = " ".join(map(losses.text_left, losses.view.thread(thread)))
            if thread in emptied or exposure.has_words_beyond(title.text, left):
                yield title


def threads_to_digest(losses: Losses, exposure: Exposure) -> set[str]:
    """The threads whose digest has the secret, though their own messages that stay don't.

    A digest is written with the known facts in view, so it may have drawn on them. It goes
    unlisted, and upkeep writes it anew from what is left.
    """
    view = losses.view
    is_digest = view.of_role(Digest.role)
    if not is_digest.any():
        return set()
    shared = exposure.shared_words
    found = set()
    for row in np.flatnonzero(is_digest & ((shared > 0) | (exposure.nearness >= THE_SAME))):
        if isinstance(digest := view.items[row], Digest) and digest.id not in losses.gone:
            left = " ".join(map(losses.text_left, view.thread(digest.thread)))
            if not shared[row] or exposure.has_words_beyond(digest.text, left, TELLING):
                found.add(digest.thread)
    for digest in (view.items[row] for row in np.flatnonzero(is_digest)):
        if isinstance(digest, Digest) and exposure.shared_weight(_labels(digest)) >= TELLING:
            left = " ".join(map(_labels, view.thread(digest.thread)))
            if exposure.has_words_beyond(_labels(digest), left, TELLING):
                found.add(digest.thread)
    return found


def _labels(text: Text) -> str:
    return words.all_of(text, besides=["text"])


def staying_facts(name: TopicName, losses: Losses) -> list[Fact]:
    return [losses.view.facts[id] for id in name.facts if id not in losses.gone]


def is_orphan(name: TopicName, losses: Losses) -> bool:
    """Whether a model gave a topic its name for a statement that goes."""
    first = losses.view.facts[name.facts[0]]
    return name.is_a_models and (first.id in losses.gone or losses.is_lost(statements(first)[0]))


def names_that_tell(losses: Losses, exposure: Exposure) -> Iterator[TopicName]:
    """The topics' names that give the secret away, where their other facts don't."""
    for name in losses.topic_names.values():
        if _has_its_words(name, losses, exposure) or _only_fits_what_goes(name, losses):
            yield name


def _has_its_words(name: TopicName, losses: Losses, exposure: Exposure) -> bool:
    """Whether a name has telling words of the secret, which the facts that stay don't.

    A log is named for what all of its entries are, and apps total it by that name. So only a rare
    word counts there. A name that a person gave counts only if the secret was filed under it.
    """
    if exposure.shared_weight(name.text) < TELLING:
        return False
    staying = staying_facts(name, losses)
    if name.is_a_models:
        may_be_from_it = not _is_only_echoed(name, losses) and _is_in_its_project(name, losses)
    else:
        may_be_from_it = len(staying) < len(name.facts)
    is_a_log = any(fact.amount is not None for fact in staying)
    least = rarity.MOST - 0.01 if is_a_log else TELLING
    left = " ".join(_words_left(fact, losses) for fact in staying)
    return bool(staying) and may_be_from_it and exposure.has_words_beyond(name.text, left, least)


def _is_in_its_project(name: TopicName, losses: Losses) -> bool:
    going = (item for item in losses.changed() if isinstance(item, Indexed | Relation))
    return not name.project or any(item.project == name.project for item in going)


def _is_only_echoed(name: TopicName, losses: Losses) -> bool:
    """Whether a name's words go only with later replies, such as one that listed the topics."""
    terms = set(terms_of(name.text))
    named_at = losses.view.facts[name.facts[0]].since
    going = (item for item in losses.changed() if isinstance(item, Indexed))
    having = [item for item in going if not terms.isdisjoint(terms_of(item.text))]
    replies = [item for item in having if isinstance(item, Message) and item.role == "assistant"]
    return bool(having) and len(replies) == len(having) and all(r.at > named_at for r in replies)


def _only_fits_what_goes(name: TopicName, losses: Losses) -> bool:
    """Whether a model's name tells the secret in other words, as "Lung disease" may.

    It was then made for the fact that goes, and is near in meaning to none that stays.
    """
    first = losses.view.facts[name.facts[0]]
    staying = staying_facts(name, losses)
    if not (staying and first.id in losses.gone and name.is_a_models) or first.amount is not None:
        return False
    texts = [name.text, first.text, *(fact.text for fact in staying[:COMPARED])]
    its, lost, *left = (losses.view.embedder.query(text).vector for text in texts)
    nearest = max(float(its @ vector) for vector in left)
    return nearest < UNRELATED and float(its @ lost) > nearest + 0.2


def _words_left(fact: Fact, losses: Losses) -> str:
    quotes = (quote for statement in losses.left(fact) for quote in statement.quotes.values())
    return " ".join([losses.wording(fact), *quotes])


def fields_that_tell(losses: Losses, exposure: Exposure) -> Iterator[tuple[Forgettable, set[str]]]:
    """Each text that is cut and each claim that loses a statement, with the fields that must go.

    Those have telling words of the secret that what is left doesn't. A field that an untouched item
    has too, such as a customer's name, is the app's own label. That item is then a suspect.
    """
    for item, records, left in _partly_lost(losses):
        telling = [
            (place, value)
            for record in records
            for place, value in words.parts(record, besides=_WORDING)
            if exposure.has_words_beyond(words.text_of(value), left, TELLING)
        ]
        places = {place for place, value in telling if not _is_shared(place, value, losses)}
        if isinstance(item, Fact) and item.amount is not None:
            places.discard("value")
            if losses.loses_its_amount(item):
                places |= {"value", "unit"}
        yield item, places


def _partly_lost(losses: Losses) -> Iterator[tuple[Forgettable, Sequence[object], str]]:
    """Each such item, with its records that stay, and the words that are left behind those."""
    for text in map(losses.view.get, list(losses.cuts)):
        if isinstance(text, Text):
            yield text, [text], losses.text_left(text)
    for claim in list(losses.touched()):
        if found := losses.words_lost_and_left(claim):
            wording = losses.wording(claim) if isinstance(claim, Fact) else ""
            yield claim, losses.left(claim), f"{wording} {found[1]}"


def _is_shared(place: str, value: object, losses: Losses) -> bool:
    changing = {item.id for item in (*losses.changed(), *losses.touched())}
    untouched = (
        losses.view.items[row] for id, row in losses.view.rows.items() if id not in changing
    )
    return any((place, value) in words.parts(item, besides=_WORDING) for item in untouched)
