"""One summary for each cluster of old messages that say the same. The originals stay.

The summary is one of the cluster's wordings, and a message joins only if it has the very same
words and numbers. So no model is needed, and nothing that could be asked for is lost.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import regex

from keepwell_memory.records import Message
from keepwell_memory.text.terms import fold, terms_of
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore

FROM_SIZE = 1_000
AGE = timedelta(days=30)
SIMILARITY = 0.9
SMALLEST = 3
TERMS = range(3, 200)
"""A shorter message, such as "Yes, thanks", means what its neighbours make of it."""


def is_worth_it(store: UserStore) -> bool:
    with store.read_unchecked() as transaction:
        return transaction.head.version >= FROM_SIZE


def compress(store: UserStore) -> int:
    """Returns how many messages the new summaries stand for."""
    with store.search() as view:
        old = view["since"] < (datetime.now(UTC) - AGE).timestamp()
        rows = np.flatnonzero(view.live(None) & old & ~view.compressed(originals=True)).tolist()
        said = [(row, m) for row in rows if isinstance(m := view.items[row], Message) and m.spoken]
    # The view's rows only grow, so the slow part can run while others read.
    clusters = [cluster for cluster in _clusters(view, said) if len(cluster) >= SMALLEST]
    summaries = list(map(_summary, clusters))
    with store.write(embed=summaries) as transaction:
        whole = [s for s in summaries if len(transaction.get(s.sources)) == len(s.sources)]
        transaction.put(whole)
    return sum(len(summary.sources) for summary in whole)


def _clusters(view: SearchView, said: list[tuple[int, Message]]) -> Iterator[list[Message]]:
    worded = [(row, message, frozenset(terms_of(message.text))) for row, message in said]
    clusters: dict[int, tuple[frozenset[str], list[Message]]] = {}
    seeds_with: dict[str, list[int]] = defaultdict(list)
    for row, message, words in sorted(worded, key=lambda each: -len(each[2])):
        if len(words) not in TERMS:
            continue
        for seed in min((seeds_with[word] for word in words), key=len)[-200:]:
            has, cluster = clusters[seed]
            if words == has and _alike(view, seed, cluster[0], row, message):
                cluster.append(message)
                break
        else:
            clusters[row] = words, [message]
            for word in words:
                seeds_with[word].append(row)
    return (cluster for _, cluster in clusters.values())


def _alike(view: SearchView, a_row: int, a: Message, b_row: int, b: Message) -> bool:
    passages, starts = view.vectors.passages(np.array([a_row, b_row]))
    first, second = view.vectors[passages[starts]]
    same = (a.role, a.name) == (b.role, b.name) and _words(a.text) == _words(b.text)
    return same and first @ second >= SIMILARITY


def _words(text: str) -> list[str]:
    """In their order. Only a small word at the very start, such as "the", may differ."""
    words = regex.findall(r"\w+", fold(text))
    return words if terms_of(words[0] if words else "") else words[1:]


def _summary(cluster: list[Message]) -> Message:
    fullest, times = cluster[0], sorted(message.at for message in cluster)
    return Message(
        thread="",
        role=fullest.role,
        name=fullest.name,
        text=f"{fullest.text} (said {len(cluster)} times since {times[0].date()})",
        at=times[-1],
        sources=tuple(message.id for message in cluster),
    )
