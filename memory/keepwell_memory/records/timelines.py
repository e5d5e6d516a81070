"""What holds when, as one function of the statements that are left.

Statements are taken in the order in which they were made, so the order of reading doesn't matter.
One that says what already holds adds to it. Any other begins a new claim, and ends its rivals:
the one with the same key, and those that a statement says it replaces. It ends them when it
starts, which may be later than it was said, or earlier.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import chain, groupby
from typing import Any, TypeVar

from keepwell_memory.records.facts import Fact
from keepwell_memory.records.graph import Relation
from keepwell_memory.records.ids import new_id
from keepwell_memory.records.lessons import Lesson
from keepwell_memory.records.statements import Ending

C = TypeVar("C", bound=Fact | Relation)
Matter = tuple[str, str]
"""A slot and a gist, which are equal for statements that say the same."""
_NEVER = datetime.min.replace(tzinfo=UTC)


def statements(claim: C) -> tuple[C, ...]:
    """The claim as each source stated it, each time."""
    computed: dict[str, Any] = {"until": None, "ended_by": None, "endings": (), "formerly": ()}
    if isinstance(claim, Fact):
        computed |= {"revises": None, "rivals": (), "updates": {}}
        computed |= {"skipped": (), "succeeded_on": None}
    if isinstance(claim, Lesson):
        computed["copies"] = ()
    said: Any = claim.statements or [replace(claim, id="", **computed)]
    return tuple(chain.from_iterable(map(_unfolded, said)))


def restated(claim: C, said: Iterable[Any], endings: Iterable[Ending] | None = None) -> C:
    """A claim with other statements, and perhaps other endings. It is yet to be settled."""
    changes: Any = {
        "statements": tuple(said),
        "endings": claim.endings if endings is None else tuple(endings),
    }
    return replace(claim, **changes)


def amended(fact: Fact, **fields: Any) -> Fact:
    """A fact with these fields in every statement. It is yet to be settled."""
    return restated(fact, (replace(each, **fields) for each in statements(fact)))


def settle(stored: Sequence[C], new: Sequence[C] = ()) -> tuple[list[C], dict[str, C]]:
    """The claims that the statements of all of these come to, and the one that each is now in.

    A claim keeps the id of a stored one that had its statements, if it can.
    """
    walk = _Walk([*sorted(stored, key=lambda claim: claim.until is None), *new])
    known = {claim.id: claim for claim in stored}
    free = set(walk.homes)
    for period in walk.periods:
        ids = sorted((id for id in period.given if id in free), key=lambda id: id not in known)
        period.id = ids[0] if ids else new_id()
        free.discard(period.id)
    claims = {period.id: period.claim(known, walk.rivals_of(period)) for period in walk.periods}
    return list(claims.values()), {id: claims[period.id] for id, period in walk.homes.items()}


class _Walk:
    """Goes through the statements and endings of some claims in time order, and finds periods."""

    def __init__(self, given: Sequence[Any]) -> None:
        self.periods: list[_Period] = []
        self.homes: dict[str, _Period] = {}
        """By the id of each given claim, the first period that has one of its statements."""
        self._latest: dict[str, _Period] = {}
        said = {claim.id: statements(claim) for claim in given}
        self._matters = {id: (its[0].slot, its[0].gist) for id, its in said.items()}
        former = {id: self._matters[claim.id] for claim in given for id in claim.formerly}
        self._matters = former | self._matters
        self._rivals: dict[Matter, dict[Matter, datetime]] = defaultdict(dict)
        """For each matter its rivals, each with the time up to which they exclude each other."""
        for claim in given:
            for statement in said[claim.id]:
                self._note_rival(statement, self._matters[claim.id])

        events = [(each, c.id) for c in given for each in (*said[c.id], *c.endings)]
        events.sort(key=lambda pair: (pair[0].time, pair[0].serial, isinstance(pair[0], Ending)))
        idle = []
        for event, id in events:
            take = self._take_ending if isinstance(event, Ending) else self._take_statement
            if event.aside or not take(event, id):
                idle.append((event, id))
        for event, id in idle:  # They count for nothing now, and may again.
            home = self.homes.get(id) or self._begin(id)
            if isinstance(event, Ending):
                home.endings.append(event)
            else:
                home.statements.append(event)
        self._firsts = {period.matter: period for period in reversed(self.periods)}

    def rivals_of(self, period: "_Period") -> tuple[str, ...]:
        return tuple(sorted(self._firsts[matter].id for matter in self._rivals[period.matter]))

    def _note_rival(self, statement: Any, matter: Matter) -> None:
        other = self._replaced_by(statement)
        if other and other != matter:
            up_to = _NEVER if statement.aside else statement.contested or statement.since
            up_to = max(up_to, self._rivals[matter].get(other, _NEVER))
            self._rivals[matter][other] = self._rivals[other][matter] = up_to

    def _take_ending(self, ending: Any, id: str) -> bool:
        """Ends the period that holds, and says whether there was one."""
        period = self._holding(self._matters[id], ending.at)
        if not period or ending.withdrawn:
            return False
        if ending.only_on:
            period.endings.append(ending)
            return True
        period.end(ending)
        if ending.at < period.begins:  # The change is called off, so what it was to end goes on.
            for earlier in period.ends:
                earlier.until = earlier.succeeded_on = None
                self._latest[earlier.matter[0]] = earlier
        return True

    def _take_statement(self, statement: Any, id: str) -> bool:
        """Adds to the period that holds or begins one, and ends its rivals. It always counts."""
        matter, at = self._matters[id], statement.since
        slot = matter[0]
        period = self._holding(matter, at)
        rivals = [rival for rival, up_to in self._rivals[matter].items() if at <= up_to]
        ended = [held for rival in rivals if (held := self._holding(rival, at))]
        if period and self._replaced_by(statement) == matter and period.statements[0].since < at:
            ended.append(period)  # The statement corrects only the spelling.
            period = None
        if not period:
            last = self._latest.get(slot)
            period = self._latest[slot] = self._begin(id)
            if last:
                period.take_over(last, statement)
        for rival in ended:
            period.take_over(rival, statement)
            period.revises = period.revises or rival
        self.homes.setdefault(id, period)
        period.add(statement, id)
        return True

    def _begin(self, id: str) -> "_Period":
        period = _Period(self._matters[id], given=[id])
        self.periods.append(period)
        self.homes.setdefault(id, period)
        return period

    def _holding(self, matter: Matter, at: datetime) -> "_Period | None":
        period = self._latest.get(matter[0])
        # What an announced change is to end still holds.
        candidates = [period, *period.ends] if period else []
        return next((each for each in candidates if each.matter == matter and each.holds(at)), None)

    def _replaced_by(self, said: Fact | Relation) -> Matter | None:
        return self._matters.get(said.replaces or "") if isinstance(said, Fact) else None


@dataclass(eq=False)
class _Period:
    """A claim in the making."""

    matter: Matter
    given: list[str]
    """The ids of the claims that its statements are from."""
    id: str = ""
    statements: list[Any] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    origins: dict[str, float] = field(default_factory=dict)
    """Who still holds an edge, and how surely."""
    until: datetime | None = None
    ended_by: str | None = None
    revises: "_Period | None" = None
    ends: "list[_Period]" = field(default_factory=list)
    """The periods that end where this one begins."""
    succeeded_on: date | None = None

    @property
    def begins(self) -> datetime:
        return _start(self.statements[0])

    def holds(self, at: datetime) -> bool:
        """Whether it hasn't ended by then, though it may be yet to begin."""
        expires = getattr(self.statements[-1], "expires", None)
        return all(end is None or at < end for end in (self.until, expires))

    def take_over(self, other: "_Period", statement: Fact | Relation) -> None:
        """Ends another period where a statement of this one begins, and what that was to end."""
        start = _start(statement)
        for each in (other, *other.ends):
            if each is not self and each.holds(statement.since):
                each.until = min(start, each.until or start)
                if isinstance(statement, Fact) and statement.repeats:
                    day = (each.statements[0] if statement.moves else statement).first_day
                    each.succeeded_on = min(day, each.succeeded_on or date.max)
                self.ends.append(each)

    def skipped(self) -> tuple[date, ...]:
        """The days that are left out of it, or were left out of its earlier versions."""
        versions = [self]
        for version in versions:
            versions += [earlier for earlier in version.ends if earlier not in versions]
        endings = (each for version in versions for each in version.endings)
        days = {each.only_on for each in endings if not (each.aside or each.withdrawn)}
        return tuple(sorted(filter(None, days)))

    def add(self, said: Fact | Relation, id: str) -> None:
        self.statements.append(said)
        self.given.append(id)
        for origin, sure in said.origins.items() if isinstance(said, Relation) else ():
            self.origins[origin] = max(sure, self.origins.get(origin, 0))

    def end(self, ending: Ending) -> None:
        self.endings.append(ending)
        left = {who: sure for who, sure in self.origins.items() if who not in ending.origins}
        if ending.origins and left:
            self.origins = left
        else:
            self.until = ending.at
            self.ended_by = ending.sources[0] if ending.sources else None

    def claim(self, stored: dict[str, Any], rivals: tuple[str, ...]) -> Any:
        """The period as a claim: its first statement, with what the others add."""
        said = [each for each in self.statements if not each.aside] or self.statements
        sources = _once(id for each in said for id in each.sources)
        former = (
            id for was in _once(self.given) if was in stored for id in (*stored[was].formerly, was)
        )
        is_plain = len(self.statements) == 1 and not any(each.origins for each in self.endings)
        is_plain = is_plain and _start(said[0]) == said[0].since
        claim = replace(
            said[0],
            id=self.id,
            since=_start(said[0]),
            until=self.until,
            ended_by=self.ended_by,
            sources=sources,
            quotes={id: quote for each in reversed(said) for id, quote in each.quotes.items()},
            standalone=bool(sources) and any(each.stated and not each.sources for each in said),
            stated=tuple(sorted({time for each in said for time in each.stated})),
            metadata={name: value for each in said for name, value in each.metadata.items()},
            formerly=tuple(id for id in _once(former) if id != self.id),
            statements=() if is_plain else tuple(_folded(self.statements)),
            endings=tuple(self.endings),
        )
        if isinstance(claim, Relation):
            return replace(claim, origins=self.origins or claim.origins)
        before = [stored[id] for id in _once(self.given) if id in stored]
        if isinstance(claim, Lesson):
            lessons = (each for each in before if isinstance(each, Lesson))
            claim = replace(claim, copies=_once(key for each in lessons for key in each.copies))
        updates = {name: value for each in before for name, value in each.updates.items()}
        labelled = [each for each in said if each.category]
        labelled = [each for each in labelled if each.is_standing] or labelled[::-1]
        filed = next((each for each in reversed(said) if each.has_named_topic), said[0])
        return replace(
            claim,
            topic=filed.topic,
            topic_from=filed.topic_from,
            review=said[-1].review,
            category=labelled[0].category if labelled else None,
            importance=max(each.importance for each in said),
            tags=_once(tag for each in said for tag in each.tags),
            source=next((each.source for each in reversed(said) if each.source), None),
            expires=said[-1].expires,
            deadline=next((each.deadline for each in reversed(said) if each.deadline), None),
            skipped=self.skipped() if said[0].repeats or said[0].yearly else (),
            succeeded_on=self.succeeded_on,
            changeable=all(each.changeable for each in said),
            revises=self.revises.id if self.revises else None,
            rivals=rivals,
            metadata=claim.metadata | updates,
            updates=updates,
        )


def _start(statement: Fact | Relation) -> datetime:
    return getattr(statement, "starts", None) or statement.since


def _folded(said: list[Any]) -> Iterable[Any]:
    """Of statements that differ only in time: the first, and the rest as one with their times."""

    def timeless(statement: Any) -> tuple[Any, str | None]:
        return replace(statement, since=None), getattr(statement, "replaces", None)

    for _, run in groupby(said, timeless):
        first, *rest = run
        yield first
        if rest and first.stated:
            yield replace(rest[-1], stated=tuple(each.since for each in rest))
        else:
            yield from rest


def _unfolded(statement: Any) -> list[Any]:
    """One statement for each time that `_folded` has put into this one."""
    if len(statement.stated) <= 1:
        return [statement]
    return [replace(statement, since=at, stated=(at,)) for at in statement.stated]


def _once(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))
