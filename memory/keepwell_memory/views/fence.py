"""What a run with a filter may read, by any way other than a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from keepwell_memory.records import Entity, Item, Message, StoredClaim
from keepwell_memory.views.fields import Condition, FieldIndex
from keepwell_memory.views.search import SearchView

T = TypeVar("T", bound=Item)


@dataclass(frozen=True)
class Fence:
    where: Sequence[Condition] = ()
    thread: str = ""
    """The run's own, which it has in view anyway."""

    def admits(self, item: Item) -> bool:
        """A message must pass the filter. A fact or an edge may also belong nowhere."""
        if (
            not self.where
            or isinstance(item, Entity)
            or getattr(item, "thread", None) == self.thread
        ):
            return True
        if getattr(item, "role", None) == "digest":  # Only all of its conversation could tell.
            return False
        if isinstance(item, StoredClaim):
            said: Any = item.statements or [item]
            labelled = all(each.metadata for each in said)
            return not labelled or any(FieldIndex(said).passing(self.where, or_lacking=True))
        return isinstance(item, Message) and all(FieldIndex([item]).passing(self.where))

    def admits_row(self, view: SearchView, row: int) -> bool:
        is_digest = getattr(item := view.items[row], "role", None) == "digest"
        return (
            bool(view.passing(self.where)[row]) if is_digest and self.where else self.admits(item)
        )

    def admitted(self, items: Iterable[T]) -> list[T]:
        return list(filter(self.admits, items) if self.where else items)
