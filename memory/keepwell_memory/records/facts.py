"""Facts, and the names of the topics that they are filed under."""

import json
import math
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, Self

from dateutil.relativedelta import relativedelta

from keepwell_memory.records import recurrence
from keepwell_memory.records.ids import new_id, project_of
from keepwell_memory.records.statements import StoredClaim
from keepwell_memory.records.words import Holds, Id, Ids, Metadata, OptionalId
from keepwell_memory.text import amounts, formulas
from keepwell_memory.text.strings import normalize

STANDING = 0.7
"""The importance from which a fact is in the profile."""
ALWAYS = 0.9
"""The importance that is given to a constraint, an instruction, or what is to be kept in mind."""
HEALTH, INSTRUCTION = "health", "instruction"
"""The categories that the profile treats apart."""
UNNAMED = "Unnamed topic "
"""Begins the name of a topic that has lost its own, until upkeep gives it another."""
DAY = 86_400
STALE_AFTER = timedelta(days=30)

_WHAT_IT_SAYS = (
    *("text", "key", "value", "unit", "formula", "occasion", "kept_apart"),
    *("on", "yearly", "repeats"),
)


def topic_key(name: str) -> str:
    """Equal for two spellings of one topic."""
    return " ".join(normalize("NFKC", name).casefold().split())


