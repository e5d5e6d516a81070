"""Clips: what to show a model, without its text.

So graph state can keep them, and a checkpoint is no copy of the memories that it used.
"""

from collections.abc import Iterable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from keepwell_memory.records import CUT, GRAPH
from keepwell_memory.views.user_store import UserStore

Kind = Literal[
    "standing", "team", "instruction", "lesson", "topics", "page", "fact", "entity", "message"
]
"""What a clip shows, in the order shown. The first three make up the profile."""


class Clip(TypedDict):
    """Which item to show, which parts of its text, and in how many tokens at most."""

    kind: Kind
    id: str
    tokens: int
    spans: NotRequired[list[list[int]]]
    """Where each part begins and ends, unless it is shown from its start."""
    score: NotRequired[float]
    reasons: NotRequired[dict[str, float]]
    """A hit's reasons. The agent takes these and the score off before it keeps a clip."""
    scope: NotRequired[str]
    """The shared scope that it is from."""
    cuts: NotRequired[int]
    """How much had been forgotten of it when it was chosen."""
    cited: NotRequired[bool]
    """The line ends in a short id."""
    repeated: NotRequired[str]
    """If the message stands for others in the same words, how many there are and since when."""
    more: NotRequired[int]
    """How many others like it didn't fit."""
    facts: NotRequired[list[str]]
    """For a page, the ids of those on it. Its own `id` is the first of them."""
    unread: NotRequired[int]
    """For a page, how many messages were yet to be read."""
    where: NotRequired[dict[str, Any]]
    """For a page or the list of topics, the filter that it was chosen with."""


def is_in_profile(clip: Clip) -> bool:
    """Whether `clip` is shown whatever the query."""
    return clip["kind"] in ("standing", "team", "instruction")


def clip_key(clip: Clip) -> str:
    """What tells a clip from others. An id doesn't: it may be of another scope, or a page's."""
    if clip["kind"] == "page":
        return f"page of {clip['id']}"
    return f"{clip['scope']}/{clip['id']}" if "scope" in clip else clip["id"]


def seen(clips: Iterable[Clip]) -> list[str]:
    """The ids by which forgetting finds those who were shown these clips."""
    ids = []
    for clip in clips:
        if "scope" not in clip:
            ids += [GRAPH] if clip["kind"] == "entity" else clip.get("facts", [clip["id"]])
    return list(dict.fromkeys(ids))


def intact(store: UserStore, clips: Iterable[Clip]) -> list[Clip]:
    """The clips of which nothing has been forgotten since they were chosen."""
    with store.search() as view, store.graph() as graph:

        def is_intact(clip: Clip) -> bool:
            if clip["kind"] == "entity":
                return clip.get("cuts", 0) == graph.forgotten
            if clip["kind"] in ("topics", "page"):
                return all(id in view.facts or view.has_expired(id) for id in clip.get("facts", ()))
            if view.has_expired(clip["id"]):
                return True
            item = view.get(clip["id"])
            return item is not None and clip.get("cuts", 0) == item.text.count(CUT)

        return [clip for clip in clips if "scope" in clip or is_intact(clip)]
