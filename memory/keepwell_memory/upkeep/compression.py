"""One summary for each cluster of old messages that say the same. The originals stay.

The summary is one of the cluster's wordings, and a message joins only if it has the very same
words and numbers. So no model is needed, and nothing that could be asked for is lost.
"""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import regex

from keepwell_memory.records import Message
from keepwell_memory.text.terms import fold, terms_of
from keepwell_memory.views.user_store import UserStore

FROM_SIZE = 1_000
AGE = timedelta(days=30)
SMALLEST = 3
TERMS = range(3, 200)
"""A shorter message, such as "Yes, thanks", means what its neighbours make of it."""
_WORD = regex.compile(r"\w+|[^\w\s](?=\s?\d)")


def is_worth_it(store: UserStore) -> bool:
    with store.read_unchecked() as transaction:
        return transaction.head.version >= FROM_SIZE


def compress(store: UserStore) -> int:
    """Returns how many messages the new summaries stand for."""
    with store.search() as view:
        old = view["since"] < (datetime.now(UTC) - AGE).timestamp()
        rows = np.flatnonzero(view.live(None) & old & ~view.compressed(originals=True)).tolist()
        said = [m for row in rows if isinstance(m := view.items[row], Message) and m.spoken]
    summaries = list(map(_summary, _clusters(said)))
    with store.write(embed=summaries) as transaction:
        whole = [s for s in summaries if len(transaction.get(s.sources)) == len(s.sources)]
        transaction.put(whole)
    return sum(len(summary.sources) for summary in whole)


def _clusters(said: list[Message]) -> list[list[Message]]:
    clusters = defaultdict(list)
    for message in said:
        if len(terms := frozenset(terms_of(message.text))) in TERMS:  # Emoji are among them.
            clusters[message.role, message.name, terms, _words(message.text)].append(message)
    return [cluster for cluster in clusters.values() if len(cluster) >= SMALLEST]


def _words(text: str) -> tuple[str, ...]:
    """In order, and numbers with their signs. Only an article at the very start may differ."""
    words = tuple(_WORD.findall(fold(text)))
    return words[1:] if words[:1] in (("the",), ("a",)) else words


def _summary(cluster: list[Message]) -> Message:
    fullest = max(cluster, key=lambda message: len(message.text))
    times = sorted(message.at for message in cluster)
    return Message(
        thread="",
        role=fullest.role,
        name=fullest.name,
        text=f"{fullest.text} (said {len(cluster)} times since {times[0].date()})",
        at=times[-1],
        sources=tuple(message.id for message in cluster),
    )
