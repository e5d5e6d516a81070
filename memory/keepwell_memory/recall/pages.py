"""A topic's page, written out by code. So each line is a fact, and forgetting it is exact."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from heapq import nlargest
from statistics import fmean
from typing import NamedTuple

import numpy as np

from keepwell_memory.recall import describe
from keepwell_memory.recall.match import Match
from keepwell_memory.records import Fact, short_id, topic_key
from keepwell_memory.text.strings import count_tokens, excerpt, label, listing, quote
from keepwell_memory.views import topics, versions
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.topics import Part, Topic, Total
from keepwell_memory.views.vectors import Mask, Rows, best

LINE_TOKENS = 260
EARLIER = 12
"""How many earlier values a line gives."""
EARLIER_TEXTS = 2
MOST_PAGES = 5
WEIGHED, BEST_FEW = 60, 3
"""So many facts are weighed by meaning, and as many by words. A topic counts by its best few."""
ABOUT_IT, NEARLY_AS_MUCH = 0.3, 0.7
"""A query is about a topic from this evidence, and from this share of the likeliest topic's."""


class Page(NamedTuple):
    """A topic's page, as far as it fits."""

    text: str
    ids: list[str]
    """The ids of the facts that it shows."""
    is_whole: bool = True
    has_totals: bool = False


