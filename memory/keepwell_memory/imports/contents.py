"""What the readers of histories find."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

NO_TEXT = "messages with no text"
OTHER_BRANCH = "messages that were edited away or regenerated"


@dataclass(frozen=True)
class Said:
    """A message as a file gives it. Its fields are checked when it becomes a record."""

    thread: Any
    role: str
    text: str
    at: Any
    """The message's time, in any form that `times.read` takes."""
    id: Any = None
    name: Any = None
    title: Any = None
    """The title of its conversation."""
    has_own_time: bool = True
    """False if `at` is the time of its conversation, or of another message."""
    owner: Any = None
    """The user whose row it is, in a table that has several users."""
    may_be_me: bool = False
    """Whether it is from a chat between people that doesn't say which of them is the user."""
    is_own_name: bool = False
    """Whether `name` is the user's name in a chat between people."""
    raw: Mapping[str, Any] = field(default_factory=dict)
    """A plain message's fields as they are in the file."""
    formerly: Mapping[str, str] = field(default_factory=dict)
    """The `thread` or `text` that earlier releases read, so that it isn't imported twice."""


@dataclass(frozen=True)
class SavedMemory:
    """Something that another assistant noted about the user."""

    text: str
    assistant: str
    at: datetime | None = None
    source: str | None = None
    """The id of the message that led to it."""
    owner: Any = None
    """The user whose memory it is, in a store that has several users."""
    expires: datetime | None = None


@dataclass(frozen=True)
class Snapshot:
    """All the memories that an assistant had at one time."""

    at: datetime
    memories: list[SavedMemory]


@dataclass(frozen=True)
class Edge:
    """A relation in another store's graph."""

    subject: str
    relation: str
    object: str


@dataclass(frozen=True)
class LeftOut:
    """Something that is not imported on purpose, such as a notice or a picture."""

    kind: str
    count: int = 1


Finding = Said | SavedMemory | Snapshot | Edge | LeftOut
