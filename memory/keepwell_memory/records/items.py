"""The rows of the ledger, and what is known of any of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, ClassVar

from keepwell_memory.records.facts import Fact
from keepwell_memory.records.graph import MODEL, Entity, Relation
from keepwell_memory.records.ids import new_id
from keepwell_memory.records.lessons import Lesson
from keepwell_memory.records.statements import Ending, StoredClaim
from keepwell_memory.records.texts import KeyedValue, Message, Text, Title
from keepwell_memory.records.words import Holds, Id, Ids, OptionalId


@dataclass(frozen=True, kw_only=True, slots=True)
class Shown:
    """A note that a thread was shown some items, so its checkpoints may hold their text."""

    kind: ClassVar[str] = "shown"

    id: Id = field(default_factory=new_id)
    thread: Id
    ids: Ids
    at: datetime | None = None

    @property
    def slot(self) -> str:
        return self.thread


@dataclass(frozen=True, slots=True)
class Forgotten:
    """All that is left of an item that has been destroyed."""

    id: Id
    kind: Id
    thread: Annotated[bytes | None, Holds.ID] = None
    """For a message, the digest of its thread."""
    parent: OptionalId = None
    """For a message, where in its thread's tree it stood."""
    expired: bool = False
    """The item was only too old to keep. That is no secret, so its id may be used again."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Proposal:
    """A statement that a model has read or made, on its way to the judge. It is never stored."""

    statement: Annotated[Fact | Relation | Ending, Holds.RECORDS]
    grounds: Annotated[str, Holds.DETAIL] = ""
    """If the statement has no source, all that the model had to go by."""
    client: bool = False
    """A client made the statement on the user's behalf, as over MCP."""
    ends: OptionalId = None
    """The id of the stored fact or relation that it ends or replaces."""
    correction: bool = False
    """The model was asked to correct that one, so whether it ends isn't in question."""
    restates: OptionalId = None
    """The id of the stored fact that it is said to repeat."""
    uses: Ids = ()
    """The ids of the known facts without which its words can't be understood."""
    types: Annotated[Mapping[str, str], Holds.LABEL] = field(default_factory=dict, hash=False)
    """The types of an edge's ends, by name."""
    besides: Annotated[tuple[str, ...], Holds.AS_IS] = ()
    """The texts of the other facts that the model saves in this turn, so it is none of those."""


Indexed = Text | Fact
"""What is embedded, and found by recall."""
Item = Indexed | Relation | Entity | Title | Shown
"""A row of the ledger. Its `slot` is what it is looked up by: a thread, a key, an edge, a name."""


def searchable(item: Indexed) -> str:
    """The text by which an item is embedded and indexed. Its speaker, topic or call counts."""
    if isinstance(item, Lesson):
        return f"{item.text}\n{item.seen}" if item.seen else item.text
    if isinstance(item, Fact):
        return f"{item.topic}: {item.text}" if item.has_named_topic else item.text
    text = f"{item.name}: {item.text}" if item.name else item.text
    if isinstance(item, Message) and item.call and item.source:
        return f"{text}\n{item.source}"
    return text


def last_said(item: Item) -> float | None:
    """The time from which an item's age counts.

    None for a passage, which never grows too old, and for what goes with its sources.
    """
    if isinstance(item, Message | KeyedValue):
        return item.at.timestamp()
    if isinstance(item, StoredClaim) and item.stated and (item.standalone or not item.sources):
        return item.stated[-1].timestamp()
    return None


def is_the_models_own(claim: Fact | Relation) -> bool:
    """Whether only a model holds a claim. Then it may correct that without the user's words."""
    return claim.finding if isinstance(claim, Fact) else set(claim.origins) == {MODEL}
