"""What the models of upkeep answer with. Their tasks explain each field.

Each kind of thing has a small shape of its own, with no optional field: a strict schema makes a
model write every null, and Claude takes few. What is seldom said goes in the list `more`.

A class's name and docstring go to the model with its schema, so notes for people are comments.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

Category = Literal[
    "identity", "health", "preference", "home", "work", "family", "possession", "plan", "other"
]
Key = Literal[
    "name", "age", "birthday", "home", "employer", "job", "partner", "car", "phone", "email"
]
Standing = Literal[
    "identity", "health", "diet", "money", "mobility", "tools", "other limit", "instruction"
]
More = Literal[
    "key",
    "last_date",
    "repeats",
    "starts",
    "due",
    "expires",
    "review",
    "restates",
    "replaces",
    "uses",
]


def _or_none(given: Any, validate: Any) -> Any:
    try:
        return validate(given)
    except ValidationError:
        return None


Lenient = WrapValidator(_or_none)
"""Makes a value that doesn't fit None. Not every endpoint holds a model to the schema, and one odd
label or item must not fail a batch."""


# The schema of a subclass allows no other fields, as some endpoints demand.
class Strict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


# What is read. Any kind of fact is read as one type, so a field in the wrong kind isn't lost.


class FactCandidate(Strict):
    number: int | None = None
    message: int | None = None
    quote: str
    text: str
    topic: str | None = None
    category: Annotated[Category | None, Lenient] = None
    standing: Annotated[Standing | None, Lenient] = None
    key: Annotated[str | None, Lenient] = None
    value: Any = None
    unit: str | None = None
    tag: str | None = None
    date: str | None = None
    last_date: str | None = None
    yearly: bool | None = None
    repeats: str | None = None
    starts: str | None = None
    due: str | None = None
    expires: str | None = None
    review: str | None = None
    restates: Annotated[int | None, Lenient] = None
    replaces: Annotated[int | None, Lenient] = None
    uses: Annotated[list[int] | None, Lenient] = None

    @model_validator(mode="before")
    @classmethod
    def _with_more(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(given.get("more"), list)):
            return given
        more = [(str(m.get("field")), m.get("value")) for m in given["more"] if isinstance(m, dict)]
        used = " ".join(str(value) for field, value in more if field == "uses")
        return {**dict(more), "uses": used.replace(",", " ").split(), **given}


class EndingCandidate(Strict):
    message: int | None = None
    quote: str
    ends: int
    uses: list[int] | None = None
    only_on: str | None = None


class RelationCandidate(Strict):
    message: int | None = None
    quote: str
    subject: str
    relation: str
    object: str
    subject_type: str | None = None
    object_type: str | None = None
    ended: bool | None = None
    since: str | None = None


class StepCandidate(Strict):
    message: int
    quote: str = ""


class LessonCandidate(Strict):
    when: str
    do: str
    wrong: StepCandidate
    right: StepCandidate
    restates: Annotated[int | None, Lenient] = None
    replaces: Annotated[int | None, Lenient] = None


class TitleCandidate(Strict):
    conversation: int
    title: str | None = None
    digest: str | None = None


# What is asked for

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}


def _one_of(names: Any) -> dict[str, Any]:
    return {"type": "string", "enum": list(get_args(names))}


def _object(**fields: Any) -> dict[str, Any]:
    required = list(fields)
    return {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }


def _list(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def _shape(**fields: Any) -> WithJsonSchema:
    return WithJsonSchema(_object(**fields))


def _fact(**own: Any) -> WithJsonSchema:
    """The shape of one kind of fact: what all have, and its `own` fields."""
    more = _list(_object(field=_one_of(More), value=TEXT))
    return _shape(
        number=NUMBER, message=NUMBER, quote=TEXT, text=TEXT, topic=TEXT, **own, more=more
    )


AnyFact = Annotated[FactCandidate | None, Lenient]
PlainFact = Annotated[AnyFact, _fact(category=_one_of(Category))]
StandingFact = Annotated[AnyFact, _fact(standing=_one_of(Standing))]
Amount = Annotated[AnyFact, _fact(value=TEXT, unit=TEXT, tag=TEXT, date=TEXT)]
Event = Annotated[AnyFact, _fact(date=TEXT)]
ProfileField = Annotated[AnyFact, _fact(key=TEXT, value=TEXT)]
End = Annotated[
    EndingCandidate | None,
    Lenient,
    _shape(message=NUMBER, quote=TEXT, ends=NUMBER, uses=_list(NUMBER), only_on=TEXT),
]
Link = Annotated[
    RelationCandidate | None,
    Lenient,
    _shape(
        message=NUMBER,
        quote=TEXT,
        subject=TEXT,
        relation=TEXT,
        object=TEXT,
        subject_type=TEXT,
        object_type=TEXT,
        ended={"type": "boolean"},
        since=TEXT,
    ),
]
_STEP = _object(message=NUMBER, quote=TEXT)
Learned = Annotated[
    LessonCandidate | None,
    Lenient,
    _shape(when=TEXT, do=TEXT, wrong=_STEP, right=_STEP, restates=NUMBER, replaces=NUMBER),
]
Titled = Annotated[
    TitleCandidate | None, Lenient, _shape(conversation=NUMBER, title=TEXT, digest=TEXT)
]


def _all_required(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])
    schema["additionalProperties"] = False
    for field in schema["properties"].values():
        field.pop("default", None)


# Each of its lists is asked for. One that is left out all the same is empty.
class Lists(BaseModel):
    model_config = ConfigDict(json_schema_extra=_all_required)

    @model_validator(mode="before")
    @classmethod
    def _has_a_list(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        lists = {name: each for name, each in given.items() if each is not None}
        if not lists.keys() & cls.model_fields.keys():
            raise ValueError("It is some other JSON.")
        return lists


class Extraction(Lists):
    """What the messages add to memory, change in it and end."""

    facts: list[PlainFact] = []
    standing: list[StandingFact] = []
    amounts: list[Amount] = []
    events: list[Event] = []
    endings: list[End] = []
    relations: list[Link] = []
    titles: list[Titled] = []

    def all_facts(self) -> list[FactCandidate | None]:
        """The facts of every kind. None stands for one that was malformed."""
        fields = getattr(self, "fields", ())  # An app's schema adds this list.
        return [*self.facts, *self.standing, *self.amounts, *self.events, *fields]


class Digests(Lists):
    """A title and a digest for each conversation."""

    titles: list[Titled] = []


class Decision(Strict):
    number: int
    verdict: Literal["holds", "over", "gives way", "superseded"]
    by: int | None = None
    review: str | None = None


class TopicName(Strict):
    old: str
    new: str


class Review(BaseModel):
    """What becomes of the facts in question, and a name for each unnamed topic."""

    decisions: list[Decision]
    topics: list[TopicName] | None = None