@dataclass(frozen=True, kw_only=True, slots=True)
class Fact(StoredClaim):
    """Something that is so. A finding came from the assistant or a tool, and not from the user."""

    kind: ClassVar[str] = "fact"

    text: Annotated[str, Holds.TEXT]
    key: Annotated[str | None, Holds.LABEL] = None
    category: Annotated[str | None, Holds.LABEL] = None
    importance: float = 0.5
    tags: Annotated[tuple[str, ...], Holds.LABEL] = ()
    topic: Annotated[str, Holds.LABEL] = ""
    """The name of the page that the fact is on. If none is given, its category's."""
    topic_from: Literal["app", "model", "category"] = field(default="app", repr=False)
    """Who named the topic."""
    value: Annotated[Any, Holds.VALUE] = field(default=None, hash=False)
    """Any JSON value. A number is an amount, which counts in its topic's total."""
    unit: Annotated[str | None, Holds.LABEL] = None
    formula: Annotated[str | None, Holds.LABEL] = None
    """How the amount was worked out, such as "6 * 42 * 1.2"."""
    occasion: OptionalId = field(default=None, repr=False)
    """Keeps an amount apart from another in the same words: the id of its first message."""
    kept_apart: OptionalId = field(default=None, repr=False)
    """Keeps an ended fact apart from one in the same words, whose topic was merged with its own."""
    source: Annotated[str | None, Holds.DETAIL] = None
    """Where the text came from: a URL, or the call that a tool's result answers."""
    expires: datetime | None = None
    finding: bool = False
    changeable: bool = False
    """The fact may stop being true without anyone saying so, like an address."""
    review: datetime | None = None
    """For what is temporary and has no known end, when it leaves the profile."""
    on: date | None = None
    """For an event, the day on which it happened or will."""
    through: date | None = None
    """An event's last day, if it lasts several."""
    yearly: bool = False
    """The event comes again each year, like a birthday."""
    repeats: Annotated[str | None, Holds.LABEL] = None
    """An RFC 5545 rule that begins at `on`. An amount counts once for each of its days so far."""
    skipped: tuple[date, ...] = ()
    """The days of that rule on which it doesn't happen."""
    succeeded_on: date | None = field(default=None, repr=False)
    """The first day of what has replaced it, if that repeats too."""
    starts: datetime | None = None
    """When it begins to hold, if that isn't when it was said. What it replaces holds until then."""
    deadline: date | None = None
    """The day by which it must be done. `due` is the same."""
    revises: OptionalId = None
    """The id of the fact that it took the place of, where no key says so."""
    statements: Annotated[tuple["Fact", ...], Holds.RECORDS] = field(
        default=(), compare=False, repr=False
    )
    """One statement for each source. Empty if the fact is its own only statement."""
    replaces: OptionalId = field(default=None, compare=False, repr=False)
    """Of a statement: the id of a fact that can't hold together with it. The later one wins."""
    moves: bool = field(default=False, compare=False, repr=False)
    """Of a statement: it puts right the days of what repeats, so none of the old ones counts."""
    contested: datetime | None = field(default=None, compare=False, repr=False)
    """When the replaced fact was last confirmed, if that was after this statement."""
    updates: Metadata = field(default_factory=dict, compare=False, repr=False)
    """The metadata that `update` has set, which is no statement's."""
    rivals: Ids = field(default=(), compare=False, repr=False)
    """The ids of the facts that it replaces, or that replace it."""

    def __post_init__(self) -> None:
        if not self.topic or self.topic_from == "category":
            object.__setattr__(self, "topic", (self.category or "other").capitalize())
            object.__setattr__(self, "topic_from", "category")
        if self.value is None:
            object.__setattr__(self, "formula", None)
        if self.amount is not None and not self.occasion:
            object.__setattr__(self, "occasion", self.sources[0] if self.sources else new_id())

    # What it says

    @property
    def has_named_topic(self) -> bool:
        return self.topic_from != "category"

    @property
    def amount(self) -> Decimal | None:
        """The fact's value, if that is a number."""
        return amounts.of(self.value)

    @property
    def numbers(self) -> list[Decimal]:
        """The fact's amount, and the numbers that it was worked out from."""
        if self.amount is None:
            return []
        return [self.amount, *formulas.numbers(self.formula or "")]

    @property
    def is_an_entry(self) -> bool:
        """Whether it is one thing bought or paid. Another in the same words is a second one."""
        return self.amount is not None and not (self.key or self.repeats)

    @property
    def gist(self) -> str:
        """Equal for two facts that say the same."""
        gist = " ".join(self.text.casefold().split()).rstrip(".")
        if self.amount is not None:
            occasion = self.occasion if self.is_an_entry else ""
            gist += f" = {self.amount.normalize()} {self.unit} {occasion}"
        elif self.value is not None:
            gist += f" = {json.dumps(self.value, sort_keys=True)}"
        if self.kept_apart:
            gist += f" as {self.kept_apart}"
        if self.has_named_topic and not self.key:
            gist += f" in {topic_key(self.topic)}"
        if self.repeats:
            gist += f" {self.repeats}"
        elif self.on and not self.yearly:
            gist += f" on {self.on}"
        return gist

    @property
    def slot(self) -> str:
        """What the fact is about. Findings have their own, so none supersedes the user's words."""
        about = f"key {self.key.casefold()}" if self.key else f"text {self.gist}"
        return self._in_project(f"finding {about}" if self.finding else about)

    def shares_words_with(self, other: "Fact") -> bool:
        """Whether two facts quote the same part of a message."""
        pairs = ((mine, other.quotes[id]) for id, mine in self.quotes.items() if id in other.quotes)
        return any(mine in theirs or theirs in mine for mine, theirs in pairs)

    # When it holds

    def holds(self, at: datetime) -> bool:
        return StoredClaim.holds(self, at) and (self.expires is None or at < self.expires)

    @property
    def day(self) -> date:
        """The day on which it happened, or else was said."""
        return self.on or self.since.date()

    @property
    def due(self) -> date | None:
        """The day by which it must be done. It is overdue after that, until it is ended."""
        return self.deadline

    @property
    def rule(self) -> str | None:
        """The rule by which it repeats, if it does."""
        if self.on and self.yearly and not self.repeats:
            return recurrence.yearly(self.on)
        return self.repeats if self.on else None

    @property
    def first_day(self) -> date:
        """The day from which what repeats counts."""
        return max(self.day, self.starts.date()) if self.starts else self.day

    def days(self, first: date, last: date) -> list[date]:
        """The days within these on which an event begins: its one day, or those of its rule."""
        if not (rule := self.rule):
            return [self.day] if first <= self.day <= last else []
        start = self.day
        if self.yearly and start.year > first.year:  # A birthday's year may be only a guess.
            start += relativedelta(year=first.year)
        else:
            first = max(first, self.first_day)
        for end in filter(None, (self.until, self.expires)):
            last = min(last, (end - timedelta(microseconds=1)).date())
        if self.succeeded_on:
            last = min(last, self.succeeded_on - timedelta(days=1))
        return [day for day in recurrence.days(rule, start, first, last) if day not in self.skipped]

    @property
    def confirmed(self) -> datetime:
        """When the fact was last stated."""
        return self.stated[-1]

    @property
    def stale_from(self) -> datetime | None:
        return self.review or (self.confirmed + STALE_AFTER if self.changeable else None)

    def unconfirmed(self, at: datetime) -> bool:
        return self.stale_from is not None and at > self.stale_from

    @property
    def work_due(self) -> float | None:
        """When upkeep should look at the fact: at once if it may overfill the profile."""
        is_urgent = self.is_standing or self.topic.startswith(UNNAMED)
        return 0 if is_urgent and not self.until else self.stale_due

    @property
    def stale_due(self) -> float | None:
        """The midnight in UTC after it goes stale, so that a day's facts are reviewed together."""
        if self.until or not self.stale_from:
            return None
        return math.ceil(self.stale_from.timestamp() / DAY) * DAY

    @property
    def is_standing(self) -> bool:
        """Whether the fact belongs in the profile, which is in every prompt."""
        return self.importance >= STANDING

    def is_in_profile(self, at: datetime) -> bool:
        return self.is_standing and not (self.review and self.review < at)

    # Saying it again, or otherwise

    def redacted(self, text: str) -> Self:
        """The fact with a text that has lost words. An amount goes with any of its numbers."""
        for number in self.numbers:
            if amounts.stands_in(number, self.text) and not amounts.stands_in(number, text):
                return replace(self, text=text, value=None, unit=None)
        return replace(self, text=text)

    def as_restatement(self, same: "Fact") -> Self:
        """This statement, so worded that it is one more statement of the `same` fact."""
        filed = self if self.has_named_topic and not same.has_named_topic and same.key else same
        return replace(
            self,
            **{name: getattr(same, name) for name in _WHAT_IT_SAYS},
            topic=filed.topic,
            topic_from=filed.topic_from,
        )

    def next_version(self, new: "Fact") -> "Fact":
        """A statement that corrects this fact, as a record of this fact's type."""
        return new

    def correcting(self, old: "Fact") -> "Fact":
        """This statement as a correction. An amount that is put right counts on its own day."""
        is_logged = old.amount is not None and not old.key and not old.revises
        on = self.on or (old.day if is_logged else old.on)
        review = old.review if old.review and old.review > self.since else None
        starts = self.starts or old.starts
        new = old.next_version(replace(self, on=on, review=review, starts=starts)).in_place_of(old)
        return replace(new, moves=bool(old.repeats) and new.amount == old.amount)

    def in_place_of(self, old: "Fact") -> Self:
        """This statement as a new version of a fact. It keeps all that it doesn't state itself."""
        is_withdrawn = old.category == INSTRUCTION and self.category not in (None, INSTRUCTION)
        ranked = old if old.importance > self.importance and not is_withdrawn else self
        # "She hasn't paid" isn't on the day for which she promised to.
        keeps_its_day = self.amount is not None or old.rule or old.day > self.since.date()
        on = self.on or (old.on if keeps_its_day else None)
        # A new home doesn't end when the stay before it was to.
        dated = self if self.expires or self.key or on != old.on else old
        # A new price counts from when it is told, unless its own day is given.
        starts = self.starts or (self.since if old.repeats and not self.on else None)
        filed = self if self.has_named_topic else old
        value = self.value
        if value is None:
            value = amounts.carried(old.value, old.text, self.text)
        old_unit = None if amounts.changes_currency(old.text, self.text) else old.unit
        own = {name: each for name, each in self.metadata.items() if name not in self.project}
        project = old.project or project_of(old.metadata, self.project)
        return replace(
            self,
            replaces=old.id,
            contested=old.confirmed if old.confirmed > self.since else None,
            key=self.key or old.key,
            category=ranked.category or self.category or old.category,
            importance=ranked.importance,
            tags=self.tags or old.tags,
            topic=filed.topic,
            topic_from=filed.topic_from,
            value=value,
            unit=None if value is None else self.unit or old_unit,
            formula=old.formula if self.value is None and value == old.value else self.formula,
            # An entry that has lost its amount is still one, so that its total shows the gap.
            occasion=old.occasion if value is None else self.occasion,
            on=on,
            repeats=self.repeats or old.repeats,
            starts=starts,
            deadline=self.deadline or old.deadline,
            through=self.through or dated.through,
            yearly=self.yearly or old.yearly,
            expires=dated.expires if dated.expires and dated.expires > self.since else None,
            metadata={**own, **project},
            project=project,
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class TopicName:
    """The name of a topic within one project, so that it can be forgotten apart from its facts.

    It has no row in the ledger. It is read off the statements that are filed under it.
    """

    kind: ClassVar[str] = "topic"
    ID_PREFIX: ClassVar[str] = "topic-"

    id: Id
    text: Annotated[str, Holds.TEXT]
    project: Metadata = field(default_factory=dict, hash=False)
    is_a_models: bool = False
    """A model has named the topic, and not the user or the app."""
    facts: Ids = ()
    """The ids of the facts that have a statement under this name, oldest first."""

    @property
    def metadata(self) -> Metadata:
        return self.project
