"""What ranking knows of each row, whatever the query."""

import math

from keepwell_memory.records import Fact, Message
from keepwell_memory.text import cues

NONE = -1
ROLES = ("fact", "user", "assistant", "tool", "system", "document", "store")
LINKS = ("previous", "next", "thread", "speaker")
COLUMNS = {
    **dict.fromkeys(("since", "until", "importance", "like_a_preference", "length"), float),
    **dict.fromkeys((*LINKS, "day", "position", "novelty", "uses", "serial", "role"), int),
    **dict.fromkeys(("fact", "assistant", "reply", "event", "asks", "ends_asking"), bool),
    **dict.fromkeys(("prefers", "personal", "did", "has_time", "own", "tool"), bool),
}


def of(item: Message | Fact) -> dict[str, float]:
    """The columns that follow from the item alone."""
    if isinstance(item, Message):
        at, importance, users = item.at, 0.5, item.role == "user"
        until = item.until.timestamp() if item.until else math.inf
    else:
        ends = [end.timestamp() for end in (item.until, item.expires) if end]
        at, until, importance = item.since, min(ends, default=math.inf), item.importance
        users = not item.finding
    opening = item.text[:2000]
    lower = opening.lower()
    return {
        "since": at.timestamp(),
        "until": -math.inf if item.aside else until,
        "serial": item.serial if isinstance(item, Message) else 0,
        "day": at.toordinal(),
        "importance": importance,
        "fact": isinstance(item, Fact),
        "assistant": isinstance(item, Message) and item.role == "assistant",
        "tool": isinstance(item, Message) and item.role == "tool",
        "role": ROLES.index(item.role if isinstance(item, Message) else "fact"),
        "length": len(item.text),
        "own": users,
        "reply": isinstance(item, Message) and item.role in ("assistant", "tool"),
        "event": isinstance(item, Fact) and bool(item.on),
        "asks": "?" in opening or "？" in opening,
        "ends_asking": item.text.rstrip('" \n').endswith(("?", "？")),
        "prefers": users and bool(cues.PREFERS.search(lower)),
        "personal": users and bool(cues.PERSONAL.search(lower)),
        "did": users and bool(cues.DID.search(lower)),
        "has_time": bool(cues.TIME.search(lower)),
    }
