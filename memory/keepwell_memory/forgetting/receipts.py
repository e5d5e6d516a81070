"""What a caller is told of what was destroyed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from sqlalchemy import select

from keepwell_memory.forgetting.losses import Forgettable
from keepwell_memory.ledger.schema import stale_vectors
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.user_store import UserStore


@dataclass(frozen=True)
class Receipt:
    """What forgetting did or, in a dry run, would do. It has ids and places, and no text."""

    gone: dict[str, list[str]]
    """The ids of what was destroyed whole, by kind. Their vectors went with them."""
    pending: list[str]
    """The threads whose checkpoints are queued to be purged."""
    vectors_pending: bool = False
    """Whether a Chroma server has vectors that are queued to be deleted."""
    edited: list[str] = field(default_factory=list)
    """The ids of what loses only some sentences, its wording, or a field such as `source`."""
    suspects: list[str] = field(default_factory=list)
    """The ids of what is untouched and may give it away, likeliest first."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of these items is listed."""
    cuts: dict[str, list[Span]] = field(default_factory=dict)
    """For each edited message, where in its old text each lost sentence begins and ends."""
    restored: list[str] = field(default_factory=list)
    """The ids of the facts and relations that hold again, since what had ended them goes."""
    more_suspects: int = 0
    """How many less likely ones aren't listed."""
    version: int = field(default=0, compare=False, repr=False)
    """How far the ledger had come."""

    @property
    def ids(self) -> list[str]:
        """The ids of all that was destroyed whole."""
        return [id for ids in self.gone.values() for id in ids]

    def with_suspects(self, reasons: Mapping[str, str]) -> Self:
        """The receipt with more suspects, each with its reason."""
        suspects = list(dict.fromkeys([*reasons, *self.suspects]))
        return replace(self, suspects=suspects, reasons={**self.reasons, **reasons})


def by_kind(gone: Iterable[Forgettable]) -> dict[str, list[str]]:
    """The ids of items, as a receipt has them."""
    ids = defaultdict(list)
    for item in gone:
        ids[item.kind].append(item.id)
    return dict(ids)


def vectors_pending(store: UserStore) -> bool:
    """Has a Chroma server delete what it can, and says whether any of the user's vectors wait."""
    if store.chroma:
        store.chroma.drain()
    with store.read_unchecked() as transaction:
        queued = select(stale_vectors).where(transaction.owns(stale_vectors)).limit(1)
        return bool(transaction.db.execute(queued).all())
