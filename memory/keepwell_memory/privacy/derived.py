"""What a model wrote from words that go: digests, and the names of topics.

Nobody is asked about those. They go unlisted, and upkeep writes them anew from what is left.
"""

from collections import defaultdict

import numpy as np

from keepwell_memory.privacy.exposure import Exposure
from keepwell_memory.privacy.losses import Losses
from keepwell_memory.records import DIGEST, Fact, Message, topic_key
from keepwell_memory.text.terms import terms_of
from keepwell_memory.timelines import statements

TELLING = 1.5
"""The weight of a word such as "divorce". A year or "assistant", as in any digest, has less."""
THE_SAME = 0.7
"""The cosine from which a digest is taken to tell the same in other words."""


def threads_to_digest(losses: Losses, exposure: Exposure) -> set[str]:
    """Those whose digest has the secret, though their own messages that stay don't.

    A digest is written with the known facts in view, so it may have drawn on them.
    """
    view, found = losses.view, set()
    if not (is_digest := view.of_role("digest")).any():
        return set()
    words, near = exposure.shared_words(), exposure.nearness()
    for row in np.flatnonzero(is_digest & ((words > 0) | (near >= THE_SAME))).tolist():
        if isinstance(digest := view.items[row], Message) and digest.id not in losses.gone:
            thread = digest.thread.removeprefix(DIGEST)
            left = " ".join(map(losses.text_left, view.thread(thread)))
            if not words[row] or exposure.has_words_beyond(digest.text, left, TELLING):
                found.add(thread)
    return found


def facts_to_refile(losses: Losses, exposure: Exposure) -> list[list[Fact]]:
    """The facts that stay of each topic whose name goes.

    It does if the fact that it was made for goes, or it has the secret's words. It stays if what
    is left has all of its words.
    """
    topics: dict[str, list[Fact]] = defaultdict(list)
    for fact in losses.view.facts.values():
        if fact.topic_from == "model":
            topics[topic_key(fact.topic)].append(fact)
    found = []
    for facts in topics.values():
        first, staying = (
            min(facts, key=lambda f: f.since),
            [f for f in facts if f.id not in losses.gone],
        )
        is_orphan = first.id in losses.gone or losses.is_lost(statements(first)[0])
        if staying and (is_orphan or exposure.shared_weight(first.topic)):
            left = " ".join(f"{losses.wording(fact)} {_quotes(losses, fact)}" for fact in staying)
            is_unfounded = is_orphan and not {*terms_of(first.topic)} <= {*terms_of(left)}
            if is_unfounded or exposure.has_words_beyond(first.topic, left):
                found.append(staying)
    return found


def _quotes(losses: Losses, fact: Fact) -> str:
    return " ".join(quote for each in losses.left(fact) for quote in each.quotes.values())
