"""What is remembered: messages, facts, relations and entities."""

import json
import math
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Literal, Self

from keepwell_memory.text import amounts, names
from keepwell_memory.text.strings import normalize

DEFAULT_THREAD = "default"
DOCUMENT = "document "
"""Before a document's id, the thread of its passages."""
DIGEST = "digest of "
"""Before a conversation's id, the thread of its digests."""
STATED, MODEL = "relate", "model"
"""The origins of edges that no manifest gave."""
GRAPH = "the graph"
"""Stands for whichever entities and relations were shown, among the ids of what was."""
TOPICS = "the topics"
"""Likewise, for their names."""
EVERYTHING = "everything"
"""Likewise, for an export."""
CUT = "[forgotten]"
"""Stands in a message where sentences were forgotten."""
WITHHELD = "[withheld]"
"""Likewise, for what the app's screen has kept out."""
ROOT, ERRAND = "before ", "for "
"""With a message's id: the place before it, and that of what sub-agents said in its turn."""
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


def new_id() -> str:
    """Short enough for a model to copy into a tool call."""
    return secrets.token_hex(8)


def short_id(id: str) -> str:
    """For a prompt. Of a long random id, a part that no other is likely to have."""
    return (
        id[:8]
        if re.fullmatch("[0-9a-f]{16,}", id)
        else re.sub(r"(?s).*[0-9a-f]{4}([0-9a-f]{8})(-\d)?$", r"\1", id)
    )


def topic_key(name: str) -> str:
    """Equal for two spellings of one topic."""
    return " ".join(normalize("NFKC", name).casefold().split())


