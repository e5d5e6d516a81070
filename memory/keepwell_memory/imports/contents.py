"""What the readers of histories find."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from keepwell_memory.imports import times

Given = dict[str, Any]
"""A message, as `record` takes it, and whether it is `dated`.

It may have its `raw` fields, its `owner` in a table, and in a chat `may_be_me` or `is_own_name`.
"""

NO_TEXT = "messages with no text"
OTHER_BRANCH = "messages that were edited away or regenerated"


@dataclass(frozen=True)
class SavedMemory:
    """Something that another assistant noted about the user."""

    text: str
    assistant: str
    at: datetime | None = None
    source: str | None = None
    """The id of the message that led to it."""
    owner: str | None = None
    """The user whose memory it is, in a store that has several users."""


@dataclass
class Contents:
    """The contents of one record."""

    messages: list[Given] = field(default_factory=list)
    title: str | None = None
    memories: list[SavedMemory] = field(default_factory=list)
    edges: list[tuple[str, str, str]] = field(default_factory=list)
    """Each a subject, a relation and an object."""
    snapshot: tuple[datetime, list[SavedMemory]] | None = None
    """All the memories that the assistant had at one time."""
    left_out: Counter[str] = field(default_factory=Counter)

    def say(self, thread: Any, role: str, content: str, at: Any, **more: Any) -> None:
        """Adds a message. `more` has any further fields of `Given`."""
        said = {"id": None, "thread": thread, "role": role, "content": content}
        self.messages.append(said | {"at": times.read(at), "dated": bool(at)} | more)
