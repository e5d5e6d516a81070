"""The records of the entity graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from keepwell_memory.records.ids import new_id
from keepwell_memory.records.statements import StoredClaim
from keepwell_memory.records.words import Holds, Id
from keepwell_memory.text import names

STATED = "relate"
"""The origin of an edge that the user or the app has stated."""
MODEL = "model"
"""The origin of an edge that a model has read from a text."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Relation(StoredClaim):
    """An edge from a dependant to what it needs, or any other link between two entities."""

    kind: ClassVar[str] = "relation"

    subject: Annotated[str, Holds.NAME]
    relation: Annotated[str, Holds.NAME]
    object: Annotated[str, Holds.NAME]
    origins: Annotated[Mapping[str, float], Holds.ID] = field(hash=False)
    """Who holds that it is so, and how surely: `relate`, a model, or what was ingested."""
    statements: Annotated[tuple["Relation", ...], Holds.RECORDS] = field(
        default=(), compare=False, repr=False
    )
    """One statement for each source. Empty if the edge is its own only statement."""

    @property
    def confidence(self) -> float:
        return max(self.origins.values())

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
