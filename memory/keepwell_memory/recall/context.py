"""Choosing what a model should be reminded of within a token budget, and writing it out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from typing import get_args

import numpy as np

from keepwell_memory import validation
from keepwell_memory.recall import describe, excerpts, profile, ranking, search
from keepwell_memory.recall.clips import Clip, Kind, clip_key
from keepwell_memory.recall.match import Match
from keepwell_memory.records import CUT, STANDING, Fact, Message, short_id
from keepwell_memory.text.strings import count_tokens, label, quote
from keepwell_memory.views.filters import Only
from keepwell_memory.views.query import is_follow_up
from keepwell_memory.views.traits import NONE, ROLES
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Rows

FIRST_TOKENS, LATER_TOKENS = 220, 90
"""For the text of the first few hits, and of the others, in a budget of 1,000."""
FIRST_FEW = 2
MOST_HITS = 30
MOST_ENTITIES = 5
LEAST_TOKENS = 360
"""The floor. Any message gets so much of its best hits: a missed answer costs more than noise."""
UNLIKELY, LIKELY = 0.35, 0.6
"""As the best hit's evidence goes from one to the other, the notes grow to fill their room."""

Ended = Mapping[str, list[str]]
"""By the id of a message, what it stated that no longer holds."""


@dataclass(frozen=True)
class Wishes:
    """`choose` in reader.py says what each of these means."""

    budget: int
    profile_budget: int | None = None
    weak: bool = False
    earlier: str = ""
    ids: bool = False
    reasons: bool = True


