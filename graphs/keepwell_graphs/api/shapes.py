"""What the routes take and give. The library checks the values; here each check gets its field."""

import json
from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import partial
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from keepwell_memory import By, Checklist, check_filter, validation

T = TypeVar("T")

MOST = 1_000
"""Items in a page, hits, or messages in a request."""


def _checked(check: Callable[[Any], object]) -> AfterValidator:
    def validate(value: T) -> T:
        check(value)
        return value

    return AfterValidator(validate)


Name = Annotated[str, _checked(lambda value: validation.name(value, "It"))]
Text = Annotated[str, _checked(lambda value: validation.text(value, "It"))]
FactText = Annotated[str, _checked(lambda value: validation.text(value, "It", validation.MAX_FACT))]
Time = Annotated[str, _checked(validation.time), Field(description="ISO 8601.")]
Metadata = Annotated[dict[str, Any], _checked(validation.metadata)]
Value = Annotated[Any, _checked(validation.fact_value)]
JsonFilter = Annotated[
    Annotated[str, _checked(lambda text: check_filter(json.loads(text)))] | None,
    Field(description='A filter as JSON, such as {"project": "atlas"}.'),
]
Limit = Annotated[int, Field(ge=1, le=MOST)]
Role = Literal[
    "fact", "user", "assistant", "tool", "system", "document", "store", "digest", "participant"
]