def topic_list(found: Sequence[Topic], tokens: int) -> str:
    lines = [f"{quote(topic.name)} ({topic.count:,})" for topic in found]
    shown = listing(lines, tokens - 12 - min(len(lines), tokens // 10)).replace("\n", ", ")
    return f"Topics, each with how many facts it has: {shown}" if found else ""


def asked_about(match: Match) -> list[tuple[float, str]]:
    """The topics that a query seems to be about, each after its evidence. The likeliest first."""
    view, allowed = match.view, match.allowed & match.view["fact"]
    worded = np.flatnonzero(allowed & (match.words > 0))
    near = view.vectors.scan(match.direction, WEIGHED, allowed)
    rows = np.union1d(near, worded[best(match.words[worded], WEIGHED)])
    # A long log can crowd out all but one of a topic's facts, and that alone would flatter it.
    for score, name in _scored_topics(match, rows):
        if score >= ABOUT_IT:
            rows = np.union1d(rows, topics.rows_of(view, allowed, name, Part())[:BEST_FEW])
    scored = _scored_topics(match, rows)
    enough = max(ABOUT_IT, NEARLY_AS_MUCH * scored[0][0]) if scored else 0
    return [(score, name) for score, name in scored[:MOST_PAGES] if score >= enough]


def _scored_topics(match: Match, rows: Rows) -> list[tuple[float, str]]:
    """The topics of some facts, each after the mean evidence of its best few. The best first."""
    if not len(rows):
        return []
    evidence = match.evidence(rows) + 0.1 * (match.prefers[rows] & match.query.wants_advice)
    found = defaultdict(list)
    for fact, each in zip(topics.facts(match.view, rows), evidence.tolist(), strict=True):
        if fact.has_named_topic:
            found[topic_key(fact.topic)].append(each)
    scored = ((fmean(nlargest(BEST_FEW, its)), name) for name, its in found.items())
    return sorted(scored, reverse=True)


@dataclass(frozen=True)
class Pages:
    """Writes the pages of the `allowed` facts of a view."""

    view: SearchView
    allowed: Mask
    at: datetime
    cited: bool
    """Each line ends in a short id."""
    unread: int
    _totalled: dict[tuple[str, Part], list[str]] = field(default_factory=dict, init=False)
    """A page that is too long is written again, shorter, and its totals stay the same."""

    def length(self, topic: str) -> int:
        return len(topics.rows_of(self.view, self.allowed, topic, Part()))

    def page(
        self,
        topic: str,
        part: Part,
        tokens: int,
        offset: int = 0,
        among: Collection[str] | None = None,
    ) -> Page:
        """A topic's totals, and its newest facts after the first `offset`, if `among` some ids."""
        rows = topics.rows_of(self.view, self.allowed, topic, part)
        if not len(rows):
            return Page("", [])
        newest = topics.facts(self.view, rows[::-1][offset : offset + tokens // 10])
        name = topics.facts(self.view, rows[:1])[0].topic
        count = self.view["own"][rows].sum()
        head = [f"The topic {quote(name)}, and its facts that hold ({count:,}):"]
        if self.unread:
            head.append(describe.incomplete(self.unread))
        if (topic, part) not in self._totalled:
            self._totalled[topic, part] = list(self._totals(rows, part))
        if totals := listing(self._totalled[topic, part], tokens * 2 // 3):
            head.append(totals)
        room = tokens - count_tokens("\n".join(head)) - 20
        lines: list[str] = []
        ids: list[str] = []
        for fact, earlier in self._with_earlier_values(newest):
            line = self._line(fact, earlier)
            room -= count_tokens(f"{line}\n")
            if room < 0 or (among and fact.id not in among):
                break
            lines.insert(0, line)
            ids += [each.id for each in (fact, *earlier)]
        shown = offset + len(lines)
        if shown < len(rows):
            head.append(f"({len(rows) - shown:,} older ones left out, from the offset {shown} on)")
        text = "\n".join([*head, *lines]) if lines else ""
        return Page(text, ids, is_whole=shown >= len(rows), has_totals=bool(totals))

    def _totals(self, rows: Rows, part: Part) -> Iterator[str]:
        having = topics.with_amounts(self.view, rows)
        # A model dates each entry of a log. Its other amounts are goals and the like.
        is_a_log = self.view["event"][having].any() or any(
            fact.topic_from != "model" for fact in topics.facts(self.view, having[:1])
        )
        is_a_log = is_a_log or any(f.occasion for f in topics.facts(self.view, rows[:1]) if f.on)
        is_several = len(having) > 1 or self.view["repeats"][having].any()
        has_a_gap = self.view["event"][np.setdiff1d(rows, having)].any()
        if not (part.by or ((is_several or has_a_gap) and is_a_log)):
            return
        entries = topics.entries(self.view, rows, part, self.at.date())
        days = [each.day for each in entries if each.amount is not None or not len(having)]
        if not days:
            return
        whole = topics.totals(entries, replace(part, by=None))
        first = date.fromordinal(min(days))
        last = date.fromordinal(max(days))
        sums = "; ".join(_total(each) for each in whole if each.count) or "unknown"
        yield f"Total from {first} to {last}: {sums}."
        if whole[0].missing:
            yield f"Facts that have no amount, and aren't in it: {whole[0].missing:,}."
        groups = topics.totals(entries, replace(part, by=part.by or "tag"))
        groups = [each for each in groups if each.count]
        if part.by or len({each.group for each in groups}) > 1:
            for each in groups:
                lacking = f", and {each.missing:,} with no amount" if each.missing else ""
                yield f"  {label(each.group or 'untagged')}: {_total(each)}{lacking}"

    def _with_earlier_values(self, facts: list[Fact]) -> Iterator[tuple[Fact, list[Fact]]]:
        changed = [fact for fact in facts if (fact.key or fact.revises) and not fact.repeats]
        ended = np.flatnonzero(self.view["fact"] & (self.view["until"] <= self.at.timestamp()))
        old = [self.view.items[row] for row in ended] if changed else []
        histories = versions.histories([*(f for f in old if isinstance(f, Fact)), *changed])
        by_latest = {history[0].id: history for history in histories}
        for fact in facts:
            earlier = by_latest.get(fact.id, [])[1 : 1 + EARLIER]
            if fact.value is None:  # Its text says it all, and that takes more room.
                yield fact, earlier[:EARLIER_TEXTS][::-1]
            else:
                yield fact, [each for each in reversed(earlier) if each.value is not None]

    def _line(self, fact: Fact, earlier: list[Fact]) -> str:
        caveat = describe.caveat(fact, self.at, (), None)
        line = describe.item(fact, LINE_TOKENS, caveat=caveat, with_topic=False)
        if earlier:
            values = (f"{_briefly(each, fact)} from {each.since.date()}" for each in earlier)
            line += f" (before: {', '.join(values)})"
        return f"{line} [id {label(short_id(fact.id))}]" if self.cited else line


def _briefly(earlier: Fact, latest: Fact) -> str:
    return quote(excerpt(earlier.text, 30)) if latest.value is None else describe.value(earlier)


def _total(total: Total) -> str:
    if not (total.total or total.unit):
        return f"{total.count:,} facts"
    mean = f", mean {total.total / total.count:.2f}" if total.count > 1 else ""
    return f"{describe.amount(total.total, total.unit)} (count {total.count:,}{mean})"
