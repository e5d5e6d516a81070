"""Choosing what a model should be reminded of within a token budget, and writing it out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time
from itertools import compress
from typing import get_args

import numpy as np

from keepwell_memory.recall import describe, excerpts, profile, relevance, search
from keepwell_memory.recall.clips import Clip, Kind, clip_key
from keepwell_memory.recall.match import Match
from keepwell_memory.records import CUT, STANDING, Fact, Message
from keepwell_memory.text.strings import count_tokens, quote
from keepwell_memory.views.filters import Only
from keepwell_memory.views.traits import NONE, ROLES
from keepwell_memory.views.user_store import UserStore

FIRST_TOKENS, LATER_TOKENS = 220, 90
"""For the text of the first few hits, and of the others, in a budget of 1,000."""
FIRST_FEW = 2
MOST_HITS = 30
MOST_ENTITIES = 5

Ended = Mapping[str, list[str]]
"""By the id of a message, what it stated that no longer holds."""


def choose(
    store: UserStore, query: str, budget: int, profile_budget: int | None, only: Only, weak: bool
) -> list[Clip]:
    """In the order shown: the profile, facts, the entities named, then messages by time."""
    at = only.as_of or store.now()
    room = budget // 2 if profile_budget is None else profile_budget
    clips, used = choose_profile(store, only, room)
    used = used if profile_budget is None else 0
    exclude = {*only.exclude, *(clip["id"] for clip in clips)}
    if replace(only, as_of=None, exclude=()) == search.ANYTHING:  # No filter can reach an edge.
        entities, taken = _entities(store, query, (budget - used) * 3 // 4, at)
        clips, used = clips + entities, used + taken
    stores = store.readable()
    for count, (user, each) in enumerate(stores.items()):
        own, room = user == store.user, (budget - used) // (len(stores) - count)
        with search.matching(each, query, replace(only, exclude=exclude if own else ())) as match:
            if match:
                selection = _Selection(match, budget, None if own else user, _ended(each, at))
                used += selection.fill(room, weak)
                clips += selection.in_time_order()
    return sorted(clips, key=lambda clip: get_args(Kind).index(clip["kind"]))


def choose_profile(store: UserStore, only: Only, room: int) -> tuple[list[Clip], int]:
    """A filter on metadata leaves out only the facts that belong elsewhere."""
    at = only.as_of or store.now()
    with store.search() as view:
        allowed = replace(only, where=(), exclude=()).allowed(view)
        allowed &= view.fields.passing(only.where, or_lacking=True)
        return profile.choose(view, allowed, room, lambda fact, clip: _line(fact, clip, {}, at))


def render(store: UserStore, clips: Sequence[Clip], as_of: datetime | None) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    if not clips:
        return {}
    store = store.pinned()
    at, lines = as_of or store.now(), dict.fromkeys(map(clip_key, clips), "")
    if entities := [clip for clip in clips if clip["kind"] == "entity"]:
        with store.combined_graph() as graph:
            for clip in entities:
                if name := graph.name_of(clip["id"]):
                    lines[clip["id"]] = describe.entity(
                        graph, graph.resolve(name), at, clip["tokens"]
                    )
    for user, each in store.readable().items():
        with each.search() as view:
            live, ended = view.live(as_of), _ended(each, at)
            for clip in (c for c in clips if c.get("scope", store.user) == user):
                if (
                    (row := view.rows.get(clip["id"])) is not None
                    and live[row]
                    and each.fence.admits(view.items[row])
                ):
                    lines[clip_key(clip)] = _line(view.items[row], clip, ended, at)
    return {id: line for id, line in lines.items() if line}


def _line(item: Message | Fact, clip: Clip, ended: Ended, at: datetime) -> str:
    note = describe.caveat(item, at, ended.get(item.id, ()), clip.get("scope"))
    line = describe.item(item, clip["tokens"], clip.get("spans", ()), note)
    if clip["kind"] == "instruction" and isinstance(item, Fact):
        words = next((item.quotes[id] for id in item.sources if id in item.quotes), item.text)
        line += f" (in their words: {quote(words[:300])})" if words != item.text else ""
    return f"{line}\n({clip['more']:,} more left out)" if "more" in clip else line


def _ended(store: UserStore, at: datetime) -> Ended:
    with store.search() as view, store.graph() as graph:
        ended = defaultdict(list, view.outdated(at))
        for edge in graph.ended.values():
            if edge.since <= at and not edge.holds(at):
                for source in set(edge.sources) - {edge.ended_by}:
                    ended[source].append(f"{edge.subject} {edge.relation} {edge.object}")
        return dict(ended)


def _entities(store: UserStore, query: str, room: int, at: datetime) -> tuple[list[Clip], int]:
    """The entities that the query names, and the tokens that they take."""
    clips, used = [], 0
    with store.graph() as graph:
        cuts = graph.forgotten
    with store.combined_graph() as combined:
        named = combined.named_in(query, first_names=True)[:MOST_ENTITIES]
        for count, entity in enumerate(named):
            tokens = (room - used) // (len(named) - count)
            text = describe.entity(combined, entity, at, tokens - 1)
            if text and (cost := count_tokens(text + "\n")) <= tokens:
                clips.append(Clip(kind="entity", id=entity.id, tokens=tokens - 1, cuts=cuts))
                used += cost
    return clips, used


def _with_questions(match: Match, rows: Iterable[int]) -> Iterator[int]:
    """After a reply that matches less than its question, such as "Yes, twice", the question."""
    for row in rows:
        yield row
        asked = match.view["previous"][row]
        answers = asked != NONE and match.allowed[asked] and match.view["asks"][asked]
        if answers and match.words[asked] > match.words[row] + 0.2:
            yield asked


class _Selection:
    """The messages and facts chosen so far."""

    def __init__(self, match: Match, budget: int, scope: str | None, ended: Ended) -> None:
        self._clips: dict[int, Clip] = {}
        self._match, self._budget, self._scope = match, budget, scope
        self._ended = ended
        self._said: set[tuple[object, str]] = set()

    def fill(self, room: int, weak: bool) -> int:
        """The events asked about, then what bears on the query. Returns their tokens."""
        match, view = self._match, self._match.view
        used = self._events(room // 2)
        if self._scope:  # A shared scope has no profile of its own.
            standing = np.flatnonzero(match.allowed & (view["importance"] >= STANDING))
            order = np.argsort(-view["importance"][standing], kind="stable")
            used += self._add(standing[order][:MOST_HITS], room // 3)
        hits = search.search(match, max(MOST_HITS, min(self._budget // 40, 200)))
        found = {view.rows[hit.id]: hit for hit in hits if search.REPEATS not in hit.why}
        rows = np.array(list(found), int)
        relevant = compress(rows, relevance.relevant(match, rows) | weak)
        used += self._add(_with_questions(match, relevant), room - used, FIRST_FEW)
        for row in found.keys() & self._clips.keys():
            self._clips[row]["score"] = found[row].score
            self._clips[row]["reasons"] = dict(found[row].reasons)
        return used + (self._latest(room - used) if match.query.is_open else 0)

    def in_time_order(self) -> list[Clip]:
        return [self._clips[row] for row in sorted(self._clips, key=self._time)]

    def _events(self, room: int) -> int:
        """Of a few weeks, all of them. Of a longer time, those that bear on the query."""
        match = self._match
        rows = np.flatnonzero(match.events & match.allowed)
        if len(rows) and match.days_asked > 31:
            rows = rows[relevance.evidence(match, rows) >= relevance.EACH]
        if not len(rows):
            return 0
        used = self._add(rows[np.argsort(-match.plain(rows))], room - profile.COUNT_TOKENS)
        shown = [row for row in rows.tolist() if row in self._clips]
        if shown and len(shown) < len(rows):
            self._clips[max(shown, key=self._time)]["more"] = len(rows) - len(shown)
            used += profile.COUNT_TOKENS
        return used

    def _time(self, row: int) -> tuple[float, int]:
        item = self._match.view.items[row]
        if isinstance(item, Fact) and item.on:
            return datetime.combine(item.on, time.min, UTC).timestamp(), row
        return self._match.view["since"][row], row

    def _latest(self, room: int) -> int:
        """With no topic to search for, the newest facts and then the user's newest messages."""
        view, allowed = self._match.view, self._match.allowed
        rows = np.flatnonzero(allowed)
        rows = rows[np.lexsort((-rows, -view["since"][rows]))]
        used = 0
        if self._match.query.about_me:
            used = self._add(rows[view["fact"][rows]][:MOST_HITS], room * 2 // 3)
            rows = rows[~view["ends_asking"][rows]]
        said = rows[view["role"][rows] == ROLES.index("user")]
        return used + self._add(said[:MOST_HITS], room - used)

    def _add(self, rows: Iterable[int], room: int, in_full: int = 0) -> int:
        """Takes those that fit and say something new. Returns the tokens that they use."""
        used = misses = 0
        for position, row in enumerate(rows):
            item = self._match.view.items[row]
            said = getattr(item, "name", None) or getattr(item, "on", None), item.text
            if room - used < 15 or misses > 5:
                break
            if said in self._said:
                continue
            clip = self._clip(row, FIRST_TOKENS if position < in_full else LATER_TOKENS)
            line = _line(item, clip, self._ended, self._match.query.now)
            if used + (cost := count_tokens(line + "\n")) <= room:
                self._clips[row] = clip
                self._said.add(said)
                used += cost
            else:
                misses += 1
        return used

    def _clip(self, row: int, tokens: int) -> Clip:
        item = self._match.view.items[row]
        kind: Kind = "fact" if isinstance(item, Fact) else "message"
        most = self._budget // 2
        clip = Clip(kind=kind, id=item.id, tokens=most)
        if kind == "fact" or getattr(item, "role", "") == "document":  # These are short already.
            tokens = FIRST_TOKENS
        tokens = min(int(tokens * max(1, self._budget / 1000) ** 0.4), most * 2 // 3 + 1)
        if count_tokens(item.text) > tokens:
            clip["spans"] = [list(span) for span in excerpts.choose(self._match, row, tokens)]
        if self._scope:
            clip["scope"] = self._scope
        if CUT in item.text:
            clip["cuts"] = item.text.count(CUT)
        return clip