def project_of(metadata: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `metadata` that a filter, or a project, also names."""
    project = {}
    for name in (name for name in named if metadata.get(name) is not None):
        value, inner = metadata[name], named[name]
        nested = isinstance(value, Mapping) and isinstance(inner, Mapping)
        project[name] = (nested and project_of(value, inner)) or value
    return project


@dataclass(frozen=True, kw_only=True, slots=True)
class Message:
    """Something that was said, word for word.

    With the role `participant` it is another person's, from which no fact is made. With `document`
    it is a passage of prose, with `store` an app's keyed value, and with `digest` what a model has
    written of a conversation.
    """

    kind: ClassVar[str] = "message"

    id: str = field(default_factory=new_id)
    thread: str
    role: str
    name: str | None = None
    is_own_name: bool = field(default=False, repr=False)
    """Its name is that of the user whose memory this is."""
    text: str
    at: datetime
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The app's own, to filter by."""
    project: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The fields of its metadata that its run also filtered by."""
    source: str | None = None
    """Where the text came from: a URL, or the call that a tool's result answers."""
    recalled: tuple[str, ...] = ()
    """For a reply, the ids of the memories that were in its prompt."""
    until: datetime | None = None
    """For a passage, when it left its file."""
    created: datetime | None = None
    """For a keyed value that has been replaced, when it was first put."""
    sources: tuple[str, ...] = ()
    """For a summary, the ids of the messages that it stands for. It is in no thread."""
    parent: str | None = None
    """Where an agent has followed the thread's branches, the id of the message before it."""
    given_id: str | None = None
    """The id that it came with, if another message had taken that."""
    original: str | None = field(default=None, repr=False)
    """If the app's screen changed it, a keyed digest of the text that a window has."""
    aside: bool = False
    """It was edited away or regenerated, and doesn't count until its branch is current again."""
    barred: tuple[str, ...] = field(default=(), repr=False)
    """For each forgotten fact that it repeats, the terms that do. No fact is made from those."""
    serial: int = field(default=0, compare=False, repr=False)
    """Counts up as messages arrive. It orders those that have the same time."""

    @property
    def order(self) -> tuple[datetime, int]:
        return self.at, self.serial

    @property
    def speaker(self) -> str | None:
        """Who of several users said it. A group chat has several."""
        return self.name if self.role == "user" and not self.is_own_name else None

    @property
    def follows(self) -> str:
        """Its parent's id or, if it has none, a name for its place that its edits can share."""
        return self.parent or f"{ROOT}{self.id}"

    @property
    def withheld(self) -> bool:
        return bool(self.original and self.until)

    @property
    def spoken(self) -> bool:
        return self.role not in ("document", "store", "digest") and not self.sources

    @property
    def due(self) -> float | None:
        """When upkeep should read it: at once, or never."""
        is_read = self.role not in ("system", "store", "digest")
        return 0 if is_read and not (self.until or self.sources) else None

    @property
    def content(self) -> str:
        """The text, under the name that `record` takes it by."""
        return self.text

    @property
    def slot(self) -> str:
        return self.thread


@dataclass(frozen=True, kw_only=True, slots=True)
class Statement:
    """What a message said, or an app: that something holds, or that it no longer does."""

    sources: tuple[str, ...] = ()
    """The ids of messages, or the paths of manifests."""
    quotes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For each source, the words that stated it, where they are known."""
    aside: bool = False
    """All of its sources are set aside, so it holds at no time."""
    serial: int = field(default=0, compare=False, repr=False)
    """It orders statements that have the same time."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Ending(Statement):
    """The statement that a fact or a relation no longer holds."""

    kind: ClassVar[str] = "ending"

    at: datetime
    origins: tuple[str, ...] = ()
    """If only these let go of an edge, which others may still hold."""

    @property
    def time(self) -> datetime:
        return self.at


@dataclass(frozen=True, kw_only=True, slots=True)
class StoredClaim(Statement):
    """Something that holds from `since` up to, but not at, `until`.

    It is computed from its `statements` and `endings`, and those of its rivals: see timelines.py.
    """

    id: str = field(default_factory=new_id)
    since: datetime
    until: datetime | None = None
    standalone: bool = False
    """It was also stated with no source, so it doesn't rest on its sources alone."""
    stated: tuple[datetime, ...] = field(default=(), compare=False)
    """Each time that it was stated, in order. A manifest's edge has none."""
    ended_by: str | None = None
    """The id of the message that said that it no longer holds."""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The app's own, to filter by."""
    project: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The fields of its metadata within which keys and duplicates are compared."""
    endings: tuple[Ending, ...] = field(default=(), compare=False, repr=False)
    """Each time that it was said to have ended."""
    formerly: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The ids of those that it was split from, or joined with."""

    @property
    def time(self) -> datetime:
        return self.since

    def holds(self, at: datetime) -> bool:
        return not self.aside and self.since <= at and (self.until is None or at < self.until)

    def is_of(self, project: Mapping[str, Any]) -> bool:
        """One that has no project is also of the one that its metadata names."""
        return (self.project or project_of(self.metadata, project)) == project

    def _in_project(self, slot: str) -> str:
        return f"{json.dumps(self.project, sort_keys=True)} {slot}" if self.project else slot


@dataclass(frozen=True, kw_only=True, slots=True)
class Fact(StoredClaim):
    """Something that is so. A finding came from the assistant or a tool, and not from the user."""

    kind: ClassVar[str] = "fact"

    text: str
    key: str | None = None
    category: str | None = None
    importance: float = 0.5
    tags: tuple[str, ...] = ()
    topic: str = ""
    """The name of the page that it is on. If none is given, its category's."""
    topic_from: Literal["app", "model", "category"] = field(default="app", repr=False)
    """Who named that. A name that a model gave goes with the words that it was made from."""
    value: Any = field(default=None, hash=False)
    """Any JSON value. A number is an amount, which counts in its topic's total."""
    unit: str | None = None
    occasion: str | None = field(default=None, repr=False)
    """Keeps an amount apart from another in the same words: the id of its first message."""
    source: str | None = None
    """Where the text came from: a URL, or the call that a tool's result answers."""
    expires: datetime | None = None
    finding: bool = False
    changeable: bool = False
    """Such as an address, and unlike an allergy."""
    review: datetime | None = None
    """For what is temporary and has no known end, when it leaves the profile."""
    on: date | None = None
    """For an event, the day on which it happened or will."""
    through: date | None = None
    """Its last day, if it lasts several."""
    yearly: bool = False
    """It comes again each year, like a birthday."""
    revises: str | None = None
    """The id of the fact that it took the place of, where no key says so."""
    statements: tuple["Fact", ...] = field(default=(), compare=False, repr=False)
    """It as each source stated it. Empty if it is its only statement."""
    replaces: str | None = field(default=None, compare=False, repr=False)
    """Of a statement: the id of a fact that can't hold together with it. The later one wins."""
    contested: datetime | None = field(default=None, compare=False, repr=False)
    """Up to when, if that one had been stated later. What is said after that may hold beside it."""
    updates: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The metadata that `update` has set, which is no statement's."""
    rivals: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The ids of the facts that it replaces, or that replace it."""

    def __post_init__(self) -> None:
        if not self.topic or self.topic_from == "category":
            object.__setattr__(self, "topic", (self.category or "other").capitalize())
            object.__setattr__(self, "topic_from", "category")
        if self.amount is not None and not self.occasion:
            object.__setattr__(self, "occasion", next(iter(self.sources), None) or new_id())

    @property
    def has_named_topic(self) -> bool:
        return self.topic_from != "category"

    @property
    def amount(self) -> Decimal | None:
        """Its value, if that is a number."""
        return amounts.of(self.value)

    @property
    def day(self) -> date:
        """On which it happened, or else was said."""
        return self.on or self.since.date()

    @property
    def confirmed(self) -> datetime:
        return self.stated[-1]

    @property
    def stale_from(self) -> datetime | None:
        return self.review or (self.confirmed + STALE_AFTER if self.changeable else None)

    def unconfirmed(self, at: datetime) -> bool:
        return self.stale_from is not None and at > self.stale_from

    @property
    def due(self) -> float | None:
        """When upkeep should look at it: at once if it may overfill the profile."""
        is_urgent = self.is_standing or self.topic.startswith(UNNAMED)
        return 0 if is_urgent and not self.until else self.stale_due

    @property
    def stale_due(self) -> float | None:
        """At the next midnight in UTC, so that a day's stale facts are reviewed together."""
        if self.until or not self.stale_from:
            return None
        return math.ceil(self.stale_from.timestamp() / DAY) * DAY

    def holds(self, at: datetime) -> bool:
        return StoredClaim.holds(self, at) and (self.expires is None or at < self.expires)

    @property
    def gist(self) -> str:
        """Equal for two facts that say the same."""
        words = " ".join(self.text.casefold().split()).rstrip(".")
        if self.amount is not None:
            words += f" = {self.amount.normalize()} {self.unit} {'' if self.key else self.occasion}"
        elif self.value is not None:
            words += f" = {json.dumps(self.value, sort_keys=True)}"
        if self.has_named_topic and not self.key:
            words += f" in {topic_key(self.topic)}"
        return f"{words} on {self.on}" if self.on and not self.yearly else words

    @property
    def is_standing(self) -> bool:
        """Whether it belongs in the profile, which is in every prompt."""
        return self.importance >= STANDING

    def is_in_profile(self, at: datetime) -> bool:
        return self.is_standing and not (self.review and self.review < at)

    @property
    def slot(self) -> str:
        """Findings have slots of their own, so that one never supersedes what the user said."""
        about = f"key {self.key.casefold()}" if self.key else f"text {self.gist}"
        return self._in_project(f"finding {about}" if self.finding else about)

    def shares_words_with(self, other: "Fact") -> bool:
        """Whether they quote the same part of a message."""
        pairs = ((mine, other.quotes[id]) for id, mine in self.quotes.items() if id in other.quotes)
        return any(mine in theirs or theirs in mine for mine, theirs in pairs)

    def as_restatement(self, same: "Fact") -> Self:
        """So worded that it is one more statement of that fact."""
        filed = self if self.has_named_topic and not same.has_named_topic and same.key else same
        return replace(
            self,
            **{name: getattr(same, name) for name in _WHAT_IT_SAYS},
            topic=filed.topic,
            topic_from=filed.topic_from,
        )

    def correcting(self, old: "Fact") -> Self:
        """As `in_place_of`. An amount that is put right still counts on its own day."""
        is_logged = old.amount is not None and not old.key and not old.revises
        on = self.on or (old.day if is_logged else None)
        review = old.review if old.review and old.review > self.since else None
        return replace(self, on=on, review=review).in_place_of(old)

    def in_place_of(self, old: "Fact") -> Self:
        """As a new version, which keeps all that it doesn't state itself."""
        is_withdrawn = old.category == INSTRUCTION and self.category not in (None, INSTRUCTION)
        ranked = old if old.importance > self.importance and not is_withdrawn else self
        # A new home doesn't end when the stay before it was to.
        dated = self if self.expires or self.key or self.on not in (None, old.on) else old
        filed = self if self.has_named_topic else old
        value = (
            amounts.carried(old.value, old.text, self.text) if self.value is None else self.value
        )
        old_unit = None if amounts.changes_currency(old.text, self.text) else old.unit
        own = {name: value for name, value in self.metadata.items() if name not in self.project}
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
            on=self.on or old.on,
            through=self.through or dated.through,
            yearly=self.yearly or old.yearly,
            expires=dated.expires if dated.expires and dated.expires > self.since else None,
            metadata={**own, **(old.project or project_of(old.metadata, self.project))},
            project=old.project or project_of(old.metadata, self.project),
        )


