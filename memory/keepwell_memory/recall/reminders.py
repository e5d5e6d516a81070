"""Recall inside a loop: the few places in memory that plainly bear on the step just taken.

Noise makes an agent worse, so most steps get nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from keepwell_memory.recall.clips import Clip
from keepwell_memory.recall.steps import Cue
from keepwell_memory.records import CUT, Fact, Indexed
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import count_tokens, quote
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore

MOST_ITEMS = 8
HEAD_TOKENS = 40
"""For what a line says before its text."""
SOURCE_TOKENS = 120
"""A line may take so many more, so that a long source doesn't crowd out its text."""


class Known(NamedTuple):
    """What the model has already."""

    text: str
    clips: Sequence[Clip]

    def has(self, item: Indexed, span: Span) -> bool:
        """Whether it has most of a piece of an item's text, from that item or from any other."""
        start, end = span
        for clip in self.clips:
            if clip["id"] == item.id and _overlaps(clip.get("spans", [span]), span):
                return True
            if item.id in clip.get("facts", ()):
                return True
        lines = [line.strip() for line in item.text[start:end].splitlines()]
        lacking = [line for line in lines if line not in self.text]
        return 2 * sum(map(len, lacking)) <= sum(map(len, lines))


class _Place(NamedTuple):
    score: float
    item: Indexed
    span: Span
    scope: str | None


def choose(store: UserStore, step: str, known: Known, only: SearchFilter, room: int) -> list[Clip]:
    """Clips of the best places that aren't `known`, as many as fit in `room` tokens."""
    places: list[_Place] = []
    for user, each in store.readable().items():
        with each.search() as view:
            scope = None if user == store.user else user
            allowed = only.allowed(view) & ~view["lesson"]  # Those have a rule of their own.
            places += _places(view, Cue(step, view, allowed), known, scope)

    clips: dict[str, Clip] = {}
    for _, item, (start, end), scope in sorted(places, key=lambda place: -place.score):
        clip = clips.get(item.id) or _clip(item, scope)
        tokens = count_tokens(quote(item.text[start:end])) + (2 if clip["spans"] else HEAD_TOKENS)
        if tokens <= room and not _overlaps(clip["spans"], (start, end)):
            room -= tokens
            clip["spans"] = sorted([*clip["spans"], [start, end]])
            clip["tokens"] += tokens
            clips[item.id] = clip
    return list(clips.values())


def _places(view: SearchView, cue: Cue, known: Known, scope: str | None) -> Iterator[_Place]:
    likely = (view.items[row] for row in cue.likely_rows()[: 3 * MOST_ITEMS])
    for item in islice((item for item in likely if item.text not in known.text), MOST_ITEMS):
        for score, span in cue.places_in(item.text, partial(known.has, item)):
            yield _Place(score, item, span, scope)


def _overlaps(spans: Iterable[Sequence[int]], span: Span) -> bool:
    return any(span[0] < end and start < span[1] for start, end in spans)


def _clip(item: Indexed, scope: str | None) -> Clip:
    clip = Clip(
        kind="message", id=item.id, tokens=SOURCE_TOKENS, spans=[], cuts=item.text.count(CUT)
    )
    if isinstance(item, Fact):
        clip["kind"] = "fact"
    if scope:
        clip["scope"] = scope
    else:
        clip["cited"] = True
    return clip
