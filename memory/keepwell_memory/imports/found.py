"""What the readers of histories find."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

Given = dict[str, Any]
"""A message, as the dict that `record` takes."""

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


@dataclass
class Found:
    """The contents of one record."""

    messages: list[Given] = field(default_factory=list)
    title: str | None = None
    memories: list[SavedMemory] = field(default_factory=list)
    snapshot: tuple[datetime, list[SavedMemory]] | None = None
    """All the memories that the assistant had at one time."""
    left_out: Counter[str] = field(default_factory=Counter)
