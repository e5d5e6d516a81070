"""What facts and relations share: each is computed from statements that it holds, or has ended."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Annotated, Any, ClassVar

from keepwell_memory.records.ids import new_id, project_of
from keepwell_memory.records.words import Holds, Id, Ids, Metadata, OptionalId


@dataclass(frozen=True, kw_only=True, slots=True)
class Statement:
    """What a message said, or an app: that something holds, or that it no longer does."""

    sources: Ids = ()
    """The ids of messages, or the paths of manifests."""
    quotes: Annotated[Mapping[str, str], Holds.LABEL] = field(default_factory=dict, hash=False)
    """For each source, the words that stated it, where they are known."""
    aside: bool = False
    """All of its sources are set aside, so it holds at no time."""
    serial: int = field(default=0, compare=False, repr=False)
    """Orders statements that have the same time."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Ending(Statement):
    """The statement that a fact or a relation no longer holds."""

    kind: ClassVar[str] = "ending"

    at: datetime
    origins: Ids = ()
    """If only these let go of an edge, which others may still hold."""
    withdrawn: bool = False
    """`reinstate` has taken it back. It is kept, so that no older export brings it in again."""
    only_on: date | None = None
    """The day on which a fact that repeats is skipped. Such an ending ends nothing."""

    @property
    def time(self) -> datetime:
        return self.at


@dataclass(frozen=True, kw_only=True, slots=True)
class StoredClaim(Statement):
    """Something that holds from `since` up to, but not at, `until`.

    It is computed from its `statements` and `endings`, and those of its rivals: see timelines.py.
    """

    id: Id = field(default_factory=new_id)
    since: datetime
    until: datetime | None = None
    standalone: bool = False
    """The claim was also stated with no source, so it doesn't rest on its sources alone."""
    stated: tuple[datetime, ...] = field(default=(), compare=False)
    """Each time that it was stated, in order. A manifest's edge has none."""
    ended_by: OptionalId = None
    """The id of the message that said that it no longer holds."""
    metadata: Metadata = field(default_factory=dict, hash=False)
    """The app's own, to filter by."""
    project: Metadata = field(default_factory=dict, hash=False)
    """The fields of its metadata within which keys and duplicates are compared."""
    endings: Annotated[tuple[Ending, ...], Holds.RECORDS] = field(
        default=(), compare=False, repr=False
    )
    """Each time that it was said to have ended."""
    formerly: Ids = field(default=(), compare=False, repr=False)
    """The ids of the claims that it was split from, or joined with."""

    @property
    def time(self) -> datetime:
        return self.since

    def holds(self, at: datetime) -> bool:
        return not self.aside and self.since <= at and (self.until is None or at < self.until)

    def is_of(self, project: Mapping[str, Any]) -> bool:
        """Whether the claim is a project's. With none of its own, its metadata says."""
        return (self.project or project_of(self.metadata, project)) == project

    def _in_project(self, slot: str) -> str:
        return f"{json.dumps(self.project, sort_keys=True)} {slot}" if self.project else slot
