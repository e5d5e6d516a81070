"""What ranking knows of each row, whatever the query."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.records import Fact, Indexed, Lesson
from keepwell_memory.text.wording import FLAGS

NONE = -1
ROLES = (
    "fact",
    "user",
    "assistant",
    "tool",
    "system",
    "document",
    "store",
    "digest",
    "participant",
)
LINKS = ("previous", "next", "thread", "speaker", "topic")
_OF_THE_ITEM = (
    "since",
    "until",
    "importance",
    "length",
    "day",
    "serial",
    "role",
    "own",
    "event",
    "ends_asking",
    "lesson",
)
COLUMNS = {
    **dict.fromkeys(("since", "until", "importance", "like_a_preference", "length"), float),
    **dict.fromkeys((*LINKS, "day", "position", "novelty", "uses", "serial", "role"), int),
    **dict.fromkeys(("happened", "last_day", "deadline"), int),
    **dict.fromkeys(("fact", "assistant", "tool", "reply", "event", "own", "ends_asking"), bool),
    **dict.fromkeys(("repeats", "lesson"), bool),
    **dict.fromkeys(FLAGS, bool),
    **dict.fromkeys(("amount", "unit", "tags"), object),
}
_ROLE = {role: number for number, role in enumerate(ROLES)}


def of(items: Sequence[Indexed]) -> dict[str, NDArray[Any]]:
    """The columns that follow from the items alone."""
    columns = dict(zip(_OF_THE_ITEM, np.array(list(map(_of, items))).T, strict=True))
    columns |= {role: columns["role"] == _ROLE[role] for role in ("fact", "assistant", "tool")}
    return columns | {"reply": columns["assistant"] | columns["tool"]}


def of_wordings(wordings: Sequence[bytes], own: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The columns of the texts' flags. What one says of its writer counts in the user's `own`."""
    flags = np.array([wording[1] for wording in wordings])
    columns = {name: flags >> bit & 1 for bit, name in enumerate(FLAGS)}
    return columns | {name: columns[name] * own for name in ("prefers", "did")}


def _of(item: Indexed) -> tuple[float, ...]:
    """An item's values for the columns of `_OF_THE_ITEM`."""
    if isinstance(item, Fact):
        at, importance = item.since, item.importance
        ends = min(filter(None, (item.until, item.expires)), default=None)
        serial, role = 0, "fact"
        is_own = not item.finding
        is_event = bool(item.on)
    else:
        at, importance = item.at, 0.5
        ends = item.until
        serial, role = item.serial, item.role
        is_own = role == "user"
        is_event = False
    until = ends.timestamp() if ends else math.inf
    return (
        at.timestamp(),
        -math.inf if item.aside else until,
        importance,
        len(item.text),
        at.toordinal(),
        serial,
        _ROLE[role],
        is_own,
        is_event,
        item.text.rstrip('" \n').endswith(("?", "？")),
        isinstance(item, Lesson),
    )