_WHAT_IT_SAYS = ("text", "key", "on", "yearly", "value", "unit", "occasion")


@dataclass(frozen=True, kw_only=True, slots=True)
class Relation(StoredClaim):
    """An edge from a dependant to what it needs, or any other link between two entities."""

    kind: ClassVar[str] = "relation"

    subject: str
    relation: str
    object: str
    origins: Mapping[str, float] = field(hash=False)
    """Who holds that it is so, and how surely: `relate`, a model, or what was ingested."""
    statements: tuple["Relation", ...] = field(default=(), compare=False, repr=False)
    """It as each source stated it. Empty if it is its only statement."""

    @property
    def confidence(self) -> float:
        return max(self.origins.values())

    @property
    def gist(self) -> str:
        ends = names.key(self.subject), names.key(self.object)
        return f"{ends[0]} {names.verb(self.relation)} {ends[1]}"

    @property
    def slot(self) -> str:
        return self._in_project(self.gist)


@dataclass(frozen=True, kw_only=True, slots=True)
class Entity:
    """A thing that relations connect, under the first spelling seen."""

    kind: ClassVar[str] = "entity"

    id: str = field(default_factory=new_id)
    name: str
    type: str | None = None
    properties: Mapping[str, str] = field(default_factory=dict, hash=False)
    same_as: str | None = None
    """The name of the entity that it is merged into. An alias is such an entity."""
    distinct: bool = False
    """A manifest or the user has settled what it is. Two of these never merge by themselves."""
    aliases: tuple[str, ...] = ()
    """Filled in when it is read."""

    @property
    def slot(self) -> str:
        return names.key(self.name)