def choose(store: UserStore, query: str, only: Only, wishes: Wishes) -> list[Clip]:
    """In the order shown: the profile, facts, the entities named, then messages by time."""
    at, budget = only.as_of or store.now(), wishes.budget
    room = budget // 2 if wishes.profile_budget is None else wishes.profile_budget
    clips, used = choose_profile(store, only, room, ids=wishes.ids)
    used = used if wishes.profile_budget is None else 0
    exclude = {*only.exclude, *(clip["id"] for clip in clips)}
    queries = [query] if any(map(str.isalnum, query)) else []
    if wishes.earlier and is_follow_up(query, store.embedder):
        queries.append(validation.query(f"{wishes.earlier} {query}"))
    if replace(only, as_of=None, exclude=()) == search.ANYTHING:  # No filter can reach an edge.
        entities, taken = _entities(store, " ".join(queries), (budget - used) * 3 // 4, at, exclude)
        clips, used = clips + entities, used + taken
    stores = store.readable()
    for count, (user, each) in enumerate(stores.items()):
        own, room = user == store.user, (budget - used) // (len(stores) - count)
        selection = _Selection(wishes, None if own else user, _ended(each, at))
        for number, text in enumerate(queries, 1):
            # The message's own hits come first, and leave a third for those of the turn before.
            share = room if number == len(queries) else room * 2 // 3
            with search.matching(
                each, text, replace(only, exclude=exclude if own else ())
            ) as match:
                taken = selection.fill(match, share) if match else 0
            used, room = used + taken, room - taken
        clips += selection.in_time_order()
    return sorted(clips, key=lambda clip: get_args(Kind).index(clip["kind"]))


def choose_profile(
    store: UserStore, only: Only, room: int, *, ids: bool = False
) -> tuple[list[Clip], int]:
    """A filter on metadata leaves out only the facts that belong elsewhere."""
    at = only.as_of or store.now()
    with store.search() as view:
        allowed = replace(only, where=(), exclude=()).allowed(view)
        allowed &= view.fields.passing(only.where, or_lacking=True)
        return profile.choose(
            view, allowed, room, ids, lambda fact, clip: _line(fact, clip, {}, at)
        )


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
    line += f" [id {label(short_id(item.id))}]" if "cited" in clip else ""
    return f"{line}\n({clip['more']:,} more left out)" if "more" in clip else line


def _ended(store: UserStore, at: datetime) -> Ended:
    with store.search() as view, store.graph() as graph:
        ended = defaultdict(list, view.outdated(at))
        for edge in graph.ended.values():
            if edge.since <= at and not edge.holds(at):
                for source in set(edge.sources) - {edge.ended_by}:
                    ended[source].append(f"{edge.subject} {edge.relation} {edge.object}")
        return dict(ended)


def _entities(
    store: UserStore, query: str, room: int, at: datetime, exclude: set[str]
) -> tuple[list[Clip], int]:
    """The entities that the query names, and the tokens that they take."""
    clips, used = [], 0
    with store.graph() as graph:
        cuts = graph.forgotten
    with store.combined_graph() as combined:
        named = combined.named_in(query, first_names=True)
        named = [entity for entity in named if entity.id not in exclude][:MOST_ENTITIES]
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

    _match: Match

    def __init__(self, wishes: Wishes, scope: str | None, ended: Ended) -> None:
        self._clips: dict[int, Clip] = {}
        self._times: dict[int, tuple[float, int]] = {}
        self._wishes, self._budget, self._scope, self._ended = wishes, wishes.budget, scope, ended
        self._said: set[tuple[object, str]] = set()

    def fill(self, match: Match, room: int) -> int:
        """The events asked about, then the best hits. Returns their tokens."""
        self._match, view, query = match, match.view, match.query
        used = self._events(room // 2)
        if self._scope:  # A shared scope has no profile of its own.
            standing = np.flatnonzero(match.allowed & (view["importance"] >= STANDING))
            order = np.argsort(-view["importance"][standing], kind="stable")
            used += self._add(standing[order][:MOST_HITS], room // 3)
        ranked = search.rank(match, max(MOST_HITS, min(self._budget // 35, 200)))
        rows = ranked.rows[ranked.parts[ranked.signals.index(search.REPEATS)] == 0]
        # A question with no topic is better served by the latest.
        wanted = (
            room // 3 if query.is_open else max(LEAST_TOKENS, int(room * self._likelihood(rows)))
        )
        used += self._add(
            _with_questions(match, rows.tolist()), min(wanted, room - used), FIRST_FEW
        )
        for place, row in enumerate(ranked.rows.tolist() if self._wishes.reasons else ()):
            if (clip := self._clips.get(row)) and "score" not in clip:
                why = ranked.why(place)
                clip["score"], clip["reasons"] = sum(why.values()), dict(ranking.reasons(why))
        return used + (self._latest(room - used) if query.is_open else 0)

    def in_time_order(self) -> list[Clip]:
        return [self._clips[row] for row in sorted(self._clips, key=self._times.__getitem__)]

    def _likelihood(self, rows: Rows) -> float:
        """From 0 to 1, that more than the best few matter. A kind of question only raises it."""
        match, query = self._match, self._match.query
        if self._wishes.weak or query.personal or match.speaker.any() or match.days_asked:
            return 1
        # Replies touch on every topic.
        evidence = match.evidence(rows) - 0.2 * match.view["assistant"][rows]
        return float(np.clip((evidence.max(initial=0) - UNLIKELY) / (LIKELY - UNLIKELY), 0, 1))

    def _events(self, room: int) -> int:
        """Of a few weeks, all of them. Of a longer time, those that bear on the query."""
        match = self._match
        rows = np.flatnonzero(match.events & match.allowed)
        if len(rows) and match.days_asked > 31:
            rows = rows[match.evidence(rows) >= UNLIKELY / 2]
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
            if said in self._said or row in self._clips:
                continue
            clip = self._clip(row, FIRST_TOKENS if position < in_full else LATER_TOKENS)
            line = _line(item, clip, self._ended, self._match.query.now)
            if used + (cost := count_tokens(line + "\n")) <= room:
                self._clips[row], self._times[row] = clip, self._time(row)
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
        elif self._wishes.ids:
            clip["cited"] = True
        if CUT in item.text:
            clip["cuts"] = item.text.count(CUT)
        return clip