class Json(Response):
    """A response in ASCII, since a stored text may not be valid Unicode."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=_plain).encode()


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else format(value, "f")


def picked(shape: type[BaseModel], item: object) -> dict[str, Any]:
    return {name: getattr(item, name) for name in shape.model_fields}


# What is taken


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def options(self, *without: str) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None and name not in without}


class NewMessage(Given):
    role: Literal["user", "assistant", "participant", "tool", "system"]
    content: Text | list[dict[str, Any] | str] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    id: Name | None = None
    name: Name | None = None
    at: Time | None = None
    source: FactText | None = None
    metadata: Metadata | None = None


class NewMessages(Given):
    thread: Name | None = None
    messages: list[NewMessage] = Field(max_length=MOST)
    within: Metadata | None = None


class Search(Given):
    query: str
    where: Annotated[dict[str, Any], _checked(check_filter)] | None = None
    since: Time | None = None
    until: Time | None = None
    as_of: Time | None = None
    thread: Name | None = None
    roles: list[Role] | None = None


class Recall(Search):
    limit: Limit | None = None
    tags: list[Name] | None = None
    entities: list[Name] | None = None


class ContextWanted(Search):
    budget: Annotated[int, Field(ge=0, le=100_000)] | None = None


class Correction(Given):
    text: FactText
    value: Value = None
    formula: Name | None = None
    unit: Name | None = None
    topic: Name | None = None
    on: Time | None = None
    due: Time | None = None


class NewFact(Correction):
    id: Name | None = Field(None, description="The same id again adds nothing, so a retry is safe.")
    key: Name | None = None
    category: Name | None = None
    importance: Annotated[float, Field(ge=0, le=1)] | None = None
    tags: list[Name] | None = None
    sources: list[Name] | None = None
    at: Time | None = None
    repeats: Name | None = None
    starts: Time | None = None
    expires: Time | None = None
    metadata: Metadata | None = None
    within: Metadata | None = None


class Skipping(Given):
    day: Time


class NewLesson(Given):
    when: FactText
    do: FactText
    seen: Text | None = None
    sources: list[Name] | None = None
    within: Metadata | None = None


class Sharing(Given):
    to: Name
    seen: bool | None = Field(None, description="Also the call and result that showed the lesson.")
    dry_run: bool | None = Field(None, description="Only give what the team would get.")


class Withdrawing(Given):
    scope: Name | None = Field(None, description="By default, every scope that has a copy.")


class Paging(Given):
    limit: Limit = 100
    offset: int = Field(0, ge=0, le=10**9)

    @property
    def enough(self) -> int:
        """How many items tell this page, and whether there is a next."""
        return self.offset + self.limit + 1

    def page(self, shape: type[BaseModel], found: Iterable[object]) -> Json:
        return self.page_of(partial(picked, shape), found)

    def page_of(self, shaped: Callable[[T], dict[str, Any]], found: Iterable[T]) -> Json:
        every = list(found)
        end = self.offset + self.limit
        items = [shaped(item) for item in every[self.offset : end]]
        return Json({"items": items, "next": end if end < len(every) else None})


class FactsWanted(Paging):
    topic: Name | None = None
    category: Name | None = None
    as_of: Time | None = None


class TopicsWanted(Paging):
    where: JsonFilter = None


class TallyWanted(Given):
    where: JsonFilter = None
    topic: Name
    tag: Name | None = None
    since: Time | None = None
    until: Time | None = None
    by: By | None = None


class Renaming(Given):
    old: Name
    new: Name


class NewDocument(Given):
    text: str = Field(min_length=1)
    title: Name | None = None
    source: FactText | None = None
    metadata: Metadata | None = None


class Forgetting(Given):
    """Give `ids`, a `thread` or a `topic`, or else the `checklist` of a dry run."""

    ids: list[Name] | None = Field(None, max_length=MOST)
    thread: Name | None = None
    topic: Name | None = None
    quote: FactText | None = None
    keep: list[Name] | None = None
    dry_run: bool | None = None
    checklist: Checklist | None = None
    ticked: list[Name] | None = Field(None, description="Of the checklist. By default, as it is.")


# What is given


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: int | None = Field(description="The offset of the next page, if there is one.")


class Ids(BaseModel):
    ids: list[str | None]


class Hit(BaseModel):
    id: str
    text: str
    kind: str
    role: str | None
    name: str | None
    at: datetime
    thread: str | None
    score: float
    evidence: float
    outdated: bool
    scope: str | None
    source: str | None
    metadata: dict[str, Any]


class Hits(BaseModel):
    hits: list[Hit]


class Context(BaseModel):
    context: str


class Profile(BaseModel):
    profile: str


class Message(BaseModel):
    id: str
    thread: str
    role: str
    name: str | None
    content: str
    at: datetime
    metadata: dict[str, Any]


class Fact(BaseModel):
    id: str
    text: str
    topic: str
    value: Any
    unit: str | None
    key: str | None
    category: str | None
    importance: float
    tags: list[str]
    since: datetime
    on: date | None
    formula: str | None
    repeats: str | None
    skipped: list[date]
    due: date | None
    expires: datetime | None
    sources: list[str]
    quotes: dict[str, str]
    metadata: dict[str, Any]


class Copy(BaseModel):
    """All that a team gets of a lesson."""

    when: str
    do: str
    seen: str | None


class Lesson(Copy):
    id: str
    since: datetime
    until: datetime | None = Field(description="A lesson that has ended is listed while shared.")
    sources: list[str]


class ListedLesson(Lesson):
    shared: dict[str, Copy] = Field(description="By scope, the copy that it has.")


class Scopes(BaseModel):
    scopes: list[str]


class Topic(BaseModel):
    name: str
    count: int
    last: datetime


class Total(BaseModel):
    group: str | None
    count: int
    total: str = Field(description="An exact decimal.")
    unit: str | None
    unread: int
    missing: int


class Coming(BaseModel):
    day: date
    fact: Fact


class Agenda(BaseModel):
    overdue: list[Fact]
    coming_up: list[Coming]


class Totals(BaseModel):
    totals: list[Total]


class Conversation(BaseModel):
    id: str
    title: str
    digest: str
    first: datetime
    last: datetime
    count: int


class Document(BaseModel):
    id: str
    title: str | None
    source: str | None
    at: datetime
    metadata: dict[str, Any]


class Receipt(BaseModel):
    ids: list[str]
    edited: list[str]
    suspects: list[str]
    restored: list[str]
    pending: list[str] = Field(description="The threads whose checkpoints upkeep is to purge.")


class Forgotten(BaseModel):
    """Either the receipt, or a list to confirm: after a dry run, or if a tick takes more."""

    done: bool
    receipt: Receipt | None
    checklist: Checklist | None
    lines: dict[str, str] = Field(description="By id, each step of the checklist, for a person.")