@dataclass(frozen=True, kw_only=True, slots=True)
class Shown:
    """A note that a thread was shown these items, so its checkpoints may hold their text."""

    kind: ClassVar[str] = "shown"

    id: str = field(default_factory=new_id)
    thread: str
    ids: tuple[str, ...]
    at: datetime | None = None

    @property
    def slot(self) -> str:
        return self.thread


@dataclass(frozen=True, kw_only=True, slots=True)
class Proposal:
    """A statement that a model has read or made. It is stored only while it waits to be judged."""

    kind: ClassVar[str] = "proposal"

    id: str = field(default_factory=new_id)
    statement: Fact | Relation | Ending
    grounds: str = ""
    """If it has no source, all that the model had to go by."""
    client: bool = False
    """A client made it on the user's behalf, as over MCP."""
    ends: str | None = None
    """The id of the stored fact or relation that it ends or replaces."""
    correction: bool = False
    """The model was asked to correct that one, so whether it ends isn't in question."""
    restates: str | None = None
    uses: tuple[str, ...] = ()
    """The ids of the known facts without which its words can't be understood."""
    types: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Of an edge's ends, by name."""

    due: ClassVar[float] = 0

    @property
    def slot(self) -> str:
        return ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Title:
    kind: ClassVar[str] = "title"

    id: str = field(default_factory=new_id)
    thread: str
    text: str
    derived: bool = False
    """A model wrote it. When a message of its thread goes, it is emptied and written anew."""
    outdated: bool = False
    """Its thread has changed, so upkeep is to write the digest anew, and an empty title."""

    @property
    def due(self) -> float | None:
        return 0 if self.outdated else None

    @property
    def slot(self) -> str:
        return self.thread


@dataclass(frozen=True, slots=True)
class Forgotten:
    """All that is left of an item that has been destroyed."""

    id: str
    kind: str
    thread: bytes | None = None
    """For a message, the digest of its thread."""
    parent: str | None = None
    """And where in that thread's tree it stood."""
    expired: bool = False
    """It was only too old to keep. That is no secret, so its id may be used again."""


Item = Message | Fact | Relation | Entity | Shown | Proposal | Title
"""A row of the ledger. Its `slot` is what it is looked up by: a thread, a key, an edge, a name."""


def searchable(item: Message | Fact) -> str:
    """The text by which an item is embedded and indexed. Its speaker or topic is part of it."""
    heading = item.name if isinstance(item, Message) else item.has_named_topic and item.topic
    return f"{heading}: {item.text}" if heading else item.text


def last_said(item: Item) -> float | None:
    """None for a document, which never grows too old, and for what goes with its sources."""
    if isinstance(item, Message):
        return item.at.timestamp() if item.spoken or item.role == "store" else None
    stands_alone = (
        isinstance(item, StoredClaim) and item.stated and (item.standalone or not item.sources)
    )
    return item.stated[-1].timestamp() if isinstance(item, StoredClaim) and stands_alone else None


def is_the_models_own(item: Fact | Relation) -> bool:
    """Then the model may correct it without the user's words."""
    return item.finding if isinstance(item, Fact) else set(item.origins) == {MODEL}
