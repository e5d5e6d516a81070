"""The records of the entity graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, ClassVar

from keepwell_memory.records.ids import new_id
from keepwell_memory.records.statements import StoredClaim
from keepwell_memory.records.words import Holds, Id
from keepwell_memory.text import names

STATED = "relate"
"""The origin of an edge that the user or the app has stated."""
MODEL = "model"
"""The origin of an edge that a model has read from a text."""


@dataclass(frozen=True, slots=True)
class Dispute:
    """A user has said that an edge no longer holds, but a manifest or a shared scope has it."""

    by: Id
    """The user's id."""
    at: datetime
    source: Id
    """The id of the message that says so. Empty if a client said it for them."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Relation(StoredClaim):
    """An edge from a dependant to what it needs, or any other link between two entities."""

    kind: ClassVar[str] = "relation"

    subject: Annotated[str, Holds.NAME]
    relation: Annotated[str, Holds.NAME]
    object: Annotated[str, Holds.NAME]
    origins: Annotated[Mapping[str, float], Holds.ID] = field(hash=False)
    """Who holds that it is so, and how surely: `relate`, a model, or what was ingested."""
    starts: datetime | None = None
    """When it began to hold, if that isn't when it was said."""
    disputed: Annotated[Dispute | None, Holds.ID] = field(default=None, compare=False)
    """Filled in when it is read."""
    statements: Annotated[tuple["Relation", ...], Holds.RECORDS] = field(
        default=(), compare=False, repr=False
    )
    """One statement for each source. Empty if the edge is its own only statement."""

    @property
    def confidence(self) -> float:
        return max(self.origins.values())

    @property
    def is_a_manifests(self) -> bool:
        """Whether a manifest has stated the edge. Such a statement has no time of being said."""
        return any(not each.stated for each in self.statements or [self])

    @property
    def gist(self) -> str:
        """Equal for two edges that say the same, however they are spelt."""
        return f"{names.key(self.subject)} {names.verb(self.relation)} {names.key(self.object)}"

    @property
    def slot(self) -> str:
        return self._in_project(self.gist)


@dataclass(frozen=True, kw_only=True, slots=True)
class Entity:
    """A thing that relations connect, under the first spelling seen."""

    kind: ClassVar[str] = "entity"

    id: Id = field(default_factory=new_id)
    name: Annotated[str, Holds.NAME]
    type: Annotated[str | None, Holds.LABEL] = None
    properties: Annotated[Mapping[str, str], Holds.VALUE] = field(default_factory=dict, hash=False)
    same_as: Annotated[str | None, Holds.NAME] = None
    """The name of the entity that it is merged into. An alias is such an entity."""
    distinct: bool = False
    """A manifest or the user has settled what it is. Two of these never merge by themselves."""
    aliases: Annotated[tuple[str, ...], Holds.LABEL] = ()
    """Filled in when it is read."""

    @property
    def slot(self) -> str:
        return names.key(self.name)
