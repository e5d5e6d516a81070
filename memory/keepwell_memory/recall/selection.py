"""Filling a token budget with what one query finds in one view."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Any, cast

import numpy as np

from keepwell_memory.recall import describe, excerpts, profile, ranking, search
from keepwell_memory.recall.clips import Clip, Kind, is_in_profile
from keepwell_memory.recall.match import Match
from keepwell_memory.recall.pages import ABOUT_IT, Pages, asked_about
from keepwell_memory.recall.signals import REPEATS
from keepwell_memory.records import CUT, STANDING, Digest, Fact, Indexed, Passage, short_id
from keepwell_memory.text import cues
from keepwell_memory.text.strings import count_tokens, label, quote
from keepwell_memory.views.filters import next_day
from keepwell_memory.views.topics import Part
from keepwell_memory.views.traits import NONE, ROLES
from keepwell_memory.views.vectors import Rows

FIRST_TOKENS, LATER_TOKENS = 220, 90
"""For the text of the first few hits, and of the others, in a budget of 1,000."""
FIRST_FEW = 2
MOST_HITS = 30
LATEST_DIGESTS = 5
LEAST_TOKENS = 360
"""The floor. Any message gets so much of its best hits: a missed answer costs more than noise."""
UNLIKELY, LIKELY = search.PLAINLY, 0.6
"""As the best hit's evidence goes from one to the other, the notes grow to fill their room."""

Ended = Mapping[str, list[str]]
"""By the id of a message, what it stated that no longer holds."""


@dataclass(frozen=True)
class ContextOptions:
    """How a context is to be filled. `MemoryReader.choose` says what each of these means."""

    budget: int
    profile_budget: int | None = None
    weak: bool = False
    earlier: str = ""
    ids: bool = False
    reasons: bool = True
    where: Mapping[str, Any] | None = None
    thread: str = ""
    """The thread that asks."""


def line(item: Indexed, clip: Clip, ended: Ended, at: datetime) -> str:
    """An item as a clip shows it."""
    scope = None if clip["kind"] == "team" else clip.get("scope")
    note = describe.caveat(item, at, ended.get(item.id, ()), scope)
    if "repeated" in clip:
        note += f", {clip['repeated']}"
    text = describe.item(
        item,
        clip["tokens"],
        clip.get("spans", ()),
        note,
        with_topic=not is_in_profile(clip),
        with_id="cited" not in clip,
    )
    if clip["kind"] == "instruction" and isinstance(item, Fact):
        words = next((item.quotes[id] for id in item.sources if id in item.quotes), item.text)
        if words != item.text:
            text += f" (in their words: {quote(words[:300])})"
    if "cited" in clip:
        text += f" [id {label(short_id(item.id))}]"
    return f"{text}\n({clip['more']:,} more left out)" if "more" in clip else text


def _with_questions(match: Match, rows: Iterable[int]) -> Iterator[int]:
    """The rows, and after a reply such as "Yes, twice" the question, if that matches better."""
    for row in rows:
        yield row
        asked = match.view["previous"][row]
        answers = asked != NONE and match.allowed[asked] and match.view["asks"][asked]
        if answers and match.words[asked] > match.words[row] + 0.2:
            yield asked


def _what_it_says(item: Indexed) -> tuple[object, str]:
    """Equal for two items of which one is enough, as for a message and a fact in its words."""
    if not isinstance(item, Fact):
        return item.name, item.text
    says_more = item.on or item.has_named_topic or item.value is not None
    return item.gist if says_more else None, item.text


