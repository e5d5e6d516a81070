"""What a run with a filter may read, by any way other than a search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from keepwell_memory.records import (
    Digest,
    Entity,
    Fact,
    Item,
    KeyedValue,
    Message,
    Passage,
    Relation,
    TopicName,
)
from keepwell_memory.views.fields import Condition, FieldIndex
from keepwell_memory.views.search import SearchView

T = TypeVar("T", bound=Item | TopicName)


@dataclass(frozen=True)
class Fence:
    """A run's filter, as it holds for the run's tools."""

    where: Sequence[Condition] = ()
    thread: str = ""
    """The run's own thread, which it has in view anyway."""
    project: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The run's project, to which a keyed value that it puts belongs."""

    def admits(self, item: Item | TopicName) -> bool:
        """Whether the run may read an item.

        A message or a passage must pass the filter. The others may also belong to no project.
        """
        if not self.where:
            return True
        match item:
            case Entity():
                return True
            case Digest():  # Only all of its conversation could tell: see `admits_row`.
                return False
            case Message() if item.thread == self.thread:
                return True
            case Message() | Passage():
                return self._passes([item], or_lacking=False)
            case KeyedValue() | TopicName():
                return self._passes([item], or_lacking=True)
            case Fact() | Relation():
                said = item.statements or [item]
                is_labelled = all(each.metadata for each in said)
                return not is_labelled or self._passes(said, or_lacking=True)
        return item.thread == self.thread

    def admits_row(self, view: SearchView, row: int) -> bool:
        """Whether the run may read a view's row. A digest passes if all of its thread does."""
        item = view.items[row]
        if self.where and isinstance(item, Digest):
            return bool(view.passing(self.where)[row])
        return self.admits(item)

    def admitted(self, items: Iterable[T]) -> list[T]:
        return list(filter(self.admits, items) if self.where else items)

    def _passes(self, items: Sequence[Any], *, or_lacking: bool) -> bool:
        return any(FieldIndex(items).passing(self.where, or_lacking=or_lacking))