class Selection:
    """The messages and facts chosen so far."""

    _match: Match

    def __init__(self, options: ContextOptions, scope: str | None, ended: Ended) -> None:
        self._clips: dict[int, Clip] = {}
        self._pages: list[Clip] = []
        self._paged: set[str] = set()
        self._times: dict[int, tuple[float, int]] = {}
        self.options, self._budget = options, options.budget
        self._scope, self._ended = scope, ended
        self._said: set[tuple[object, str]] = set()

    def add_pages(self, match: Match, pages: Pages, room: int) -> int:
        """Adds the pages of the topics that the query is about. Returns their tokens."""
        used = 0
        asked = asked_about(match)
        if asked:  # The less sure that is, the more room is left for the hits.
            room = int(room * np.interp(asked[0][0], (ABOUT_IT, LIKELY), (0.3, 0.8)))
        # Of those that it may be about, the short ones first, or one long page would oust them all.
        maybe = sorted((topic for score, topic in asked if score < LIKELY), key=pages.length)
        for topic in (*(topic for score, topic in asked if score >= LIKELY), *maybe):
            tokens = room - used - 1
            page = pages.page(topic, Part(), tokens)
            if not page.is_whole:  # Then its totals matter most, and the next may still fit.
                tokens = tokens * 2 // 3
                page = pages.page(topic, Part(), tokens)
            is_of_use = page.is_whole or page.has_totals or topic == asked[0][1]
            if page.text and is_of_use and self._paged.isdisjoint(page.ids):
                clip = Clip(kind="page", id=page.ids[0], tokens=tokens, facts=page.ids)
                self._pages.append({**clip, "unread": pages.unread})
                self._paged.update(page.ids)
                used += count_tokens(f"{page.text}\n")
        return used

    def fill(self, match: Match, room: int) -> int:
        """Adds the events and conversations asked about, then the best hits. Returns tokens."""
        self._match, view, query = match, match.view, match.query
        used = self._events(room // 2)
        used += self._digests((room - used) // 2)
        if self._scope:  # A shared scope has no profile of its own.
            standing = np.flatnonzero(match.allowed & (view["importance"] >= STANDING))
            order = np.argsort(-view["importance"][standing], kind="stable")
            used += self._add(standing[order][:MOST_HITS], room // 3)
        ranked = search.rank(match, max(MOST_HITS, min(self._budget // 35, 200)))
        rows = ranked.rows[ranked.parts[ranked.signals.index(REPEATS)] == 0]
        # A question with no topic is better served by the latest.
        wanted = (
            room // 3 if query.is_open else max(LEAST_TOKENS, int(room * self._likelihood(rows)))
        )
        used += self._add(
            _with_questions(match, rows.tolist()), min(wanted, room - used), FIRST_FEW
        )
        for place, row in enumerate(ranked.rows.tolist() if self.options.reasons else ()):
            if (clip := self._clips.get(row)) and "score" not in clip:
                why = ranked.why(place)
                clip["score"] = sum(why.values())
                clip["reasons"] = dict(ranking.reasons(why))
        if query.is_open:
            used += self._latest(room - used)
        return used

    def add_coming_events(self, match: Match, room: int) -> int:
        """Adds what is overdue and the next events, whatever the query and its language."""
        self._match, view = match, match.view
        today = match.query.now.date()
        if cues.AHEAD.search(match.query.text):
            most, days = self._budget // 2, 366
        else:
            most, days = self._budget // 7, 62
        not_over = view["event"] & (view["last_day"] >= today.toordinal())
        ahead = []
        for row in np.flatnonzero(match.allowed & (not_over | (view["deadline"] > 0))).tolist():
            fact = cast(Fact, view.items[row])
            if day := next_day(fact, today, days) or fact.deadline:
                ahead.append((day, row))
        return self._add_all(np.array([row for _, row in sorted(ahead)], np.intp), min(room, most))

    def in_time_order(self) -> list[Clip]:
        return self._pages + [
            self._clips[row] for row in sorted(self._clips, key=self._times.__getitem__)
        ]

    def _likelihood(self, rows: Rows) -> float:
        """From 0 to 1, that more than the best few matter. A kind of question only raises it."""
        match, query = self._match, self._match.query
        if self.options.weak or query.personal or match.speaker.any() or match.days_asked:
            return 1
        # Replies touch on every topic.
        evidence = match.evidence(rows) - 0.2 * match.view["assistant"][rows]
        return float(np.clip((evidence.max(initial=0) - UNLIKELY) / (LIKELY - UNLIKELY), 0, 1))

    def _events(self, room: int) -> int:
        """Adds all the events of a few weeks or, of a longer time, those that bear on the query."""
        match = self._match
        rows = np.flatnonzero(match.events & match.allowed)
        if len(rows) and match.days_asked > 31:
            rows = rows[match.evidence(rows) >= UNLIKELY / 2]
        return self._add_all(rows[np.argsort(-match.plain(rows))], room) if len(rows) else 0

    def _digests(self, room: int) -> int:
        """Adds the digests of the days asked about or, with no topic to search for, the latest."""
        match, view = self._match, self._match.view
        rows = np.flatnonzero(match.allowed & view.of_role(Digest.role))
        rows = rows[np.argsort(-view["since"][rows], kind="stable")]
        if match.query.is_open and not (match.days_asked or match.query.about_me):
            return self._add(rows[:LATEST_DIGESTS], room)
        # A page answers better than the many conversations of its time.
        if self._pages and match.said_then[rows].sum() > 10:
            return 0
        return self._add_all(rows[match.said_then[rows]], room)

    def _add_all(self, rows: Rows, room: int) -> int:
        """Adds as many rows as fit, and has the last say how many didn't."""
        rows = rows[[self._match.view.items[row].id not in self._paged for row in rows]]
        used = self._add(rows, room - profile.COUNT_TOKENS)
        shown = [row for row in rows.tolist() if row in self._clips]
        if used and len(shown) < len(rows):
            self._clips[max(shown, key=self._time)]["more"] = len(rows) - len(shown)
            used += profile.COUNT_TOKENS
        return used

    def _time(self, row: int) -> tuple[float, int]:
        item = self._match.view.items[row]
        if isinstance(item, Fact) and item.on:
            return datetime.combine(item.on, time.min, UTC).timestamp(), row
        return self._match.view["since"][row], row

    def _latest(self, room: int) -> int:
        """Adds the newest facts and then the user's newest messages, for a query with no topic."""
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
        """Adds the rows that fit and say something new. Returns the tokens that they use."""
        used = misses = 0
        for position, row in enumerate(rows):
            item = self._match.view.items[row]
            said = _what_it_says(item)
            if room - used < 15 or misses > 5:
                break
            if said in self._said or row in self._clips or item.id in self._paged:
                continue
            clip = self._clip(row, FIRST_TOKENS if position < in_full else LATER_TOKENS)
            shown = line(item, clip, self._ended, self._match.query.now)
            if used + (cost := count_tokens(shown + "\n")) <= room:
                self._clips[row] = clip
                self._times[row] = self._time(row)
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
        if isinstance(item, Fact | Passage | Digest):  # These are short already.
            tokens = FIRST_TOKENS
        tokens = min(int(tokens * max(1, self._budget / 1000) ** 0.4), most * 2 // 3 + 1)
        if count_tokens(item.text) > tokens:
            clip["spans"] = [list(span) for span in excerpts.choose(self._match, row, tokens)]
        if self._scope:
            clip["scope"] = self._scope
        elif self.options.ids:
            clip["cited"] = True
        if repeated := self._match.view.repeated(row, self._match.groups):
            clip["repeated"] = str(repeated)
        if CUT in item.text:
            clip["cuts"] = item.text.count(CUT)
        return clip
